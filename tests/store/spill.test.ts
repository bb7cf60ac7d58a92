import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { createArena, type Extent, Spill } from '../../services/store/spill.js'

it.each([0, 2 ** 20, 2 ** 26])('writes over freed blocks alone, with an arena of %i bytes', (arenaBytes) => {
  const random = new Random(arenaBytes)
  const arena = createArena(arenaBytes)
  const threads = [new Spill(arena), new Spill(arena)]
  const held: [Extent, Buffer][] = []
  const starts = new Set<string>()
  const puts = 1500
  for (let number = 0; number < puts; number++) {
    const length = random.pick([random.int(1, 100_000), random.int(65_000, 67_000), 16_384, 81_920])
    const bytes = Buffer.alloc(length, `${number},`)
    const extent = random.pick(threads).put(bytes)
    starts.add(`${extent[0]} ${extent[1]}`)
    held.push([extent, bytes])
    if (held.length < 40) continue
    const [[oldExtent, oldBytes]] = held.splice(random.int(0, held.length - 1), 1)
    const reader = random.pick(threads)
    expect(reader.get(oldExtent).equals(oldBytes)).toBe(true)
    reader.free(oldExtent)
  }
  expect(starts.size).toBeLessThan(puts / 2)
  for (const spill of threads) spill.close()
})
