import { describe, expect, test } from 'vitest'
import { resultOf, rowsLike } from './support.js'

const ALONE = { 'in.csv': 'id,code\n1,9\n2,10\n' }
const BOTH = { ...ALONE, 'other.csv': 'id,code,zip\n1,9,9\n2,10,10\n' }
const typed = (t) => t.source('in', rowsLike({ id: 'string', code: 'string' }))
const untyped = (t) => t.source('in')
const others = (t) => t.table('other', rowsLike({ id: 'string', code: 'string', zip: 'string' }), { key: 'id' })
const copied = (row) => ({ ...row })
const joined = (rows, t) => rows.join('with', others(t), { on: 'id', as: 'other' })

const RANKINGS: [string, (rows: any, by: string) => any][] = [
  ['the top of a stream', (rows, by) => rows.groupBy().top('least', 1, { by })],
  ['the top of a table', (rows, by) => rows.toTable('all', { key: 'id' }).groupBy().top('least', 1, { by })],
  ['orderBy', (rows, by) => rows.orderBy(by).limit(1)],
  ['sortBy', (rows, by) => rows.groupBy().mapGroups('least', ([first]) => [first], { sortBy: by })],
]

const INPUTS: [string, (t: any) => any, by: string, least: unknown, files?: Record<string, string>][] = [
  ['declared text as text', typed, 'code', '10'],
  [
    'declared text as text after functions',
    (t) =>
      typed(t)
        .map(copied)
        .flatMap((row) => [row]),
    'code',
    '10',
  ],
  ['converted text as text after a function', (t) => untyped(t).convert({ code: 'string' }).map(copied), 'code', '10'],
  [
    'text from a match as text',
    (t) => joined(typed(t), t).map(({ id, other }) => ({ id, zip: other.zip })),
    'zip',
    '10',
    BOTH,
  ],
  ['what a function has made a number as one', (t) => typed(t).map(({ id, code }) => ({ id, code: +code })), 'code', 9],
  ['undeclared cells as numbers', (t) => untyped(t).map(copied), 'code', '9'],
  [
    'undeclared cells as numbers, beside text of their name',
    (t) => joined(untyped(t), t).map(copied),
    'code',
    '9',
    BOTH,
  ],
]

describe.each(RANKINGS)('%s', (_, rank) => {
  test.each(INPUTS)('ranks %s', async (_, rowsOf, by, least, files = ALONE) => {
    const rows = await resultOf((t) => rank(rowsOf(t), by).to('out'), files)
    expect(rows.map((row) => row[by])).toEqual([least])
  })
})
