/** State that goes on must hold its fields in the form in which they now come. DuckDB writes the typed files. */
import { join } from 'node:path'
import { agg, replay, topology, tumbling } from 'tidemark'
import { expect, it } from 'vitest'
import { fileWith, newFolder } from '../formats/files/support.js'
import { duck } from '../lake/support.js'
import { decimal, rowsLike, timestamp } from '../values/support.js'

type Steps = (rows: any) => any
/** SQL for the field `v` of a Parquet file, or a text file's extension and cell, with the field's type in a schema. No cell makes an empty file. */
type Input = string | [extension: 'csv' | 'jsonl', cell: string, type?: unknown]

const count = { n: agg.count() }
const grouped: Steps = (rows) => rows.groupBy('v').aggregate('step', count)
const greatest: Steps = (rows) => rows.groupBy().aggregate('step', { v: agg.max('v') })
const summed: Steps = (rows) => rows.groupBy().aggregate('step', { v: agg.sum('v') })
const distinct: Steps = (rows) => rows.groupBy().aggregate('step', { v: agg.countDistinct('v') })
const keptWhole: Steps = (rows) => rows.toTable('step', { key: 'ts' })
const mapped: Steps = (rows) => grouped(rows.map((row: any) => ({ ...row })))
const unused: Steps = (rows) =>
  rows
    .filter(() => true)
    .groupBy()
    .window(tumbling('1h'))
    .aggregate('step', count)

async function run(steps: Steps, input: Input, ts: number, options: object) {
  const [extension, cell, type] = typeof input === 'string' ? ['parquet', input] : input
  const text = cell && (extension === 'csv' ? `ts,v\n${ts},${cell}\n` : `{"ts":${ts},"v":${cell}}\n`)
  const path = extension === 'parquet' ? join(newFolder(), 'in.parquet') : fileWith(`in.${extension}`, text)
  if (extension === 'parquet') await duck(`COPY (SELECT ${ts} AS ts, ${cell} AS v) TO '${path}'`)
  const declared = type ? [rowsLike({ ts: timestamp('millis'), v: type })] : []
  const job = topology('job', (t: any) => void steps(t.source('in', ...declared, { time: 'ts' })).to('out'))
  return replay(job, { in: { in: path }, out: { out: '/dev/null' }, outFormat: 'jsonl', ...options })
}

async function resumed(steps: Steps, before: Input, after: Input, options = {}, between?: Input) {
  const state = join(newFolder(), 'state')
  await run(steps, before, 1700000000000, { saveState: state })
  if (between) await run(steps, between, 1700000000500, { fromState: state, saveState: state })
  return run(steps, after, 1700000001000, { fromState: state, ...options })
}

const TIME = '2024-03-01T10:00:00Z'
const [MILLIS, MICROS] = [`TIMESTAMP_MS '2024-03-01'`, `TIMESTAMP '2024-03-01'`]

it.each<[string, Steps, Input, Input]>([
  ['a timestamp in millis and is a timestamp in micros', greatest, MILLIS, MICROS],
  [
    'a timestamp in millis and is a timestamp in micros',
    keptWhole,
    ['csv', TIME, timestamp('millis')],
    ['csv', TIME, timestamp('micros')],
  ],
  ['a timestamp in micros and is of no stated type', greatest, MICROS, ['jsonl', `"${TIME}"`]],
  ['of no stated type and is a timestamp in micros', keptWhole, ['jsonl', `"${TIME}"`], MICROS],
  ['text and is a date', grouped, ['csv', '2024-03-01'], "DATE '2024-03-01'"],
  ['a date and is of no stated type', mapped, "DATE '2024-03-01'", ['jsonl', '"2024-03-01"']],
  ['a decimal and is of no stated type', grouped, '1.50', ['jsonl', '1.5']],
  ['a number and is a bigint', mapped, ['csv', '7', 'int'], ['csv', '7', 'long']],
  ['a number and is a decimal', grouped, ['csv', '7', 'double'], ['csv', '7', decimal(5, 2)]],
  ['text and is a number', grouped, ['csv', '7'], '7'],
  ['text and is a decimal', distinct, ['csv', '12.30', 'string'], ['csv', '12.30', decimal(5, 2)]],
])('a field that was %s is refused (%#)', async (change, steps, before, after) => {
  await expect(resumed(steps, before, after)).rejects.toThrow(`field v was ${change}.`)
})

it.each<[string, Steps, Input, Input]>([
  ['the type stays', keptWhole, MICROS, MICROS],
  ['the state does not hold the field', unused, MICROS, ['jsonl', `"${TIME}"`]],
  ['numbers of any type are added up', summed, ['csv', '1.50'], '1.50'],
  ['both give numbers', grouped, '7::BIGINT', ['jsonl', '7']],
  ['both give text', grouped, ['csv', 'a'], "'a'"],
  [
    'a conversion gives one type',
    (rows) => grouped(rows.convert({ v: 'integer' })),
    ['csv', '7'],
    ['csv', '7', 'long'],
  ],
])('the snapshot is taken where %s', async (_, steps, before, after) => {
  expect((await resumed(steps, before, after)).sinks).toMatchObject([{ written: expect.any(Number) }])
})

it('is taken where the user vouches for values whose type was not stated', async () => {
  const resume = (options = {}) =>
    resumed(grouped, ['jsonl', '9007199254740993'], ['csv', '9007199254740993', 'long'], options)
  await expect(resume()).rejects.toThrow('--keep-state step')
  expect((await resume({ keepState: ['step'] })).sinks).toMatchObject([{ written: 1 }])
})

it('is refused where both types are stated, whatever the user says', async () => {
  const error = await resumed(grouped, ['csv', '7', 'int'], ['csv', '7', 'long'], { keepState: ['step'] }).catch(String)
  expect(error).toContain('field v was a number and is a bigint')
  expect(error).not.toContain('--keep-state')
})

it.each<[string, Steps, Input, Input]>([
  ['in a list of records', keptWhole, `[{a: ${MILLIS}}]`, `[{a: ${MICROS}}]`],
  [
    "in a record that is an aggregate's value",
    (rows) => rows.groupBy().aggregate('step', { v: agg.first('v') }),
    `{a: ${MILLIS}}`,
    `{a: ${MICROS}}`,
  ],
])('a change of unit is seen %s', async (_, steps, before, after) => {
  await expect(resumed(steps, before, after)).rejects.toThrow('field v.a was a timestamp in millis')
})

it('a day with no rows is taken, and hides no change', async () => {
  await resumed(greatest, MICROS, MICROS, {}, ['jsonl', ''])
  await expect(resumed(greatest, MILLIS, MICROS, {}, ['jsonl', ''])).rejects.toThrow('was a timestamp in millis')
})

it.each<[Input, Input]>([
  [['jsonl', '"7"'], '7'],
  ['7', ['jsonl', '"7"']],
])('a key is not split between a typed run and an untyped one (%#)', async (before, after) => {
  await expect(resumed(grouped, before, after)).rejects.toThrow('equal keys would be kept apart')
})
