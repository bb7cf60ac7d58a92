import { join, resolve } from 'node:path'
import { DuckDBInstance } from '@duckdb/node-api'
import { expect, onTestFinished, test } from 'vitest'
import { Folder } from '../batch/support.js'

const data = (name: string) => resolve(join(process.env.DATA ?? '', 'lean-ticks', name))
const [TRADES, QUOTES] = [data('trades.csv'), data('quotes-0930-0945.csv')]

const LEFT_JOIN = `import { topology } from 'tidemark'
import { Quote, Trade } from ${JSON.stringify(resolve('schemas/index.ts'))}
export default topology('left', (t) => {
  t.source('trades', Trade, { time: 'ts' })
    .leftJoin('quoted', t.source('quotes', Quote, { time: 'ts' }), { on: 'symbol', as: 'quote', within: ['-1s', '0s'] })
    .map(({ quote, ...trade }) => ({ ...trade, quoteTs: quote?.ts ?? null, bid: quote?.bid ?? null, ask: quote?.ask ?? null }))
    .to('quoted-trades')
})`

/** DuckDB with the ticks as tables. `differences` counts the rows that only one of two queries gives. */
async function duck() {
  const instance = await DuckDBInstance.create()
  const connection = await instance.connect()
  onTestFinished(() => instance.closeSync())
  const rows = async (sql: string, ...values: string[]) => (await connection.runAndReadAll(sql, values)).getRowsJS()
  await rows('CREATE TABLE trades AS SELECT symbol, ts, price, size FROM read_csv($1)', TRADES)
  await rows('CREATE TABLE quotes AS SELECT symbol, ts, bid, ask FROM read_csv($1)', QUOTES)
  const differences = async (a: string, b: string) =>
    Number((await rows(`SELECT count(*) FROM (((${a}) EXCEPT ALL (${b})) UNION ALL ((${b}) EXCEPT ALL (${a})))`))[0][0])
  return { rows, differences }
}

test('candles', async () => {
  const [folder, { rows, differences }] = [new Folder(), await duck()]
  await folder.output(`replay candles --in trades=${TRADES} --out candles=out.csv`)
  await rows('CREATE TABLE ours AS FROM read_csv($1)', folder.at('out.csv'))
  expect(await rows('SELECT count(*), sum(volume) FROM ours')).toEqual([[1482n, 73_672_513n]])
  expect(folder.read('out.csv')).toContain(
    '\nIBM,2013-10-07T13:30:00.000Z,2013-10-07T13:31:00.000Z,181.9,182.24,181.85,182.15,174353\n',
  )
  expect(
    await differences(
      'SELECT symbol, epoch_ms(windowStart), epoch_ms(windowEnd), open, high, low, close, volume FROM ours',
      `SELECT symbol, ts // 60000 * 60000 AS start, start + 60000, first(price ORDER BY ts, rowid), max(price), min(price),
        last(price ORDER BY ts, rowid), sum(size) FROM trades GROUP BY symbol, start`,
    ),
  ).toBe(0)
})

test.each([
  ['quoted-trades', 'INNER', 794_152n, 'epoch_ms'],
  ['left.ts', 'LEFT', 921_917n, ''],
])('%s as an %s join', async (topology, kind, count, millis) => {
  const [folder, { rows, differences }] = [new Folder({ 'left.ts': LEFT_JOIN }), await duck()]
  await folder.output(`replay ${topology} --in trades=${TRADES} --in quotes=${QUOTES} --out quoted-trades=out.csv`)
  await rows('CREATE TABLE ours AS FROM read_csv($1, sample_size = -1)', folder.at('out.csv'))
  expect(await rows('SELECT count(*) FROM ours')).toEqual([[count]])
  expect(
    await differences(
      `SELECT symbol, ${millis}(ts), price, size, ${millis}(quoteTs), bid, ask FROM ours`,
      `SELECT t.symbol, t.ts, price, size, q.ts, bid, ask
        FROM trades t ${kind} JOIN quotes q ON t.symbol = q.symbol AND q.ts BETWEEN t.ts - 1000 AND t.ts`,
    ),
  ).toBe(0)
})
