// What the measures share: jobs on one broker, their workers as processes, and ways to watch both from outside.
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { loadavg, tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { type Started, startTidemark } from '../../dev/workers.js'
import { Admin, type Cluster, type OutputTopic, partitionsOf, readPartition } from '../../services/kafka/index.js'
import { CHECKPOINT_KEY } from '../../services/stream/task/checkpoint-record.js'

export const PARTITIONS = 4
const TICKS_PER_SECOND = 100

/** Of the whole process, with all its threads. */
export function cpuSeconds({ pid }: Started): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ')
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND
}

export function anonMegabytes({ pid }: Started): number {
  return Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024
}

/** Samples a process's memory until `wait` is over. */
export async function peakAnonMegabytes<T>(started: Started, wait: Promise<T>): Promise<{ peak: number; result: T }> {
  let peak = 0
  const timer = setInterval(() => {
    // One that has just ended has no entry, or no figure in it.
    if (existsSync(`/proc/${started.pid}`)) peak = Math.max(peak, anonMegabytes(started) || 0)
  }, 50)
  const result = await wait.finally(() => clearInterval(timer))
  return { peak, result }
}

export function reportPeak(what: string, peak: number): void {
  report(`${what}, peak RssAnon under --memory 512m`, `${Math.round(peak)} MB`, '768 MB', peak < 768)
}

/** Prints a figure beside its target. A miss makes the exit status 1. */
export function report(what: string, figure: string, target = '', met = true, more = ''): void {
  const verdict = target === '' ? '' : `${met ? 'meets' : 'MISSES'} ${target}`
  const load = `load average ${loadavg()[0].toFixed(1)}`
  console.log(
    `${what.padEnd(50)} ${figure.padEnd(14)} ${verdict.padEnd(24)} ${[more, load].filter(Boolean).join(', ')}`,
  )
  if (!met) process.exitCode = 1
}

export class Job<Name extends string> {
  readonly admin: Admin
  readonly stateDir = mkdtempSync(join(tmpdir(), 'tidemark-bench-'))
  readonly appId = `bench-${Date.now()}-${Math.floor(Math.random() * 1000)}`
  readonly topics = {} as Record<Name, OutputTopic>
  private readonly flags: string[] = []
  private readonly workers = new Set<Started>()

  constructor(
    readonly cluster: Cluster,
    private readonly topology: string,
    readonly partitions = PARTITIONS,
  ) {
    this.admin = new Admin(cluster)
  }

  async bind(flag: '--in' | '--out', name: Name, given?: OutputTopic): Promise<void> {
    const topic = given?.name ?? `${this.appId}-own-${name}`
    await this.admin.createTopics([{ name: topic, partitions: this.partitions }])
    this.topics[name] = await this.admin.outputTopic(topic)
    this.flags.push(flag, `${name}=${topic}`)
  }

  start(...more: string[]): Started {
    const where = [
      '--brokers',
      this.cluster.config.brokers.join(),
      '--app-id',
      this.appId,
      '--state-dir',
      this.stateDir,
    ]
    const worker = startTidemark(['run', this.topology, ...where, ...this.flags, '--port', '0', ...more])
    this.workers.add(worker)
    void worker.exited.then((status) => {
      this.workers.delete(worker)
      if (status !== 0 && status !== 'SIGKILL') throw new Error(`A worker ended with ${status}:\n${worker.stderr}`)
    })
    return worker
  }

  /** The ends of the partitions of its changelog or shuffle topic. */
  async ends(kind: 'changelog' | 'shuffle'): Promise<number[]> {
    const [topic] = await this.admin.describeTopics([`${this.appId}-${kind}`])
    if (topic?.partitions === Math.min(this.partitions, 64))
      return this.admin.listOffsets(partitionsOf(topic), 'highWatermark')
    await sleep(100)
    return this.ends(kind)
  }

  /** Resolves once every task has a commit that began after this call, and that can be read. */
  async committed(): Promise<void> {
    const since = Date.now()
    const waits = (await this.ends('changelog')).map(async (offset, partition) => {
      const from = { topic: `${this.appId}-changelog`, partition, offset, endOffset: Infinity }
      for await (const { records } of readPartition(this.cluster, from)) {
        while (records.next()) if (records.timestamp > since && String(records.key()) === CHECKPOINT_KEY) return
      }
    })
    await Promise.all(waits)
  }

  /** Resolves, a little later, to when it wrote the last of what its input called for. */
  async caughtUp(source: Name): Promise<number> {
    const { name } = this.topics[source]
    const ends = await this.admin.listOffsets(partitionsOf(this.topics[source]), 'highWatermark')
    for (let last = { text: '', at: 0 }; ; await sleep(200)) {
      const text = String(await this.ends('changelog'))
      if (text !== last.text) last = { text, at: Date.now() }
      if (Date.now() - last.at < 5000) continue
      const offsets = (await this.admin.fetchGroupOffsets(this.appId)).filter(({ topic }) => topic === name)
      if (offsets.filter(({ partition, offset }) => offset === ends[partition]).length === ends.length) return last.at
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.workers].map((worker) => worker.kill()))
    rmSync(this.stateDir, { recursive: true, force: true })
  }
}
