// State that moves: from a snapshot to a live job, to more tasks, and from one night's replay to the next. DuckDB writes the input and checks the output.
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { type DuckDBConnection, DuckDBInstance } from '@duckdb/node-api'
import { startTidemark } from '../../dev/workers.js'
import { type Cluster, readPartition } from '../../services/kafka/index.js'
import { quoted } from '../oracle.js'
import { differences, scattered } from './replays.js'
import { Job, PARTITIONS, peakAnonMegabytes, report, reportPeak } from './rig.js'

const KEYS = Number(process.env.KEYS ?? 10_000_000)
const TOPOLOGY = fileURLToPath(new URL('../../dev/spending.ts', import.meta.url))
const MEMORY = ['--memory', '512m']
const NEW_YEAR = Date.UTC(2026, 0, 1)
const DAY = 86_400_000
const ORDERS_A_DAY = 100_000
const CUSTOMERS = 100_000

async function inFolder(work: (db: DuckDBConnection, at: (name: string) => string) => Promise<void>): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-bench-'))
  const instance = await DuckDBInstance.create(':memory:', { temp_directory: folder })
  try {
    await work(await instance.connect(), (name) => join(folder, name))
  } finally {
    instance.closeSync()
    rmSync(folder, { recursive: true, force: true })
  }
}

async function timed(...args: string[]): Promise<{ seconds: number; peak: number }> {
  const startedAt = performance.now()
  const started = startTidemark(args)
  const { peak, result: status } = await peakAnonMegabytes(started, started.exited)
  if (status !== 0) throw new Error(`tidemark ${args[0]} ended with ${status}:\n${started.stderr}`)
  return { seconds: (performance.now() - startedAt) / 1000, peak }
}

function reportCommand(what: string, { seconds, peak }: { seconds: number; peak: number }): void {
  report(what, `${seconds.toFixed(1)} s`)
  reportPeak(what, peak)
}

export const goLive = (cluster: Cluster): Promise<void> =>
  inFolder(async (db, at) => {
    const orders = `SELECT ${NEW_YEAR} + n ts, 'customer-' || n customer, n % 97 cents FROM ${scattered(KEYS, 7_368_787)}`
    await db.run(`COPY (${orders}) TO ${quoted(at('orders.csv'))} (HEADER)`)
    const files = ['--in', `orders=${at('orders.csv')}`, '--out', `totals=${at('totals.csv')}`]
    reportCommand(
      'replay into a snapshot',
      await timed('replay', TOPOLOGY, ...files, '--save-state', at('state'), ...MEMORY),
    )

    const job = new Job<'orders' | 'totals'>(cluster, TOPOLOGY)
    try {
      await job.bind('--in', 'orders')
      await job.bind('--out', 'totals')
      const startedAt = Date.now()
      const worker = job.start('--from-state', at('state'), ...MEMORY)
      const published = async (): Promise<[firstRows: number, allRows: number]> => {
        const places = Array.from({ length: PARTITIONS }, (_, partition) => ({
          topic: job.topics.totals.name,
          partition,
        }))
        const count = async (): Promise<number> =>
          (await job.admin.listOffsets(places, 'lastStable')).reduce((sum, end) => sum + end)
        while ((await count()) === 0) await sleep(100)
        await job.committed()
        const first = Date.now()
        let last = first
        for (let seen = 0; seen < KEYS || Date.now() - last < 3000; await sleep(200)) {
          const now = await count()
          if (now > seen) [seen, last] = [now, Date.now()]
        }
        return [(first - startedAt) / 1000, (last - startedAt) / 1000]
      }
      const {
        peak,
        result: [first, all],
      } = await peakAnonMegabytes(worker, published())
      report(
        `${KEYS.toLocaleString('en-US')} keys from a snapshot to a commit of every task`,
        `${first.toFixed(1)} s`,
        '60 s',
        first < 60,
        `all rows published after ${all.toFixed(1)} s`,
      )
      reportPeak('the job that loads it', peak)
      const which = [TOPOLOGY, '--brokers', cluster.config.brokers.join(), '--app-id', job.appId, ...MEMORY]
      reportCommand('backup of the running job', await timed('snapshot', ...which, '--out', at('backup')))
      await worker.kill('SIGTERM')
      reportCommand('rescale to 8 tasks', await timed('rescale', ...which, '--tasks', '8'))

      const seen = new Uint8Array(KEYS)
      for (let partition = 0; partition < PARTITIONS; partition++) {
        for await (const { records } of readPartition(cluster, {
          topic: job.topics.totals.name,
          partition,
          offset: 0,
        })) {
          while (records.next()) {
            const { customer, cents } = JSON.parse(
              records.bytes.toString('latin1', records.valueStart, records.valueEnd),
            )
            const number = Number(customer.slice('customer-'.length))
            seen[number] += cents === number % 97 ? 1 : 2
          }
        }
      }
      const wrong = seen.reduce((sum, count) => sum + Number(count !== 1), 0)
      report('keys that were not published once with their total', String(wrong), '0', wrong === 0)
    } finally {
      await job.close()
    }
  })

export const nextDay = (): Promise<void> =>
  inFolder(async (db, at) => {
    const orders = (from: number, until: number): string =>
      `SELECT ${NEW_YEAR} + range * ${DAY / ORDERS_A_DAY} ts, 'customer-' || hash(range) % ${CUSTOMERS} customer, range % 97 cents FROM range(${from * ORDERS_A_DAY}, ${until * ORDERS_A_DAY})`
    await db.run(
      `COPY (${orders(0, 365)}) TO ${quoted(at('year.csv'))} (HEADER); COPY (${orders(365, 366)}) TO ${quoted(at('day.csv'))} (HEADER)`,
    )
    const replay = (file: string, ...more: string[]) =>
      timed('replay', TOPOLOGY, '--in', `orders=${at(file)}`, '--out', `totals=${at('totals.csv')}`, ...more)
    const year = await replay('year.csv')
    await replay('year.csv', '--save-state', at('state'))
    const day = await replay('day.csv', '--from-state', at('state'), '--save-state', at('state'))
    const share = day.seconds / year.seconds
    report(
      'a day added to a year, as a share of replaying the year',
      share.toFixed(3),
      '0.1',
      share < 0.1,
      `${day.seconds.toFixed(2)} s and ${year.seconds.toFixed(2)} s`,
    )
    const wrong = await differences(
      db,
      `SELECT customer, sum(cents) cents FROM (${orders(0, 366)}) GROUP BY ALL`,
      at('totals.csv'),
    )
    report("rows that differ from DuckDB's", String(wrong), '0', wrong === 0)
  })
