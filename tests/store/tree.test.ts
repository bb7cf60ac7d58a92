import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { readValue, writeValue } from '../../services/engine/values/codec.js'
import { createCache } from '../../services/store/cache.js'
import { CachedStore } from '../../services/store/cached-store.js'
import { checksumOf, RunningDigest } from '../../services/store/digest.js'
import { MemoryDisk } from '../../services/store/disk.js'

function rig() {
  const disk = new MemoryDisk()
  const digest = new RunningDigest()
  const open = () => new CachedStore(createCache(20_000), disk, digest)
  let store = open()
  return {
    disk,
    digest,
    get tree() {
      return store.sorted('step', 'name')
    },
    /** Gives the bytes that were logged. */
    flush(mergeBytes?: number) {
      const changes = store.flush(mergeBytes)
      disk.write(changes)
      store.written(changes)
      return changes.reduce((sum, { key, value }) => sum + key.length + (value?.length ?? 0), 0)
    },
    reopen() {
      store = open()
    },
    stored: () => [...disk.entries.values()].reduce((sum, value) => sum + value.length, 0),
  }
}

const LETTERS = ['', '\0', 'a', 'b', 'ab', 'é', '\u0800', '\ud83d', '\ude00', '\uffff', 'long'.repeat(30)]

it.each([1, 2, 3, 4, 5, 6, 7, 8])(
  'agrees with a sorted Map through merges that restores cut short, seed %i',
  (seed) => {
    const random = new Random(seed)
    const it = rig()
    const model = new Map<string, unknown>()
    const spread = random.pick([3, 300, 3000])
    const anyKey = () =>
      random.list(2, () => random.pick(LETTERS)).join('') + (random.chance(0.1) ? '' : random.int(0, spread))
    for (let step = 0; step < 12_000; step++) {
      const key = anyKey()
      const [from, until] = [key, random.chance(0.9) ? `${key.slice(0, -1)}~` : anyKey()].sort()
      const roll = random.next()
      if (roll < 0.6) {
        const value = `${step} ${'v'.repeat(random.chance(0.0003) ? 1_200_000 : random.pick([0, 30, 30, 300, 5000]))}`
        it.tree.write(key, value, writeValue)
        model.set(key, value)
      } else if (roll < 0.7) {
        it.tree.delete(key, 100)
        model.delete(key)
      } else if (roll < 0.703) {
        it.tree.clear(from, until, 5000)
        for (const each of model.keys()) if (each >= from && each < until) model.delete(each)
      } else if (roll < 0.72) {
        const reverse = random.chance(0.5)
        const expected = [...model.keys()].filter((each) => each >= from && each < until).sort()
        const found = Array.from(
          it.tree.scan({ from, until, reverse }),
          ([each, reader]) => readValue(reader) === model.get(each) && each,
        )
        expect(found).toEqual(reverse ? expected.reverse() : expected)
      } else if (roll < 0.75) {
        it.flush(random.pick([1, 20_000, 2 ** 20]))
        if (random.chance(0.1)) it.reopen()
      } else {
        const reader = it.tree.read(key)
        expect(reader && readValue(reader)).toBe(model.get(key))
      }
    }
    it.flush()
    it.reopen()
    expect(Array.from(it.tree.scan({}), ([key]) => key)).toEqual([...model.keys()].sort())
    const whole = new RunningDigest()
    for (const [key, value] of it.disk.entries) whole.replace(0, checksumOf(key, value))
    expect(it.digest.value).toEqual(whole.value)
    expect(Math.max(...[...it.disk.entries.values()].map(({ length }) => length))).toBeLessThanOrEqual(96_000)
  },
)

it('logs a small multiple of what changes, and stores a small multiple of what is live', () => {
  const random = new Random(1)
  const it = rig()
  const value = 'v'.repeat(90)
  const fill = (count: number, keyOf: (index: number) => number) => {
    let logged = 0
    for (let index = 0; index < count; index++) {
      it.tree.write(`key-${keyOf(index)}`, value, writeValue)
      if (index % 500 === 499) logged += it.flush()
    }
    return logged / (count * 100)
  }
  expect(fill(50_000, (index) => index)).toBeLessThan(6)
  expect(fill(200_000, () => random.int(0, 49_999))).toBeLessThan(6)
  expect(it.stored() / 5_000_000).toBeLessThan(3)

  it.tree.clear('key-', 'key.', 5_000_000)
  it.flush()
  fill(1000, () => 0)
  expect(it.stored()).toBeLessThan(1000)
})

it.each([
  { keys: 'new', scans: false, logged: [1, 1.1], stored: 1.1 },
  { keys: 'new', scans: true, logged: [1.8, 3], stored: 1.4 },
  { keys: 'the same', scans: false, logged: [1, 1.1], stored: 4.2 },
])('merges large entries only where that pays: $keys keys, scans $scans', ({ keys, scans, logged, stored }) => {
  const it = rig()
  const [flushes, count, size] = [15, 300, 1000]
  let bytes = 0
  let mostStored = 0
  for (let flush = 0; flush < flushes; flush++) {
    for (let index = 0; index < count; index++)
      it.tree.write(`key-${index}-${keys === 'new' ? flush : 0}`, 'v'.repeat(size), writeValue)
    if (scans) it.tree.scan({}).next()
    bytes += it.flush()
    mostStored = Math.max(mostStored, it.stored() / (count * size * (keys === 'new' ? flush + 1 : 1)))
  }
  expect(bytes / (flushes * count * size)).toBeGreaterThan(logged[0])
  expect(bytes / (flushes * count * size)).toBeLessThan(logged[1])
  expect(mostStored).toBeLessThan(stored)
})

it.each([
  [20, 4060],
  [200, 8156],
  [2500, 16_348],
])('packs values of %i bytes into pages of up to %i', (size, most) => {
  const it = rig()
  for (let index = 0; index < 2000; index++) it.tree.write(`key-${index}`, 'v'.repeat(size), writeValue)
  it.flush()
  const pages = [...it.disk.entries].filter(([key]) => /\d+\.\d+\.\d+$/.test(key)).map(([, page]) => page.length)
  expect(Math.max(...pages)).toBeLessThanOrEqual(most)
  expect(Math.max(...pages)).toBeGreaterThan(most - size - 40)
})

it('leaves the changelog few keys, however many checkpoints change one value', () => {
  const it = rig()
  const keys = new Set<string>()
  for (let count = 0; count < 2000; count++) {
    it.tree.write('key', count, writeValue)
    it.flush()
    for (const key of it.disk.entries.keys()) keys.add(key)
  }
  expect(keys.size).toBeLessThan(30)
})
