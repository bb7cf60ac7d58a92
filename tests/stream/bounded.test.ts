import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll } from 'vitest'
import { quotes, START, trades, writeCsv } from '../../dev/market-data.js'
import { Random } from '../../dev/random.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { boundedRunsEqualTheReplay } from './bounded.js'

describeKafka('a bounded run', () => {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-test-'))
  afterAll(() => rmSync(folder, { recursive: true }))
  // In no order, and with many rows of equal time, where the order of the file decides.
  const random = new Random(3)
  const write = (name: string, rows: Iterable<object>) =>
    writeCsv(
      join(folder, name),
      Array.from(rows, (row) => ({ ...row, ts: START + random.int(0, 400) * 1000 })),
    )
  const files = { trades: write('trades.csv', trades(10_000, 20)), quotes: write('quotes.csv', quotes(4000, 20)) }
  boundedRunsEqualTheReplay(useKafka(), () => files)
})
