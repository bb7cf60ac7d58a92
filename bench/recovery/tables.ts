// Tables on four tasks: how soon a change shows, and memory under many rows and under one change that touches a million.
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { isDeepStrictEqual } from 'node:util'
import { Random } from '../../dev/random.js'
import { type Cluster, IdempotentProducer, Outbox, readPartition } from '../../services/kafka/index.js'
import { Job, PARTITIONS, peakAnonMegabytes, report, reportPeak } from './rig.js'

const BANK = fileURLToPath(new URL('../../dev/bank.ts', import.meta.url))
const BATCH = 20_000
const TRANSFERS_A_SECOND = 4000

/** Calls `onRow` for each committed record of a sink's one partition, until the signal aborts. */
async function follow(
  cluster: Cluster,
  topic: string,
  partition: number,
  signal: AbortSignal,
  onRow: (key: string, row: any) => void,
): Promise<void> {
  try {
    for await (const { records } of readPartition(
      cluster,
      { topic, partition, offset: 0, endOffset: Infinity },
      signal,
    ))
      while (records.next()) onRow(String(records.key()), JSON.parse(String(records.value())))
  } catch (error) {
    if (!signal.aborted) throw error
  }
}

async function withJob<Name extends string>(
  job: Job<Name>,
  ends: { sources: Name[]; sinks: Name[] },
  onRow: (sink: Name, key: string, row: any) => void,
  work: (
    send: (source: Name, count: number, messageOf: (at: number) => { key?: string; value: object }) => Promise<void>,
  ) => Promise<void>,
): Promise<void> {
  const producer = new IdempotentProducer(job.cluster)
  const ended = new AbortController()
  for (const name of ends.sources) await job.bind('--in', name)
  for (const name of ends.sinks) await job.bind('--out', name)
  const following = ends.sinks.flatMap((sink) =>
    Array.from({ length: PARTITIONS }, (_, partition) =>
      follow(job.cluster, job.topics[sink].name, partition, ended.signal, (key, row) => onRow(sink, key, row)),
    ),
  )
  try {
    await work(async (source, count, messageOf) => {
      const outbox = new Outbox()
      for (let at = 0; at < count; at++) {
        const { key, value } = messageOf(at)
        outbox.partition(job.topics[source], Number(key ?? at) % PARTITIONS).add({ key, value: JSON.stringify(value) })
        if (outbox.recordCount === BATCH || at === count - 1) await producer.send(outbox)
      }
    })
  } finally {
    ended.abort()
    await Promise.all(following)
    producer.close()
    await job.close()
  }
}

export async function bank(cluster: Cluster): Promise<void> {
  const job = new Job<'transfers' | 'totals'>(cluster, BANK)
  const random = new Random(1)
  const seenAt: number[] = []
  let untrue = 0
  const onRow = (_sink: string, _key: string, row: any): void => {
    seenAt.push(performance.now())
    untrue += Number(row?.total !== 0)
  }
  await withJob(job, { sources: ['transfers'], sinks: ['totals'] }, onRow, async (send) => {
    const workers = [job.start(), job.start()]
    const transfer = () => ({
      value: { from: `a${random.int(0, 11)}`, to: `a${random.int(0, 11)}`, cents: random.int(1, 9999) },
    })
    const flowFor = async (ms: number): Promise<void> => {
      for (const end = Date.now() + ms; Date.now() < end; )
        await Promise.all([send('transfers', TRANSFERS_A_SECOND / 20, transfer), sleep(50)])
    }
    while (!workers.every(({ stderr }) => stderr.includes('has 2 of the 4 tasks'))) await flowFor(100)
    await flowFor(5000)
    const first = seenAt.length
    await flowFor(30_000)
    const gaps = seenAt.slice(first).map((at, index) => at - seenAt[first + index - 1])
    const longest = Math.max(...gaps)
    report(
      'longest wait for a new total, on two workers',
      `${Math.round(longest)} ms`,
      '1,000 ms',
      longest <= 1000,
      `${gaps.length} totals in 30 s`,
    )
    report('totals that are not 0', String(untrue), '0', untrue === 0)
  })
}

const change = (after: { id: number; [column: string]: unknown }) => ({
  key: String(after.id),
  value: { op: 'u', after, source: { lsn: 1 } },
})
const ORDER = { status: 'open', cents: 3 }

/** Gives the seconds until the leaders' sink has these sums, by country. */
type Reach = (sums: Record<string, number>) => Promise<number>

function withView(
  cluster: Cluster,
  work: (job: Job<string>, send: Parameters<Parameters<typeof withJob<string>>[3]>[0], reach: Reach) => Promise<void>,
): Promise<void> {
  const job = new Job<string>(cluster, 'revenue-by-country')
  const leaders = new Map<string, any>()
  const reach: Reach = async (sums) => {
    const startedAt = performance.now()
    const present = () =>
      Object.fromEntries([...leaders.values()].filter(Boolean).map(({ country, cents }) => [country, cents]))
    while (!isDeepStrictEqual(present(), sums)) await sleep(5)
    return (performance.now() - startedAt) / 1000
  }
  const onRow = (sink: string, key: string, row: any): unknown => sink === 'leaders' && leaders.set(key, row)
  return withJob<string>(job, { sources: ['orders', 'customers'], sinks: ['revenue', 'leaders'] }, onRow, (send) =>
    work(job, send, reach),
  )
}

export const oneChange = (cluster: Cluster): Promise<void> =>
  withView(cluster, async (job, send, reach) => {
    await send('orders', 100, (id) => change({ id, customer: 1, ...ORDER }))
    job.start()
    await reach({ null: 300 })
    const waits: number[] = []
    for (let count = 0; count < 10; count++) {
      await sleep(2000)
      await send('customers', 1, () => change({ id: 1, country: `C${count}` }))
      waits.push(await reach({ [`C${count}`]: 300 }))
    }
    const [median, longest] = [waits.sort()[5], waits[9]]
    report(
      'one change through a join, a sum and a top, the longest of ten',
      `${longest.toFixed(2)} s`,
      '2 s',
      longest <= 2,
      `median ${median.toFixed(2)} s`,
    )
  })

const underMemory =
  (what: string, orders: number, customers: number) =>
  (cluster: Cluster): Promise<void> =>
    withView(cluster, async (job, send, reach) => {
      await send('customers', customers, (id) => change({ id, country: 'NZ' }))
      await send('orders', orders, (id) => change({ id, customer: id % customers, ...ORDER }))
      const worker = job.start('--memory', '512m')
      const { peak, result } = await peakAnonMegabytes(
        worker,
        (async () => {
          const loaded = await reach({ NZ: orders * ORDER.cents })
          await send('customers', customers, (id) => change({ id, country: 'FR' }))
          return [loaded, await reach({ FR: orders * ORDER.cents })]
        })(),
      )
      report(what, `${result[0].toFixed(1)} s`, '', true, `and ${result[1].toFixed(1)} s for all its customers to move`)
      reportPeak(what, peak)
    })

export const manyOrders = underMemory('5,000,000 orders of 100,000 customers', 5_000_000, 100_000)
export const oneCustomer = underMemory('1,000,000 orders of one customer', 1_000_000, 1)
