/**
 * One live run of one engine, from a backlog in Kafka to its last committed result.
 *
 * Committed input offsets do not tell when that is: Flink commits them before its results, and Tidemark's later steps may
 * still be at work. So the results' last stable offsets are noted all along. Once the output is right, the run is taken to have
 * ended at the first note that lies past every result.
 */
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { type OutputTopic, partitionsOf } from '../services/kafka/index.js'
import { filesOf } from './input-files.js'
import { peerCommand } from './jvm.js'
import { checkFor, WrongOutputError } from './oracle.js'
import { Measured, type Usage } from './process.js'
import type { Kafka, Rig, Wiring } from './rig.js'
import { createTopic, inputTopic, saveResults, sum } from './topics.js'
import { inputCount, type Peer, type Workload } from './workload.js'

export type LiveEngine = 'tidemark' | 'stock-consumer' | Peer

export type LiveFigures = Usage & {
  /** Input records a second, over the steady part. */
  readonly rate: number
  /** From the first commit past a tenth of the input to the last result, or the whole run if that gives a higher rate. */
  readonly steadySeconds: number
  readonly firstCommitSeconds: number
}

interface Note extends Usage {
  /** Input records that the group has committed. */
  readonly read: number
  /** The last stable offset of each partition of the results. */
  readonly written: readonly number[]
}

const POLL_MS = 50
/** How long no offset must have moved before the output is checked, if the engine has exited, is idle or is still busy. */
const QUIET_SECONDS = { exited: 0.3, idle: 1.5, busy: 8 }
const IDLE_CORES = 0.25
/** How long more results are waited for, if the output is not right yet. */
const STRAGGLER_SECONDS = { exited: 5, idle: 15, busy: 60 }
const STALL_SECONDS = 300

class Progress {
  readonly notes: Note[] = []
  private readonly polling: Promise<void>
  private isStopped = false
  private failure: unknown
  /** The last note at which an offset moved. */
  private moved = { at: performance.now(), cpuSeconds: 0 }

  constructor(
    { admin }: Kafka,
    private readonly engine: Measured,
    { appId, sources }: Wiring,
    sink: OutputTopic,
    private readonly total: number,
  ) {
    const topics = Object.values(sources)
    const committed = async (): Promise<number> => {
      const offsets = await admin.fetchGroupOffsets(appId)
      return sum(offsets.filter(({ topic }) => topics.includes(topic)).map(({ offset }) => Math.max(0, offset)))
    }
    const poll = async (): Promise<void> => {
      for (let read = 0; !this.isStopped; await sleep(POLL_MS)) {
        if (read < total) read = await committed()
        const written = await admin.listOffsets(partitionsOf(sink), 'lastStable')
        if (read === this.last?.read && String(written) === String(this.last.written)) continue
        const usage = engine.usage()
        this.moved = { at: performance.now(), cpuSeconds: usage.cpuSeconds }
        this.notes.push({ ...usage, seconds: (this.moved.at - engine.startedAt) / 1000, read, written })
      }
    }
    this.polling = poll().catch((error) => {
      this.failure = error
    })
  }

  get last(): Note | undefined {
    return this.notes.at(-1)
  }

  private get quietSeconds(): number {
    return (performance.now() - this.moved.at) / 1000
  }

  get hasReadAll(): boolean {
    return (this.last?.read ?? 0) >= this.total
  }

  isQuietFor(limits: typeof QUIET_SECONDS): boolean {
    const { quietSeconds, engine } = this
    if (engine.status === 0) return quietSeconds > limits.exited
    const isIdle = engine.usage().cpuSeconds - this.moved.cpuSeconds < IDLE_CORES * quietSeconds
    return this.hasReadAll && quietSeconds > (isIdle ? limits.idle : limits.busy)
  }

  async until(holds: () => boolean): Promise<void> {
    do {
      await sleep(4 * POLL_MS)
      if (this.failure) throw this.failure
      if (this.engine.status !== undefined && this.engine.status !== 0) throw this.engine.failure()
      if (this.quietSeconds > STALL_SECONDS)
        throw new Error(`Nothing was committed for ${STALL_SECONDS} s:\n${this.engine.output.slice(-4000)}`)
    } while (!holds())
  }

  figuresAt(end: Note): LiveFigures {
    const { notes, total } = this
    const { seconds, cpuSeconds, megabytes } = end
    // Where offsets run far ahead of results, little input seems to be left, and the whole run is the better measure.
    const parts = [{ read: 0, seconds: 0 }, notes.find(({ read }) => read >= total / 10)]
      .flatMap((from) => (from && from.seconds < seconds ? from : []))
      .map((from) => ({ rate: (total - from.read) / (seconds - from.seconds), steadySeconds: seconds - from.seconds }))
    const firstCommitSeconds = (notes.find(({ read }) => read > 0) ?? end).seconds
    return { ...parts.sort((a, b) => b.rate - a.rate)[0], seconds, cpuSeconds, megabytes, firstCommitSeconds }
  }

  async stop(): Promise<void> {
    this.isStopped = true
    await this.polling
  }
}

async function commandOf(rig: Rig, engine: LiveEngine, workload: Workload, wiring: Wiring): Promise<string[]> {
  const { brokers } = await rig.kafka()
  if (engine === 'tidemark') return rig.runCommand(workload, wiring)
  if (engine === 'stock-consumer')
    return [process.execPath, 'bench/stock-consumer.mjs', brokers, wiring.appId, wiring.sources.trades]
  return peerCommand(engine, workload.peers![engine]!, { ...wiring, brokers, folder: rig.folderOf(wiring.appId) })
}

export async function runLive(rig: Rig, engine: LiveEngine, workload: Workload): Promise<LiveFigures> {
  const kafka = await rig.kafka()
  const check = await checkFor(workload, await filesOf(workload))
  const sources: Record<string, string> = {}
  for (const [source, input] of Object.entries(workload.inputs))
    sources[source] = await inputTopic(kafka.cluster, input)
  const appId = rig.newName(engine)
  const sink = await createTopic(kafka.admin, `${appId}-results`)
  const wiring = { appId, sources, sink: sink.name }

  const running = new Measured(await commandOf(rig, engine, workload, wiring))
  const progress = new Progress(kafka, running, wiring, sink, inputCount(workload))
  try {
    if (engine === 'stock-consumer') {
      await progress.until(() => progress.hasReadAll)
      return progress.figuresAt(progress.last!)
    }
    for (;;) {
      await progress.until(() => progress.isQuietFor(QUIET_SECONDS))
      const checked = progress.last!
      const output = join(rig.folderOf(appId), 'output')
      const { path, lastOffsets } = await saveResults(kafka.cluster, workload, sink.name, checked.written, output)
      try {
        await check(path)
      } catch (error) {
        if (!(error instanceof WrongOutputError)) throw error
        await progress.until(() => progress.last !== checked || progress.isQuietFor(STRAGGLER_SECONDS))
        if (progress.last === checked) throw error
        continue
      }
      const isPastAll = ({ written }: Note) => written.every((offset, partition) => offset > lastOffsets[partition])
      return progress.figuresAt(progress.notes.find(isPastAll)!)
    }
  } finally {
    await progress.stop()
    await running.stop(engine === 'tidemark' ? 'SIGTERM' : 'SIGKILL')
    await rig.cleanUp(appId)
  }
}
