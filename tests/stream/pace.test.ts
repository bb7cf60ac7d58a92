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

it('knows the slowest task of each source, among those that the thread still has', () => {
  const pace = new ReadingPace()
  pace.note(0, new Map(Object.entries({ trades: 5, quotes: 9 })))
  pace.note(1, new Map(Object.entries({ trades: 7, quotes: Infinity })))
  const slowest = () => ['trades', 'quotes'].map((source) => pace.slowestIn(source))
  expect(slowest()).toEqual([5, 9])
  pace.leave(0)
  expect(slowest()).toEqual([7, Infinity])
})
