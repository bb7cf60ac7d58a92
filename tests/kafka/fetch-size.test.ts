import { expect, it } from 'vitest'
import { FetchSize } from '../../services/kafka/fetch-size.js'

const MB = 2 ** 20

/** Reads at a steady rate for a second, from `start` on. */
function read(size: FetchSize, megabytesASecond: number, recordBytes: number, start = performance.now()): number {
  for (let ms = 10; ms <= 1000; ms += 10)
    size.note((megabytesASecond * MB) / 100, (megabytesASecond * MB) / 100 / recordBytes, start + ms)
  return size.bytes / MB
}

it.each([
  ['large records that are read fast', 200, 300, 16, 4],
  ['the same with little memory', 200, 300, 8, 2],
  ['small records', 200, 40, 16, 1],
  ['records that are read slowly', 10, 300, 16, 1],
  ['a rate in between', 50, 300, 16, 2.5],
])('sizes the fetches of %s', (_, rate, recordBytes, prefetch, expected) => {
  expect(read(new FetchSize(prefetch * MB), rate, recordBytes)).toBeCloseTo(expected, 1)
})

it('asks for less again once reading slows down', () => {
  const [size, start] = [new FetchSize(16 * MB), performance.now()]
  expect([read(size, 200, 300, start), read(size, 5, 300, start + 1000)]).toEqual([4, 1])
})
