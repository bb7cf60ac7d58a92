import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { KeySlots, type LooseKey } from '../../services/engine/aggregates/key-slots.js'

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
