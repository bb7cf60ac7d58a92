import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { decodeValue, encodeValue } from '../../services/engine/values/codec.js'

/** Some differ only in the middle, which a layout's hash does not see. */
const NAMES = ['', 'a', 'axb', 'ayb', '__proto__', 'constructor', '1', '0', 'é', '\ud800', '"}', 'n'.repeat(200)]

it('an object has the same bytes, and comes back the same, before and after its names have recurred', () => {
  const random = new Random(9)
  for (let round = 0; round < 400; round++) {
    const names = random.list(random.int(0, 4), () => random.pick(NAMES))
    const object = Object.fromEntries(names.map((name, at) => [name, at % 2 ? { inner: -0 } : name]))
    const plain = encodeValue(object)
    for (let again = 0; again < 12; again++) {
      expect(encodeValue(object).equals(plain)).toBe(true)
      const read = decodeValue(plain) as object
      expect(Object.entries(read)).toEqual(Object.entries(object))
      expect(Object.getPrototypeOf(read)).toBe(Object.prototype)
    }
  }
})

it('an object that holds itself is refused, however well its names are known', () => {
  const looped: Record<string, unknown> = {}
  looped.self = looped
  expect(() => encodeValue(looped)).toThrow('refers to itself')
})
