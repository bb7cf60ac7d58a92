import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { avroFile } from 'tidemark'
import { expect, test } from 'vitest'
import { locate } from '../../../services/formats/files/input.js'
import { EVERYTHING, Everything, newFolder, read, Trade, write } from './support.js'

const NAMES = ['a.csv', 'a.tsv', 'a.jsonl', 'a.json', 'a.avro', 'a.xml', 'a.csv.gz', 'a.JSON.GZ', 'a.avro.gz']

test.each(NAMES)('%s gives back every type, and no rows as no rows', async (name) => {
  for (const rows of [EVERYTHING, []]) {
    const found = await read(await write(join(newFolder(), name), rows, { schema: Everything }), { schema: Everything })
    expect([found.rows, found.bad]).toEqual([rows, []])
    expect(found.bytes).toBe(found.plan.bytes)
  }
})

const MANY = Array.from({ length: 40_000 }, (_, n) => ({ symbol: `S${n % 97}é`, ts: n * 1000, price: n / 8, size: n }))

test.each([
  ['a.csv', true, 'line 40001'],
  ['a.jsonl', true, 'line 40000'],
  ['a.avro', true, 'record 40000'],
  ['a.json', false, 'line 40001'],
  ['a.jsonl.gz', false, 'line 40000'],
  ['a.json.gz', false, 'record 40000'],
])('%s has the same rows and positions however it is split', async (name, splittable, lastPlace) => {
  const path = await write(join(newFolder(), name), MANY, { schema: Trade })
  const whole = await read(path, { schema: Trade })
  const split = await read(path, { schema: Trade, splitBytes: 50_000 })
  expect(split.plan.splits.length > 2).toBe(splittable)
  expect(JSON.stringify([whole.rows, split.rows]) === JSON.stringify([MANY, MANY])).toBe(true)
  expect(split.positions.join() === whole.positions.join()).toBe(true)
  expect(whole.positions.every((position, index) => index === 0 || position > whole.positions[index - 1])).toBe(true)
  expect(split.bytes).toBe(split.plan.bytes)
  expect(await locate(split.plan, split.positions.at(-1)!)).toBe(`${path}, ${lastPlace}`)
})

test.each(['null', 'deflate', 'snappy', 'zstandard'] as const)(
  'Avro in the %s codec needs no schema to read',
  async (codec) => {
    const path = await write(join(newFolder(), 'a.avro'), EVERYTHING, {
      schema: Everything,
      format: avroFile({ codec }),
    })
    expect(readFileSync(path, 'latin1')).toMatch(new RegExp(`avro.codec.${codec}`, 's'))
    expect((await read(path)).rows).toEqual(EVERYTHING)
  },
)
