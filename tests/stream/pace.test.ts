import { setImmediate as nextTurn } from 'node:timers/promises'
import { afterEach, expect, it, vi } from 'vitest'
import { ReadingPace } from '../../services/stream/task/reading-pace.js'
import { SliceScheduler } from '../../services/stream/task/slice-scheduler.js'

afterEach(() => vi.useRealTimers())

const { signal } = new AbortController()

/** How many slices of 10 ms another task takes, of so many that it wants, while one stands back. */
async function slicesWhileStandingBack(wanted: number, should: (taken: number) => boolean) {
  vi.useFakeTimers({ toFake: ['performance'] })
  const slicer = new SliceScheduler()
  let taken = 0
  const standing = slicer.standBack(() => should(taken)).then(() => taken)
  for (; taken < wanted; await nextTurn()) {
    await slicer.take(
      () => false,
      () => vi.advanceTimersByTime(10),
      signal,
    )
    taken++
  }
  return standing
}

it('has a task that is ahead stand back until the other has caught up', async () => {
  expect(await slicesWhileStandingBack(50, (taken) => taken < 5)).toBe(5)
})

it('has it stand back for no longer than a tenth of a second', async () => {
  expect(await slicesWhileStandingBack(50, () => true)).toBe(10)
})

it('lets it go on when no other task uses the thread', async () => {
  expect(await slicesWhileStandingBack(3, () => true)).toBe(3)
  expect(await slicesWhileStandingBack(0, () => true)).toBe(0)
})

const [trades, quotes] = [{ name: 'trades' }, { name: 'quotes' }]

/** It has read a megabyte for each unit of time. */
const readerAt = (step: { name: string }, progress: number, lag = 1) => ({
  step,
  lag,
  awaitedProgress: lag > 0 ? progress : Infinity,
  bytesBeyond: (time: number) => (progress > time ? (progress - time) * 2 ** 20 : undefined),
})

it("knows a task's slowest partition with unread records, among some sources", () => {
  const pace = new ReadingPace()
  pace.note(0, [readerAt(trades, 7), readerAt(trades, 5), readerAt(quotes, 9), readerAt(quotes, 1, 0)])
  pace.note(1, [readerAt(quotes, 2)])
  expect([[trades, quotes], [quotes], []].map((sources) => pace.slowestOfTask(0, sources))).toEqual([5, 9, Infinity])
})

it('takes a task to be ahead only while each partition that it could read leads a task that the thread still has', () => {
  const pace = new ReadingPace()
  pace.note(0, [readerAt(trades, 10), readerAt(quotes, 10)])
  expect(pace.isAhead([readerAt(trades, 13), readerAt(quotes, 13)])).toBe(true)
  expect(pace.isAhead([readerAt(trades, 13)])).toBe(false)
  expect(pace.isAhead([readerAt(trades, 50), readerAt(quotes, 10)])).toBe(false)
  expect(pace.isAhead([readerAt(trades, 50), readerAt(quotes, 10, 0)])).toBe(true)
  pace.leave(0)
  expect(pace.isAhead([readerAt(trades, 50)])).toBe(false)
})
