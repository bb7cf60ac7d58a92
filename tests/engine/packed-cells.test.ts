import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { readCells, writeCells } from '../../services/engine/aggregates/packed-cells.js'
import { ByteReader } from '../../services/engine/bytes/reader.js'
import { ByteWriter } from '../../services/engine/bytes/writer.js'

const EDGES = [0, -0, 1, -1, 239, 240, 255, 0.5, 2 ** 31 - 1, 2 ** 31, -(2 ** 31), 2 ** 53, Infinity, -Infinity, NaN]

it('gives every cell back exactly, in slots of any width', () => {
  const random = new Random(3)
  const numbers = [...EDGES, ...random.list(30, () => random.int(-1e9, 1e9) / 8)]
  const slots = random.list(2000, () => Float64Array.from(random.list(random.int(0, 60), () => random.pick(numbers))))
  const out = new ByteWriter(8)
  for (const cells of slots) writeCells(out, cells, 0, cells.length)
  const reader = new ByteReader(out.take())
  for (const cells of slots) {
    const read = new Float64Array(cells.length)
    readCells(reader, read, 0, read.length)
    expect([...read]).toEqual([...cells])
  }
  expect(reader.at).toBe(reader.bytes.length)
})

it('writes a number once in a slot', () => {
  const out = new ByteWriter()
  writeCells(out, Float64Array.of(7, 1.5, 1000, 1.5, 1000, 3), 1, 6)
  expect(out.take().toString('hex')).toBe('ff000000000000f83ffee8030000f0f103')
})
