import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { KeySlots, type LooseKey, looseKeyOf } from '../../services/engine/aggregates/key-slots.js'
import { keyOfValues } from '../../services/engine/keys/keys.js'
import { Decimal } from '../../services/engine/values/decimal.js'

it('gives slots as a Map would, for keys of every type, and starts again when cleared', () => {
  const random = new Random(5)
  const keyMakers: (() => LooseKey)[] = [
    () => random.list(random.int(0, 14), () => random.pick([...'a\0é'])).join(''),
    () => random.pick([0, -0, Infinity, random.int(-500, 500) / 4]),
    () => random.pick([0n, 2n ** 60n]) + BigInt(random.int(0, 500)),
  ]
  const slots = new KeySlots()
  for (const records of [30_000, 20_000, 10, 300]) {
    const plain = new Map<string, number>()
    for (let count = 0; count < records; count++) {
      const [time, key] = [random.int(0, 3), random.pick(keyMakers)()]
      const id = `${time} ${typeof key} ${key}`
      if (!plain.has(id)) plain.set(id, plain.size)
      const slot = slots.slotOf(time, key)
      expect([slot, slots.timeNumberOf(slot)]).toEqual([plain.get(id), time])
    }
    slots.clear()
  }
})

it('gives keys of several fields the slots and the keys that their texts would have', () => {
  const random = new Random(6)
  const values = [
    0,
    -0,
    1,
    1n,
    Number.NaN,
    2.5,
    null,
    true,
    '',
    '1',
    'a',
    '\0n',
    'é',
    Decimal.from('1.0'),
    Buffer.of(1),
  ]
  const slots = new KeySlots(3)
  const plain = new Map<string, number>()
  for (let count = 0; count < 10_000; count++) {
    const row = random.list(3, () => random.pick<unknown>(values))
    const key = keyOfValues(row)
    if (!plain.has(key)) plain.set(key, plain.size)
    expect(slots.slotOfSeveral(0, row.map(looseKeyOf))).toBe(plain.get(key))
  }
  expect([...plain.values()].map((slot) => slots.firmKey(slot))).toEqual([...plain.keys()])
})
