import fc from 'fast-check'
import { expect, test } from 'vitest'
import { sortedIndexes } from '../../services/engine/sort-keys.js'

test.each([
  ['narrow', ['\0', 'a', 'b', 'ÿ']],
  ['wide', ['a', 'Ā', 'ā', '\ud800', '\uffff']],
])('keys of %s characters sort as they compare', (_, characters) => {
  const key = fc.string({ unit: fc.constantFrom(...characters), maxLength: 5 })
  fc.assert(
    fc.property(fc.array(key, { maxLength: 400, size: 'max' }), (keys) => {
      expect([...sortedIndexes(keys)].map((index) => keys[index])).toEqual(keys.toSorted())
    }),
    { seed: 1, numRuns: 50 },
  )
})
