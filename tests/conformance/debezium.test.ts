import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { debezium } from 'tidemark'
import { expect, it } from 'vitest'
import { decimal, resultOf, rowsLike, timestamp } from '../values/support.js'

const nullable = (type: unknown) => ['null', type]
const Item = rowsLike({
  ...{ id: 'int', name: 'string', price: nullable(decimal(10, 2)), big: nullable('string') },
  ...{ at_tz: nullable(timestamp('micros')), at_local: nullable(timestamp('micros')) },
  day: nullable({ type: 'int', logicalType: 'date' }),
})

/** The table after the last message of one of the statements that made the captured messages. */
function tableAfter(file: string, statement: string) {
  const messages = readFileSync(join(process.env.DATA ?? '', 'debezium', `${file}.jsonl`), 'utf8')
    .trim()
    .split('\n')
  const end = messages.findLastIndex((line) => JSON.parse(line).case === statement) + 1
  const define = (t: any) => t.table('in', Item, { key: 'id', format: debezium() }).to('out')
  return resultOf(define, { 'in.jsonl': `${messages.slice(0, end).join('\n')}\n` })
}

it.each([
  'schemas-on.identity-default',
  'schemas-on.identity-full',
  'schemas-off.decimal-string.identity-default',
  'schemas-off.decimal-string.identity-full',
])('what Debezium captured as %s gives the table that PostgreSQL had', async (file) => {
  const rows = await tableAfter(file, 'key-change')
  expect(rows.map(({ id }) => id).slice(-2)).toEqual([3, 20])
  expect({ ...rows.at(-1), price: Number(rows.at(-1).price) }).toEqual({
    ...{ id: 20, name: 'renamed', price: 19.9, big: 'ABCDEFGHIJ'.repeat(300), day: '1969-12-31' },
    ...{
      at_tz: expect.stringMatching(/^1969-12-31T23:59:59.50*Z$/),
      at_local: expect.stringMatching(/^1969-12-31T23:59:59.50*Z$/),
    },
  })
  expect((await tableAfter(file, 'delete')).at(-1).id).toBe(3)
  expect(await tableAfter(file, 'truncate')).toEqual([])
})

it('a decimal with no scale names the setting', () =>
  expect(tableAfter('schemas-off.identity-default', 'insert')).rejects.toThrow(/price.*decimal.handling.mode=string/))
