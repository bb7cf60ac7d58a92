// The built replay, since its threads need dist/, with far less memory than the command allows.
import { createRequire } from 'node:module'
import { resolve } from 'node:path'
import { expect, test, vi } from 'vitest'
import { quotes, START, trades, writeCsv } from '../../dev/market-data.js'
import { Random } from '../../dev/random.js'
import { Folder, jsonLinesOf } from './support.js'

// Node's own loader: vitest's would give a second copy of each module.
const built = (module: string) => createRequire(import.meta.url)(resolve('dist/services', module))
const [{ programOf, loadPlan }, { bindPorts }, { runReplay }] = [
  'program.js',
  'batch/connectors/bindings.js',
  'batch/replay.js',
].map(built)

const TOPOLOGY = `import { agg, topology } from 'tidemark'
export default topology('everything', (t) => {
  const trades = t.source('trades', { time: 'ts' }).convert({ ts: 'number', size: 'number' })
  const quotes = t.source('quotes', { time: 'ts' }).convert({ ts: 'number' })
  trades.groupBy('ts').aggregate('many-keys', { size: agg.sum('size') }).to('keys')
  const pairs = trades.leftJoin('pairs', quotes, { on: 'symbol', as: 'quote', within: ['-100ms', '0s'] })
    .map(({ symbol, ts, quote }) => ({ symbol, ts, quoteTs: quote?.ts ?? null }))
  pairs.to('pairs')
  pairs.groupBy('symbol').aggregate('chained', { pairs: agg.count(), last: agg.last('ts') }).to('chained')
  trades.map(({ ts }) => ({ ts, slot: ts % 2000 })).groupBy('slot').process('state', {
    onRecord(row, ctx) {
      ctx.state = { seen: (ctx.state?.seen ?? 0) + 1 }
      ctx.emit({ ts: row.ts, seen: ctx.state.seen })
    },
  }).to('seen')
  const isSorted = (rows) => rows.every((row, at) => at === 0 || rows[at - 1].ts < row.ts)
  trades.groupBy().mapGroups('hot', (rows) => [{ count: rows.length, sorted: isSorted(rows) }]).to('hot')
  const one = quotes.filter(({ ts }) => ts === ${START}).map(() => ({ key: 1 }))
  trades.map(({ ts }) => ({ ts, key: 1 })).join('hot-join', one, { on: 'key', as: 'one' }).map(({ ts }) => ({ ts })).to('joined')
  const few = trades.filter(({ size }) => size < 50).map(({ ts }) => ({ ts, asked: false }))
  few.call('ask', async () => true, { as: 'asked' }).merge(few).to('asked')
  trades.map(({ ts }) => ({ ts })).to('copy')
})`
const SINKS = ['keys', 'pairs', 'chained', 'seen', 'hot', 'joined', 'asked', 'copy']
const TINY = 256 * 1024

function shuffled<T>(rows: Iterable<T>): T[] {
  const random = new Random(1)
  return [...rows]
    .map((row) => ({ row, rank: random.next() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ row }) => row)
}

async function outputsOf(folder: Folder, threads: number, memory: number) {
  const program = await programOf(folder.at('everything.ts'))
  const plan = await loadPlan(program)
  const ports = await bindPorts(plan, {
    in: { trades: folder.at('trades.csv'), quotes: folder.at('quotes.csv') },
    out: Object.fromEntries(SINKS.map((sink) => [sink, folder.at(`${sink}.jsonl`)])),
  })
  await runReplay(program, plan, ports, { threads, memory })
  return Object.fromEntries(SINKS.map((sink) => [sink, folder.read(`${sink}.jsonl`)]))
}

function prepare(count: number) {
  const folder = new Folder({ 'everything.ts': TOPOLOGY })
  const [left, right] = [[...trades(count, 100)], [...quotes(count, 100)]]
  const inFile = shuffled(left)
  writeCsv(folder.at('trades.csv'), inFile)
  writeCsv(folder.at('quotes.csv'), shuffled(right))
  return { folder, left, right, inFile }
}

test('unsorted input larger than memory gives the right rows, and the same bytes on any threads', async () => {
  const { folder, left, right, inFile } = prepare(6000)
  const outputs = await outputsOf(folder, 1, TINY)
  const rowsOf = (sink: string) => jsonLinesOf(outputs[sink])

  const pairs = left.flatMap(({ symbol, ts }, at) => {
    const matches = right.slice(Math.max(0, at - 100), at + 1).filter((quote) => quote.symbol === symbol)
    return (matches.length > 0 ? matches : [null]).map((quote) => ({ symbol, ts, quoteTs: quote?.ts ?? null }))
  })
  expect(rowsOf('pairs')).toEqual(pairs)
  expect(rowsOf('chained')).toEqual(
    [...new Set(left.map(({ symbol }) => symbol))].sort().map((symbol) => {
      const own = pairs.filter((pair) => pair.symbol === symbol)
      return { symbol, pairs: own.length, last: own.at(-1)!.ts }
    }),
  )
  expect(rowsOf('keys')).toEqual(left.map(({ ts, size }) => ({ ts, size })))
  expect(rowsOf('seen')).toEqual(left.map(({ ts }, at) => ({ ts, seen: Math.floor(at / 2000) + 1 })))
  expect(rowsOf('hot')).toEqual([{ count: 6000, sorted: true }])
  expect(rowsOf('joined')).toEqual(left.map(({ ts }) => ({ ts })))
  expect(rowsOf('copy')).toEqual(inFile.map(({ ts }) => ({ ts })))
  expect(rowsOf('asked')).toEqual(
    inFile.filter(({ size }) => size < 50).flatMap(({ ts }) => [true, false].map((asked) => ({ ts, asked }))),
  )

  expect(await outputsOf(folder, 1, 2 ** 30)).toEqual(outputs)
  expect(await outputsOf(folder, 3, 4 * TINY)).toEqual(outputs)
})

test('only a replay that spills needs a temporary folder', async () => {
  const { folder } = prepare(1000)
  vi.stubEnv('TMPDIR', folder.at('missing'))
  await expect(outputsOf(folder, 1, 2 ** 30)).resolves.toMatchObject({ hot: '{"count":1000,"sorted":true}\n' })
  await expect(outputsOf(folder, 1, TINY)).rejects.toThrow(/Cannot keep working data in .*missing.*Set TMPDIR/)
  vi.unstubAllEnvs()
})
