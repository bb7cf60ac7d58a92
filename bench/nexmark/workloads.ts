/** Nexmark's queries as workloads: Tidemark's topology beside Flink's SQL, over the same events. */
import { readFileSync } from 'node:fs'
import { type Input, scaled, type Workload } from '../workload.js'
import { FIELDS } from './events.js'
import { generate, timeOf } from './generator.js'
import { QUERIES, sqlOf } from './queries.js'

const TYPES = Object.entries({ kind: 'string', ts: 'long', ...FIELDS }).map(([name, type]) => [
  name,
  type === 'long' ? 'BIGINT' : 'VARCHAR',
])

/**
 * Messages have no key. The runs in which they go to the partitions hold whole milliseconds, so both engines meet the bids of one
 * time in the order in which they were made, and q18 has one answer.
 */
function inputOf(name: string, events: number): Input {
  const count = scaled(events)
  return {
    name,
    count,
    rows: () => generate(count),
    file: 'jsonl',
    columns: Object.fromEntries(TYPES),
    // No query takes an event of this kind.
    closing: { kind: 'end', ts: timeOf(count) + 30_000 },
  }
}

/** Each query takes as much of the same events as keeps both engines steady for about 10 s, if the page cache can hold that. */
const SIZES: readonly (readonly [Input, queries: readonly string[]])[] = [
  [inputOf('nexmark-long', 40_000_000), ['q2', 'q3', 'q5', 'q7', 'q8', 'q15', 'q17']],
  [inputOf('nexmark-middling', 18_000_000), ['q0', 'q1', 'q11']],
  [inputOf('nexmark-short', 4_500_000), ['q9', 'q18', 'q19']],
]
const USUAL = inputOf('nexmark', 9_000_000)

const eventsFor = (query: string): Input => SIZES.find(([, queries]) => queries.includes(query))?.[0] ?? USUAL

/** The table declares only the columns that the query names, so that Flink's parser skips the rest, and a watermark only if it needs one. */
function flinkScriptOf(name: string): string {
  const query = readFileSync(`bench/nexmark/flink/${name}.sql`, 'utf8')
  const words = new Set(query.replace(/--.*/g, '').match(/\w+/g)).add('kind')
  const isTimed = words.has('happened')
  if (isTimed) words.add('ts')
  const columns = [
    ...TYPES.filter(([field]) => words.has(field)).map(([field, type]) => `${field} ${type}`),
    ...(isTimed
      ? ['happened AS TO_TIMESTAMP_LTZ(ts, 3)', "WATERMARK FOR happened AS happened - INTERVAL '4' SECOND"]
      : []),
  ]
  return `CREATE TABLE events (${columns.join(', ')})
          WITH ('connector' = 'kafka', 'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset', \${events});
          CREATE VIEW people AS SELECT * FROM events WHERE kind = 'person';
          CREATE VIEW auctions AS SELECT * FROM events WHERE kind = 'auction';
          CREATE VIEW bids AS SELECT * FROM events WHERE kind = 'bid';
          ${query}`
}

/** A batch lasts as long as a checkpoint, before which no result is seen anyway. */
const WITH_BATCHES = { 'table.exec.mini-batch.size': 500_000, 'table.exec.mini-batch.allow-latency': '1 s' }
/** Where no row is updated, batches would save nothing. */
const WITHOUT_BATCHES = { 'table.exec.mini-batch.enabled': 'false' }

export const NEXMARK: readonly Workload[] = Object.entries(QUERIES).map(([name, query]) => ({
  name,
  group: 'nexmark',
  topology: [`bench/nexmark/topologies/${name}.ts`],
  inputs: { events: eventsFor(name) },
  sink: 'results',
  isTable: query.isTable,
  sql: sqlOf(query),
  peers: {
    flink: { job: { sql: flinkScriptOf(name) }, settings: query.isTable ? WITH_BATCHES : WITHOUT_BATCHES, heap: 4 },
  },
}))
