// An aggregate over far more keys than its memory holds. The measures share its state, which the first of them builds.
import { rmSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { Random } from '../../dev/random.js'
import type { Started } from '../../dev/workers.js'
import { type Cluster, IdempotentProducer, Outbox, readPartition } from '../../services/kafka/index.js'
import { cpuSeconds, Job, PARTITIONS, peakAnonMegabytes, report, reportPeak } from './rig.js'
import { measureRestart } from './small.js'

const KEYS = Number(process.env.KEYS ?? 10_000_000)
const FLAGS = ['--memory', '512m']
const BATCH = 20_000
const count = (value: number) => Math.round(value).toLocaleString('en-US')

export class LargeJob {
  private readonly job: Job<'events' | 'totals'>
  private readonly producer: IdempotentProducer
  private readonly random = new Random(1)
  /** How many records each key has been sent. */
  private readonly sent = new Uint16Array(KEYS)
  private worker?: Started
  private built?: Promise<void>

  constructor(private readonly cluster: Cluster) {
    this.job = new Job(cluster, fileURLToPath(new URL('totals.ts', import.meta.url)))
    this.producer = new IdempotentProducer(cluster)
  }

  /** Every key once, and then half as many records for keys at random, which the cache no longer has. */
  keys(): Promise<void> {
    this.built ??= (async () => {
      await this.job.bind('--in', 'events')
      await this.job.bind('--out', 'totals')
      await this.send(KEYS, (index) => index)
      const first = await this.work(`${count(KEYS)} new keys`, KEYS)
      await this.worker?.kill('SIGTERM')
      await this.send(KEYS / 2)
      const peak = Math.max(first, await this.work('updates beyond the cache', KEYS / 2))
      reportPeak('live', peak)
    })()
    return this.built
  }

  async restart(): Promise<void> {
    await this.keys()
    let feeding = true
    const feed = (async () => {
      while (feeding) await Promise.all([this.send(500), sleep(100)])
    })()
    await sleep(7000)
    this.worker = await measureRestart(`restart on its disk, ${count(KEYS)} keys`, this.job, this.worker!, ...FLAGS)
    feeding = false
    await feed
    await this.job.caughtUp('events')
  }

  /** From the start of the process to a commit of every task. */
  async restore(): Promise<void> {
    await this.keys()
    await this.worker?.kill('SIGTERM')
    rmSync(this.job.stateDir, { recursive: true })
    await this.send(1000)
    const startedAt = Date.now()
    const { worker, peak } = await this.watch(() => this.job.committed())
    const seconds = (Date.now() - startedAt) / 1000
    const more = `${seconds.toFixed(1)} s, CPU ${cpuSeconds(worker).toFixed(1)} s, peak RssAnon ${Math.round(peak)} MB`
    const rate = KEYS / seconds
    report(`restore of ${count(KEYS)} entries to an empty disk`, `${count(rate)}/s`, '500,000/s', rate >= 500_000, more)
    await this.send(10_000)
    await this.job.caughtUp('events')
  }

  /** Compares each key's last result with what it was sent. */
  async close(): Promise<void> {
    this.producer.close()
    await this.job.close()
    if (this.built === undefined) return
    const results = new Uint16Array(KEYS)
    for (let partition = 0; partition < PARTITIONS; partition++) {
      const from = { topic: this.job.topics.totals.name, partition, offset: 0 }
      for await (const { records } of readPartition(this.cluster, from)) {
        while (records.next()) {
          const { key, n, sum } = JSON.parse(records.bytes.toString('latin1', records.valueStart, records.valueEnd))
          const index = Number(key.slice('key-'.length))
          results[index] = sum === n * (index % 100) ? n : 0
        }
      }
    }
    const wrong = this.sent.reduce((sum, n, index) => sum + Number(results[index] !== n), 0)
    report('keys with a wrong total', count(wrong), '0', wrong === 0)
  }

  private async send(records: number, keyOf = (_: number) => this.random.int(0, KEYS - 1)): Promise<void> {
    const outbox = new Outbox()
    for (let index = 0; index < records; index++) {
      const key = keyOf(index)
      this.sent[key]++
      outbox
        .partition(this.job.topics.events, index % PARTITIONS)
        .add({ value: `{"key":"key-${key}","value":${key % 100}}` })
      if (outbox.recordCount === BATCH || index === records - 1) await this.producer.send(outbox)
    }
  }

  private async work(what: string, records: number): Promise<number> {
    const startedAt = Date.now()
    const { worker, peak, result: endedAt } = await this.watch(() => this.job.caughtUp('events'))
    const seconds = (endedAt - startedAt) / 1000
    const more = `${seconds.toFixed(1)} s, CPU ${cpuSeconds(worker).toFixed(1)} s, peak RssAnon ${Math.round(peak)} MB`
    report(what, `${count(records / seconds)}/s`, '150,000/s', records / seconds >= 150_000, more)
    return peak
  }

  /** Starts a worker, and samples its memory until `wait` is over. */
  private async watch<T>(wait: () => Promise<T>) {
    const worker = this.job.start(...FLAGS)
    this.worker = worker
    return { worker, ...(await peakAnonMegabytes(worker, wait())) }
  }
}
