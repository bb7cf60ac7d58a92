import { afterEach, expect, it, vi } from 'vitest'
import { SpareMemory } from '../../services/engine/bytes/spare-memory.js'

afterEach(() => vi.useRealTimers())

function sparesOf(mostBytes: number, sizes: number[]) {
  const spares = new SpareMemory(mostBytes)
  const given = sizes.map((size) => new ArrayBuffer(size))
  for (const memory of given) spares.give(memory)
  const take = (least: number, most?: number) => given.indexOf(spares.take(least, most) as ArrayBuffer)
  return { spares, take }
}

it('gives the smallest spare that fits, and each only once', () => {
  const { spares, take } = sparesOf(1000, [30, 20, 50, 10])
  expect([take(15, 40), take(15, 40), take(15, 40), take(10), take(50)]).toEqual([1, 0, -1, 3, 2])
  expect(spares.take(15, 40).byteLength).toBe(15)
})

it('lets the oldest go once it has too much', () => {
  const { take } = sparesOf(25, [10, 10, 10])
  expect([take(10), take(10), take(10)]).toEqual([2, 1, -1])
})

it('keeps only what is in use, and has no timer once it is empty', () => {
  vi.useFakeTimers()
  const { spares, take } = sparesOf(1000, [10, 20])
  for (let sweep = 0; sweep < 3; sweep++) {
    spares.give(spares.take(20))
    vi.advanceTimersToNextTimer()
  }
  expect([take(10), take(20)]).toEqual([-1, 1])
  vi.advanceTimersToNextTimer()
  expect(vi.getTimerCount()).toBe(0)
})
