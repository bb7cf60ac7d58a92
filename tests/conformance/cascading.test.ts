import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { csv, schema, topology } from 'tidemark'
import { expect, it } from 'vitest'
import { replayed } from '../support/replayed.js'

const at = (name: string) => join(process.env.DATA ?? '', 'cascading', name)
const cases: any[] = JSON.parse(readFileSync(at('expected-joins.json'), 'utf8'))
const named = (test: string) => cases.find((each) => each.test === test)
const sorted = (rows: unknown[]) => rows.map((row) => JSON.stringify(row)).sort()

const Pair = schema({
  type: 'record',
  name: 'Pair',
  fields: [
    { name: 'num', type: ['null', 'string'] },
    { name: 'char', type: 'string' },
  ],
})

async function run(files: string[], define: (...streams: any[]) => any) {
  const job = topology('joins', (t) => {
    define(
      ...files.map((_, index) => t.source(`in${index}`, Pair, { format: csv({ separator: ' ', header: false }) })),
    ).to('out')
  })
  const [rows] = await replayed(job, Object.fromEntries(files.map((file, index) => [`in${index}`, at(file)])), 'out')
  return rows
}

/** A row with no left side has the right one's key here, as SQL's USING gives it. Cascading leaves it null. */
const cells = (side: any) => (side?.char ? [side.num, side.char] : [null, null])
const OPERATORS: Record<string, string> = { inner: 'join', left: 'leftJoin', right: 'rightJoin', outer: 'outerJoin' }
const joined = (files: string[], kind: string) =>
  run(files, (left, right) => left[OPERATORS[kind]]('j', right, { on: 'num', as: 'right' }))

it('has a case of each join in which null keys match nothing', () => {
  expect(cases.filter((each) => each.nullKeysMatch === false).map((each) => each.join)).toEqual(Object.keys(OPERATORS))
})

it.each(cases.filter((each) => each.nullKeysMatch === false))('$test', async ({ inputs, join: kind, expected }) => {
  const rows = await joined(inputs, kind)
  expect(sorted(rows.map((row) => [...cells(row), ...cells(row.right)]))).toEqual(sorted(expected))
})

it.each(cases.filter((each) => each.nullKeysMatch))(
  '$test, where null keys match, as a co-group',
  async ({ inputs, join: kind, expected }) => {
    const orNull = (rows: unknown[], optional: boolean) => (rows.length === 0 && optional ? [null] : rows)
    const pairs = (lefts: unknown[], rights: unknown[]) =>
      orNull(lefts, ['right', 'outer'].includes(kind)).flatMap((left) =>
        orNull(rights, ['left', 'outer'].includes(kind)).map((right) => ({ left, right })),
      )
    const rows = await run(inputs, (left, right) => left.groupBy('num').coGroup('g', right.groupBy('num'), pairs))
    expect(sorted(rows.map(({ left, right }) => [...cells(left), ...cells(right)]))).toEqual(sorted(expected))
  },
)

it('testCoGroupMixed', async () => {
  const { inputs, expected } = named('testCoGroupMixed')
  const rows = await run(inputs, (first, second, third) =>
    first.rightJoin('a', second, { on: 'num', as: 'second' }).leftJoin('b', third, { on: 'num', as: 'third' }),
  )
  expect(sorted(rows.map((row) => [row, row.second, row.third].flatMap(cells)))).toEqual(sorted(expected))
})

it('testCross', async () => {
  const rows = await joined(named('testCross').inputs, 'inner')
  const expected = readFileSync(at('lhs+rhs-cross.txt'), 'utf8').trim().split('\n')
  expect(rows.map(({ num, char, right }) => `${num} ${char} ${right.char}`).sort()).toEqual(expected.sort())
})
