import fc from 'fast-check'
import { expect, test } from 'vitest'
import { keySorter } from '../../services/engine/keys/radix-sort.js'

test.each([
  ['narrow', ['\0', 'a', 'b', '\x7f', 'ÿ'], 5],
  ['wide', ['a', '\x80', 'Ā', 'ā', '\u3fff', '\u4000', '\ud800', '\uffff'], 5],
  ['few', ['\0', 'a'], 14],
])('keys of %s characters sort as they compare, and equal ones keep their order', (_, characters, maxLength) => {
  const key = fc.string({ unit: fc.constantFrom(...characters), maxLength, size: 'max' })
  const start = fc.oneof(
    fc.string(),
    fc.integer({ min: 88, max: 100 }).map((length) => 'x'.repeat(length)),
  )
  fc.assert(
    fc.property(start, fc.array(key, { maxLength: 600, size: 'max' }), (prefix, ends) => {
      const keys = ends.map((end) => prefix + end)
      const order = Int32Array.from(keys.keys())
      const half = keys.length >> 1
      keySorter.begin()
      for (const each of keys) keySorter.add(each)
      for (const [from, to] of [
        [0, half],
        [half, keys.length],
      ]) {
        const expected = [...order.subarray(from, to)].sort((a, b) => +(keys[a] > keys[b]) - +(keys[a] < keys[b]))
        keySorter.sort(order, from, to)
        expect([...order.subarray(from, to)]).toEqual(expected)
        expect([...keySorter.tied.subarray(from, to)]).toEqual(
          expected.map((number, at) => Number(keys[number] === keys[expected[at - 1]])),
        )
      }
    }),
    { seed: 1, numRuns: 100 },
  )
})
