/** One live run of one engine, from a backlog in Kafka to its last committed result. */
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { partitionsOf } from '../services/kafka/index.js'
import { type BenchJob, inputCount } from './jobs.js'
import { peerCommand } from './jvm.js'
import type { Oracle } from './oracle.js'
import { Measured, type Usage } from './process.js'
import type { Rig } from './rig.js'
import { createTopic, saveTopic } from './topics.js'

export type LiveEngine = 'tidemark' | 'flink' | 'kafka-streams' | 'stock-consumer'

export interface LiveFigures extends Usage {
  /** Input records a second, from the first commit past a tenth of the input until input and output are all committed. */
  readonly rate: number
  readonly firstCommitSeconds: number
}

const POLL_MS = 40
const PATIENCE_SECONDS = 600
const LAST_COMMIT_MS = 1500

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0)

export async function runLive(
  rig: Rig,
  engine: LiveEngine,
  job: BenchJob,
  keyed: boolean,
  oracle: Oracle,
): Promise<LiveFigures> {
  const { brokers, cluster, admin } = await rig.kafka()
  const inputs = await rig.inputs(job, keyed)
  const appId = rig.newName(engine)
  const sink = await createTopic(admin, `${appId}-results`)
  const command =
    engine === 'tidemark'
      ? await rig.runCommand(job, appId, sink.name, inputs)
      : [
          ...(engine === 'stock-consumer'
            ? [process.execPath, 'bench/stock-consumer.mjs']
            : await peerCommand(engine, rig.scratch)),
          brokers,
          appId,
          sink.name,
          ...inputs,
        ]
  const total = inputCount(job)
  const expected = engine === 'stock-consumer' ? 0 : oracle.count

  const running = new Measured(command)
  try {
    let firstCommitSeconds: number | undefined
    let steady: { readonly read: number; readonly seconds: number } | undefined
    for (; ; await sleep(POLL_MS)) {
      const { status } = running
      const offsets = await admin.fetchGroupOffsets(appId)
      const read = sum(offsets.filter(({ topic }) => inputs.includes(topic)).map(({ offset }) => Math.max(0, offset)))
      const written =
        read >= total || status === 0 ? sum(await admin.listOffsets(partitionsOf(sink), 'lastStable')) : -1
      const seconds = (performance.now() - running.startedAt) / 1000
      if (read > 0) firstCommitSeconds ??= seconds
      if (written >= expected) {
        if (steady === undefined) throw new Error(`${engine} finished before a steady rate could be seen.`)
        const figures = {
          ...running.usage(),
          seconds,
          rate: (total - steady.read) / (seconds - steady.seconds),
          firstCommitSeconds: firstCommitSeconds!,
        }
        if (expected > 0) {
          // Markers take offsets too, so the last few rows may be in one more commit.
          await sleep(LAST_COMMIT_MS)
          await running.stop()
          await saveTopic(cluster, sink.name, job.schema, join(rig.scratch, 'output.csv'))
          await oracle.check(join(rig.scratch, 'output.csv'), 'epoch', `The output of ${engine}`)
        }
        return figures
      }
      if (read >= total / 10) steady ??= { read, seconds }
      if ((status !== undefined && status !== 0) || seconds > PATIENCE_SECONDS) throw running.failure()
    }
  } finally {
    await running.stop()
    await rig.cleanUp(appId)
  }
}
