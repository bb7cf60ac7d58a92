/** Trades and quotes. One row for each millisecond, symbols uniform at random, and the same for the same seed. */
import { closeSync, openSync, writeFileSync } from 'node:fs'

export interface TradeRow {
  readonly symbol: string
  readonly ts: number
  readonly price: number
  readonly size: number
}

export interface QuoteRow {
  readonly symbol: string
  readonly ts: number
  readonly bid: number
  readonly ask: number
}

/** The time of the first row. */
export const START = Date.UTC(2024, 0, 2)

/** Whole numbers below a bound, by xorshift. */
function randomFrom(seed: number): (bound: number) => number {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1
  return (bound) => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return Math.floor(((state >>> 0) / 2 ** 32) * bound)
  }
}

export function* trades(count: number, symbols: number, seed = 1): Generator<TradeRow> {
  const below = randomFrom(2 * seed)
  for (let row = 0; row < count; row++) {
    yield {
      symbol: `S${below(symbols)}`,
      ts: START + row,
      price: (10_000 + below(10_000)) / 100,
      size: 1 + below(1000),
    }
  }
}

export function* quotes(count: number, symbols: number, seed = 1): Generator<QuoteRow> {
  const below = randomFrom(2 * seed + 1)
  for (let row = 0; row < count; row++) {
    const cents = 10_000 + below(10_000)
    yield { symbol: `S${below(symbols)}`, ts: START + row, bid: cents / 100, ask: (cents + 1 + below(10)) / 100 }
  }
}

/** For rows with the same fields, whose values need no quotes. Times are written as epoch milliseconds. */
export function writeCsv(path: string, rows: Iterable<object>): string {
  const descriptor = openSync(path, 'w')
  let text: string | undefined
  for (const row of rows) {
    text = `${text ?? `${Object.keys(row)}\n`}${Object.values(row)}\n`
    if (text.length < 65_536) continue
    writeFileSync(descriptor, text)
    text = ''
  }
  writeFileSync(descriptor, text ?? '')
  closeSync(descriptor)
  return path
}
