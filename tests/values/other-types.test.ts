import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { sqlQuery } from 'tidemark'
import { expect, test, vi } from 'vitest'
import { copying, lines, newFolder, replayed, resultOf, rowsLike } from './support.js'

const Charged = rowsLike({ cents: 'int', card: 'int' }, 'Charged')
const events = lines(
  { cents: 5, card: 1, $type: 'shop.Charged' },
  { cents: 7, card: 1, $type: 'shop.Refunded' },
  { cents: 9, card: null, $type: 'shop.Closed' },
)

test.each(['csv', 'parquet', 'xlsx'])(
  'a row of %s whose $type is another record is not read as ours',
  async (format) => {
    const { path } = await replayed(copying(), { 'in.jsonl': events }, { into: `events.${format}` })
    const files = { [`in.${format}`]: readFileSync(path) }
    await expect(resultOf(copying(Charged), files)).rejects.toThrow(/column \$type: "shop.Refunded" is not Charged/)
    expect(await resultOf(copying(Charged, undefined, { otherTypes: 'skip' }), files)).toEqual([{ cents: 5, card: 1 }])
  },
)

test('nor is that of a query', async () => {
  const path = join(newFolder(), 'db.sqlite')
  writeFileSync(path, '')
  vi.stubEnv('TIDEMARK_CONNECTION_EVENTS', `sqlite:${path}`)
  const format = sqlQuery({ connection: 'events', query: `SELECT 7 AS cents, 1 AS card, 'Refunded' AS "$type"` })
  await expect(resultOf(copying(Charged, undefined, { format }), {})).rejects.toThrow('"Refunded" is not Charged')
})
