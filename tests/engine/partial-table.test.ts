import { agg } from 'tidemark'
import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { PartialTable } from '../../services/engine/aggregates/partial-table.js'
import { Partials } from '../../services/engine/aggregates/partials.js'
import { keyOfValues } from '../../services/engine/keys/keys.js'
import { EntryCursor } from '../../services/engine/runs/block.js'
import { EntryBuffer } from '../../services/engine/runs/entry-buffer.js'

it.each([1, 2])('gives one entry for each time and key of %i fields, whether it looks keys up or not', (width) => {
  const random = new Random(width)
  const aggregations = [agg.count(), agg.sum('n'), agg.last('n')] as any
  const table = new PartialTable(aggregations, 1, undefined, width)
  const scratch = new Partials(aggregations)
  const slotsForEachEntry: number[] = []
  // Mostly new keys end the look-ups, and few keys bring them back. A bigint does not fit the cells.
  for (const [keys, rows, big] of [
    [200_000, 20_000],
    [200_000, 20_000],
    [20, 2000, true],
    [20, 2000],
  ] as const) {
    const expected = new Map<string, number[]>()
    for (let seq = 0; seq < rows; seq++) {
      const [time, id, n] = [random.int(1, 2), random.int(0, keys), random.int(0, 99)]
      const key = width === 1 ? `k${id}` : [id % 7, `k${id}`]
      const row = { n: big && seq % 100 === 0 ? BigInt(n) : n }
      table.partials.add(table.slotOf(table.numberOfTime(time), key), row, { time, lane: 0, seq, rest: '' })
      const name = `${time} ${keyOfValues([key].flat())}`
      const [count, sum] = expected.get(name) ?? [0, 0]
      expected.set(name, [count + 1, sum + n, n])
    }
    slotsForEachEntry.push(table.size / expected.size)
    const buffer = new EntryBuffer()
    table.drain(() => buffer)
    const found: string[] = []
    for (const block of buffer.seal()) {
      for (const entry = EntryCursor.over(block); entry.next(); ) {
        const values: unknown[] = []
        scratch.results(scratch.read(entry.reader), values, 0)
        found.push(`${entry.time} ${entry.key} ${values}`)
      }
    }
    expect(found).toEqual([...expected.keys()].sort().map((name) => `${name} ${expected.get(name)}`))
  }
  expect(slotsForEachEntry.map((ratio) => ratio > 1)).toEqual([false, true, true, false])
})

it('counts an id once for each time, key and column, and anew after a drain', () => {
  const random = new Random(3)
  const isEven = ({ a }) => a % 2 === 0
  const aggregations = [
    agg.countDistinct('a'),
    agg.countDistinct('a', { where: isEven }),
    agg.countDistinct('b'),
  ] as any
  const table = new PartialTable(aggregations)
  const scratch = new Partials(aggregations)
  // These differ only in bits that a small table, or a 32-bit word, drops.
  const mixed = () => random.int(-2, 20) + random.pick([0, 0, 2 ** 14, 2 ** 32, 0.5])
  const whole = () => random.int(1, 40) + random.pick([0, 2 ** 14, 2 ** 31 - 41])
  for (const [keys, rows, id] of [
    [3, 300, mixed],
    [3, 300, mixed],
    [300, 30_000, mixed],
    [2000, 6000, whole],
    [2, 4000, whole],
    [2, 3, whole],
  ] as const) {
    const expected = new Map<string, Set<number>[]>()
    for (let seq = 0; seq < rows; seq++) {
      const [time, key, row] = [random.int(1, 2), `k${random.int(1, keys)}`, { a: id(), b: id() }]
      table.partials.add(table.slotOf(table.numberOfTime(time), key), row, { time, lane: 0, seq, rest: '' })
      const seen = expected.get(`${time} ${key}`) ?? [new Set(), new Set(), new Set()]
      expected.set(`${time} ${key}`, [
        seen[0].add(row.a),
        isEven(row) ? seen[1].add(row.a) : seen[1],
        seen[2].add(row.b),
      ])
    }
    const buffer = new EntryBuffer()
    table.drain(() => buffer)
    const found = new Map<string, unknown[]>()
    for (const block of buffer.seal()) {
      for (const entry = EntryCursor.over(block); entry.next(); ) {
        const values: unknown[] = []
        scratch.results(scratch.read(entry.reader), values, 0)
        found.set(`${entry.time} ${entry.key}`, values)
      }
    }
    expect(found).toEqual(new Map([...expected].map(([name, seen]) => [name, seen.map(({ size }) => size)])))
  }
})
