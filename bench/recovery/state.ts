// State of any size: one key that holds a gigabyte, restores of many tasks, look-ups, and tasks that move with their state.
import { randomBytes } from 'node:crypto'
import { rmSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import type { Started } from '../../dev/workers.js'
import { type Cluster, IdempotentProducer, Outbox, readPartition } from '../../services/kafka/index.js'
import { CHECKPOINT_KEY } from '../../services/stream/task/checkpoint-record.js'
import { Job, peakAnonMegabytes, report } from './rig.js'

type Held = Job<'events' | 'out'>

const MEGABYTES = Number(process.env.MEGABYTES ?? 1024)
const ID_BYTES = 500
const START = Date.now() - 86_400_000
const here = (name: string) => fileURLToPath(new URL(name, import.meta.url))
const anyId = () => randomBytes(ID_BYTES / 2).toString('hex')
const recordsIn = (megabytes: number) => Math.round((megabytes * 2 ** 20) / ID_BYTES)

async function withJob(
  cluster: Cluster,
  partitions: number,
  measure: (job: Held, send: Send) => Promise<void>,
  file = 'holders.ts',
) {
  const job: Held = new Job(cluster, here(file), partitions)
  const producer = new IdempotentProducer(cluster)
  await job.bind('--in', 'events')
  await job.bind('--out', (file === 'holders.ts' ? 'out' : 'totals') as 'out')
  let sent = 0
  const send: Send = async (count, fieldsOf) => {
    const outbox = new Outbox()
    for (let left = count; left > 0; left--, sent++) {
      const value = JSON.stringify({ ts: START + sent, ...fieldsOf(sent) })
      outbox.partition(job.topics.events, sent % partitions).add({ value })
      if (outbox.byteCount > 2 ** 22 || left === 1) await producer.send(outbox)
    }
  }
  try {
    await measure(job, send)
  } finally {
    producer.close()
    await job.close()
    await job.admin.deleteTopics([
      ...Object.values(job.topics).map(({ name }) => name),
      `${job.appId}-changelog`,
      `${job.appId}-shuffle`,
    ])
  }
}

type Send = (count: number, fieldsOf: (number: number) => object) => Promise<void>

async function eachRecord(job: Held, topic: string, from: number[], visit: (record: any, partition: number) => void) {
  for (const [partition, offset] of from.entries())
    for await (const { records } of readPartition(job.cluster, { topic, partition, offset }))
      while (records.next()) visit(records, partition)
}

async function outputOf(job: Held) {
  const output: { count: number; last?: Buffer | null } = { count: 0 }
  await eachRecord(job, job.topics.out.name, [0], (record) => {
    output.count++
    output.last = record.value()
  })
  return { count: output.count, last: JSON.parse(String(output.last ?? null)) }
}

function reportMemory(what: string, peak: number, memory: number, more = '') {
  report(
    `${what}, under --memory ${memory}m`,
    `${Math.round(peak)} MB`,
    `${1.5 * memory} MB`,
    peak <= 1.5 * memory,
    more,
  )
}

export async function oneKey(cluster: Cluster) {
  for (const way of ['countDistinct', 'map', 'join']) {
    await withJob(cluster, 1, async (job, send) => {
      const count = recordsIn(MEGABYTES)
      await send(count, () => ({ key: 'one', id: anyId() }))
      const startedAt = Date.now()
      const worker = job.start('--memory', '256m', '--param', `in=${way}`)
      const { peak, result: endedAt } = await peakAnonMegabytes(worker, job.caughtUp('events'))
      reportMemory(`${MEGABYTES} MB in one key's ${way}`, peak, 256, `${((endedAt - startedAt) / 1000).toFixed(1)} s`)

      const ends = await job.ends('changelog')
      await send(10, () => ({ key: 'one', id: anyId() }))
      await job.caughtUp('events')
      let bytes = 0
      await eachRecord(job, `${job.appId}-changelog`, ends, (record) => {
        bytes += record.keyEnd - record.keyStart + (record.value()?.length ?? 0)
      })
      report('  ten more records log', `${(bytes / 1000).toFixed(1)} kB`, '50 kB', bytes < 50_000)

      await send(2, (number) => ({ key: number % 2 === count % 2 ? 'one' : 'other', id: anyId(), side: 'left' }))
      await job.caughtUp('events')
      const { count: rows, last } = await outputOf(job)
      const held = way === 'join' ? rows + 1 : way === 'map' ? last.n : await heldBy(worker)
      report('  records that it holds', String(held), String(count + 11), held === count + 11)
    })
  }
}

const urlOf = async (worker: Started): Promise<string> =>
  worker.logs().find(({ url }) => url)?.url ?? sleep(100).then(() => urlOf(worker))
const stateAt = async (url: string, step: string, key: string): Promise<any> =>
  (await fetch(`${url}/api/state/${step}?key=${key}`)).json()
const heldBy = async (worker: Started) => (await stateAt(await urlOf(worker), 'held', 'one')).entries[0].n

export const manyMatches = (cluster: Cluster) =>
  withJob(cluster, 1, async (job, send) => {
    await send(1_000_000, () => ({ key: 'one', id: '' }))
    await send(2, (number) => ({ key: number % 2 === 0 ? 'one' : 'other', id: '', side: 'left' }))
    const { peak } = await peakAnonMegabytes(
      job.start('--memory', '256m', '--param', 'in=join'),
      job.caughtUp('events'),
    )
    const { count } = await outputOf(job)
    reportMemory('one row meets a million', peak, 256)
    report('  matches', String(count), '1000000', count === 1_000_000)
  })

export async function manyTasks(cluster: Cluster) {
  await withJob(cluster, 64, async (job, send) => {
    await send(recordsIn(450), (number) => ({ key: `k${number % 5000}`, id: anyId() }))
    const flags = ['--memory', '512m', '--param', 'in=countDistinct']
    const first = job.start(...flags)
    reportMemory('64 tasks take in 450 MB', (await peakAnonMegabytes(first, job.caughtUp('events'))).peak, 512)
    await first.kill('SIGTERM')
    rmSync(job.stateDir, { recursive: true })
    await send(640, (number) => ({ key: `k${number}`, id: '' }))
    reportMemory('64 tasks restore it', (await peakAnonMegabytes(job.start(...flags), job.committed())).peak, 512)
  })
  await withJob(cluster, 256, async (job, send) => {
    await send(recordsIn(700), (number) => ({ key: `k${number % 5000}`, id: '', padding: anyId() }))
    const worker = job.start('--memory', '256m', '--param', 'in=countDistinct')
    reportMemory('a backlog in 256 partitions', (await peakAnonMegabytes(worker, job.caughtUp('events'))).peak, 256)
  })
}

const tasksOf = (worker: Started): number[] => worker.logs().findLast(({ tasks }) => Array.isArray(tasks))?.tasks ?? []

export const lookUp = (cluster: Cluster) =>
  withJob(
    cluster,
    4,
    async (job, send) => {
      await send(1_000_000, (number) => ({ key: `key-${number}`, value: number }))
      const workers = [job.start(), job.start()]
      await job.caughtUp('events')
      const url = await urlOf(workers[0])
      const times: number[][] = [[], []]
      for (let count = 0; count < 600; count++) {
        const number = Math.floor(Math.random() * 1_000_000)
        const startedAt = performance.now()
        const { task, entries } = await stateAt(url, 'total', `key-${number}`)
        times[Number(!tasksOf(workers[0]).includes(task))].push(performance.now() - startedAt)
        if (entries[0].sum !== number) throw new Error(`Key ${number} has ${JSON.stringify(entries)}`)
      }
      for (const [at, [what, target]] of (
        [
          ['on its owner', 10],
          ['through another worker', 25],
        ] as const
      ).entries()) {
        const median = times[at].sort((a, b) => a - b)[times[at].length >> 1]
        report(`a look-up among a million keys, ${what}`, `${median.toFixed(1)} ms`, `${target} ms`, median < target)
      }
    },
    'totals.ts',
  )

export const warmMove = (cluster: Cluster) =>
  withJob(cluster, 4, async (job, send) => {
    const some = (number: number) => ({ key: `k${number % 5003}`, id: anyId() })
    await send(recordsIn(MEGABYTES), some)
    const start = () => job.start('--memory', '512m', '--param', 'in=countDistinct', '--standbys', '1')
    const first = start()
    await job.caughtUp('events')
    let feeding = true
    const feed = (async () => {
      while (feeding) await Promise.all([send(40, some), sleep(50)])
    })()
    await job.committed()
    const ends = await job.ends('changelog')
    const startedAt = Date.now()
    const second = start()
    while (tasksOf(second).length < 2) await sleep(100)
    const movedAfter = (Date.now() - startedAt) / 1000
    await sleep(4000)
    const last: number[] = []
    let longest = 0
    await eachRecord(job, `${job.appId}-changelog`, ends, (record, task) => {
      if (String(record.key()) !== CHECKPOINT_KEY) return
      longest = Math.max(longest, record.timestamp - (last[task] ?? record.timestamp))
      last[task] = record.timestamp
    })
    const moved = `the tasks moved after ${movedAfter.toFixed(1)} s`
    report(
      `longest pause as a worker joins, ${MEGABYTES} MB`,
      `${(longest / 1000).toFixed(2)} s`,
      '2 s',
      longest <= 2000,
      moved,
    )

    await first.kill()
    while (tasksOf(second).length < 4) await sleep(10)
    const noticedAt = Date.now()
    await job.committed()
    const seconds = (Date.now() - noticedAt) / 1000
    report("from the group's noticing a kill to a standby's commits", `${seconds.toFixed(2)} s`, '2 s', seconds <= 2)
    feeding = false
    await feed
  })
