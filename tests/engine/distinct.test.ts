/** `countDistinct` keeps whole numbers as numbers, and stores them as bits. A Set of the values says what it must count. */
import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { countingDistinct, type Distinct, storeDistinct } from '../../services/engine/aggregates/distinct.js'
import { keyOfValue } from '../../services/engine/keys/keys.js'
import { Stamp } from '../../services/engine/records/order.js'
import { KeyedMaps } from '../../services/engine/state/keyed-maps.js'
import { copyValue } from '../../services/engine/values/codec.js'
import { Decimal } from '../../services/engine/values/decimal.js'
import { createCache } from '../../services/store/cache.js'
import { CachedStore } from '../../services/store/cached-store.js'
import { MemoryDisk } from '../../services/store/disk.js'

const { init, add, result } = countingDistinct
const merge = countingDistinct.merge!
const stateOf = (values: unknown[]) => values.reduce<Distinct>((seen, value) => add(seen, value, new Stamp()), init())
/** Values that print alike are one. */
const spelling = String

function batchesOf(seed: number) {
  const random = new Random(seed)
  let newest = 5000
  const whole = [
    () => random.int(-70, 70),
    () => random.int(0, 5000),
    () => ++newest - random.int(0, 20),
    () => BigInt(random.int(-70, 70)),
    () => random.pick([1, -1]) * (Number.MAX_SAFE_INTEGER - random.int(0, 70)),
    () => -0,
  ]
  const others = [
    () => random.int(0, 9) + 0.5,
    () => String(random.int(-9, 9) / 2),
    () => Decimal.from(String(random.int(-9, 9) / 2)),
    () => random.pick<unknown>([2n ** 60n, String(2n ** 60n), 2n ** 53n, 2 ** 53, 2n ** 53n + 1n, true, 'true']),
    () => random.pick(['\0w', '', '07', '7.0', ' 7', '-0', '1e3']),
  ]
  return random.list(12, () => {
    const makers = random.chance(seed % 2 === 0 ? 0 : 0.2) ? [...whole, ...others] : whole
    if (seed % 3 === 0) return random.list(random.pick([1, 9, 600]), whole[2])
    return random.list(random.pick([0, 1, 3, 40, 600]), () => random.pick<() => unknown>(makers)())
  })
}

it('merges to the count of all values, and leaves what it merges in as it was', () => {
  for (let seed = 0; seed < 30; seed++) {
    const plain = new Set<string>()
    let seen = init()
    for (const batch of batchesOf(seed)) {
      for (const value of batch) plain.add(spelling(value))
      const other = stateOf(batch)
      seen = merge(copyValue(seen), other)
      expect([result(seen), other]).toEqual([plain.size, stateOf(batch)])
    }
  }
})

it('stores each value once, whichever form it comes in', () => {
  for (let seed = 0; seed < 30; seed++) {
    const disk = new MemoryDisk()
    const store = new CachedStore(createCache(10_000), disk)
    const maps = new KeyedMaps(store.sorted('stage', 'items'))
    const plain = new Set<string>()
    let count = 0
    for (const batch of batchesOf(seed)) {
      for (const value of batch) plain.add(spelling(value))
      count += storeDistinct(maps, { owner: 'key', prefix: 'p' }, stateOf(batch), count === 0)[0]
      const changes = store.flush()
      disk.write(changes)
      store.written(changes)
      expect(count).toBe(plain.size)
    }
  }
})

it('goes on from a Set of keys, as 0.1.0 stored, and past the most numbers that it keeps in order', () => {
  expect(result(merge(new Set([1, 2, 'a'].map(keyOfValue)), stateOf([2, 3])))).toBe(4)
  const inOwnTypes = () => new Set(['1', '01', Decimal.from('2.50'), true].map(keyOfValue))
  const again = () => stateOf(['1', Decimal.from('2.5'), true])
  expect([merge(inOwnTypes(), again()), merge(again(), inOwnTypes())].map(result)).toEqual([4, 4])
  const many = Array.from({ length: 70_000 }, (_, at) => at)
  expect(result(merge(stateOf([...many, 5]), stateOf([-1, 7])))).toBe(70_001)
})
