/** One source over files of several formats, with no schema. */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { agg, excel, parquet } from 'tidemark'
import { expect, test } from 'vitest'
import { jsonLinesOf } from '../batch/support.js'
import { fileWith, newFolder } from '../formats/files/support.js'
import { duck, run } from '../lake/support.js'
import { rowsLike, timestamp } from './support.js'

const at = (name: string) => join(newFolder(), name)

async function parquetOf(value: string) {
  const path = at('in.parquet')
  await duck(`COPY (SELECT ${value} AS v) TO '${path}'`)
  return path
}

async function typedFile(extension: string, cell: string, type: unknown) {
  const path = at(`in.${extension}`)
  await run(fileWith('in.csv', `v\n${cell}\n`), path, (t) =>
    t.source('in', rowsLike({ v: type })).to('out', rowsLike({ v: type })),
  )
  return path
}

async function rowsOf(files: string[], define: (t: any) => void) {
  const out = at('out.jsonl')
  await run(files, out, define)
  return jsonLinesOf(readFileSync(out, 'utf8'))
}

const counting = (t: any) => t.source('in').groupBy('v').aggregate('step', { n: agg.count() }).to('out')

test('an id from Parquet and the same from Avro are never two groups', async () => {
  const files = [await parquetOf('7::BIGINT'), await typedFile('avro', '7', 'long')]
  await expect(rowsOf(files, counting)).rejects.toThrow('equal keys would be kept apart')
})

test("nor are Python's True and a boolean", async () => {
  const files = [fileWith('a.csv', 'v\nTrue\n'), fileWith('b.jsonl', '{"v":true}\n')]
  await expect(rowsOf(files, counting)).rejects.toThrow('equal keys would be kept apart')
})

test.each<[string, (rows: any) => any]>([
  ['dedupe', (rows) => rows.groupBy('v').dedupe('step')],
  ['a sort', (rows) => rows.orderBy('v')],
  ['a distinct count', (rows) => rows.groupBy().aggregate('step', { n: agg.countDistinct('v') })],
  ['a conversion to text', (rows) => rows.convert({ v: 'string' })],
])('%s refuses a date that is typed in one file and text in another', async (_, steps) => {
  const files = [fileWith('a.csv', 'v\n2024-03-01\n'), await parquetOf("DATE '2024-03-01'")]
  await expect(rowsOf(files, (t) => steps(t.source('in')).to('out'))).rejects.toThrow(
    'The field v is a time in some input',
  )
})

const LOCAL = { type: 'long', logicalType: 'local-timestamp-millis' }
const zone = 'America/New_York'

test.each(['avro', 'parquet', 'xlsx'])(
  'a stated zone applies to the local times of a file in %s',
  async (extension) => {
    const file = await typedFile(extension, '2024-03-01T10:00:00', LOCAL)
    const instants = rowsLike({ v: timestamp('millis') })
    const format = extension === 'xlsx' ? excel({ zone }) : parquet({ zone })
    // Avro's own rules refuse a schema that reads a local time as an instant.
    for (const declared of extension === 'avro' ? [[]] : [[], [instants]]) {
      const rows = await rowsOf([file], (t) => t.source('in', ...declared, { format }).to('out', instants))
      expect(rows).toEqual([{ v: '2024-03-01T15:00:00.000Z' }])
    }
  },
)

test('an instant stays one beside a local time', async () => {
  const files = [await parquetOf("TIMESTAMP '2024-03-01'"), await parquetOf("TIMESTAMPTZ '2024-03-01 00:00:00+00'")]
  expect(await rowsOf(files, (t) => t.source('in').to('out'))).toEqual(
    Array(2).fill({ v: '2024-03-01T00:00:00.000000Z' }),
  )
})

test('the greatest of milliseconds needs no schema', async () => {
  const files = [
    await typedFile('avro', '1700000000000', timestamp('millis')),
    fileWith('b.jsonl', '{"v":1700000000005}\n'),
  ]
  const rows = await rowsOf(files, (t) =>
    t
      .source('in')
      .groupBy()
      .aggregate('step', { v: agg.max('v') })
      .to('out'),
  )
  expect(rows).toEqual([{ v: 1700000000005 }])
})
