import fc from 'fast-check'
import { expect, test } from 'vitest'
import { sortByKey } from '../../services/engine/keys/radix-sort.js'

test.each([
  ['narrow', ['\0', 'a', 'b', 'ÿ']],
  ['wide', ['a', 'Ā', 'ā', '\ud800', '\uffff']],
])('keys of %s characters sort as they compare', (_, characters) => {
  const key = fc.string({ unit: fc.constantFrom(...characters), maxLength: 5 })
  fc.assert(
    fc.property(fc.array(key, { maxLength: 400, size: 'max' }), (keys) => {
      const order = Int32Array.from(keys.keys())
      const half = keys.length >> 1
      sortByKey(keys, order, 0, half)
      sortByKey(keys, order, half, keys.length)
      expect([...order].map((index) => keys[index])).toEqual([
        ...keys.slice(0, half).sort(),
        ...keys.slice(half).sort(),
      ])
    }),
    { seed: 1, numRuns: 50 },
  )
})
