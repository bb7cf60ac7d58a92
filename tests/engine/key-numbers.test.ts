import { expect, it } from 'vitest'
import { KeyNumbers } from '../../services/engine/aggregates/key-numbers.js'
import { keyOfValue } from '../../services/engine/keys.js'
import { Random } from '../support/random.js'

it('numbers keys as a Map would, short or long, and ranks them as they sort', () => {
  const random = new Random(5)
  const numbers = new KeyNumbers(3)
  const plain = new Map<string, number>()
  for (let count = 0; count < 30_000; count++) {
    const alphabet = random.pick(['a', 'a\0', 'ab\x7f', 'a\x80é'])
    const key = keyOfValue(random.list(random.int(0, 14), () => random.pick([...alphabet])).join(''))
    if (!plain.has(key)) plain.set(key, plain.size)
    expect(numbers.numberOf(key)).toBe(plain.get(key))
  }
  const ranks = numbers.ranks()
  expect([...plain.keys()].sort().map((key) => ranks[plain.get(key)!])).toEqual([...ranks.keys()])
})
