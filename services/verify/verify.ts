/**
 * Audits a live job against a replay of its own input, and changes nothing. The job may be running, so it is looked at
 * three times:
 *
 *   1. Checkpoints `before`. What they cover must be in the sinks.
 *   2. The sinks.
 *   3. Checkpoints `after`. Nothing beyond their watermarks can have been in the sinks.
 *   4. Checkpoints `last`. A watermark in `after` may stem from another task's later commit, which only these cover.
 *
 * The replay reads up to the positions of `last`. Each of its rows is then one that the sink must have, may have, or cannot.
 */
import { Control } from '../batch/control.js'
import { RECORD_BYTES } from '../batch/kafka-source.js'
import type { Ports } from '../batch/ports.js'
import { runReplay } from '../batch/replay.js'
import { TidemarkError } from '../engine/errors.js'
import { makePlan, type Plan } from '../engine/plan/plan.js'
import type { Step } from '../engine/plan/steps.js'
import type { MessageSettings } from '../formats/messages/settings.js'
import type { Program } from '../program.js'
import { createArena, Spill } from '../store/spill.js'
import { type Checkpoints, readCheckpoints } from '../stream/job/checkpoints.js'
import { checkUpgrade } from '../stream/job/deployed.js'
import type { Deployed } from '../stream/job/letters.js'
import { isReset } from '../stream/job/record.js'
import { Inputs } from './inputs.js'
import { Progress } from './progress.js'
import { scopeOf } from './scope.js'
import { SinkAudit, type SinkVerdict } from './sink-audit.js'

export interface Audit extends Deployed {
  readonly program: Program
  readonly plan: Plan
  readonly messages: MessageSettings
  /** Results before this event time are not compared. */
  readonly from?: number
  /** In bytes. */
  readonly memory: number
}

export async function verify(audit: Audit): Promise<SinkVerdict[]> {
  const { cluster, appId, record, plan, program, memory, signal } = audit
  await refuseOtherPlan(audit)
  const look = async (): Promise<Checkpoints> =>
    (await readCheckpoints(cluster, appId, record, 'highWatermark', signal)).checkpoints
  const spill = new Spill(createArena(memory / 8))
  const control = new Control()
  signal.addEventListener('abort', () => control.stop())
  try {
    const sinks = plan.sinks.map((sink) => new SinkAudit(audit, sink, spill))
    const before = await look()
    for (const sink of sinks) await sink.readActual()
    const progress = await Progress.of(audit, before, await look(), await look())
    const inputs = await Inputs.of(audit, progress, spill)

    const ports: Ports = {
      sources: plan.sources.map((source) => ({
        driver: { read: (_, intake) => inputs.read(intake) },
        bytes: null,
        weight: progress.positionsOf(source.name).reduce((sum, { count }) => sum + count, 0) * RECORD_BYTES,
        splits: async () => [source.name],
      })),
      sinks: sinks.map((sink) => ({ driver: { encoders: () => sink.expecting(progress, inputs) }, setup: undefined })),
      // A row that the job kept as a dead letter must be left out here too.
      keepsRejects: plan.onError === 'dead-letter',
      open: async () => ({
        writers: [...sinks, 'rejects'].map(() => ({ write() {} })),
        async commit() {},
        async abort() {},
      }),
    }
    const range = record.from === undefined ? undefined : { from: record.from }
    await runReplay(program, withoutCalls(plan), ports, { memory, control, range, horizons: progress.horizons })

    const verdicts: SinkVerdict[] = []
    for (const sink of sinks) verdicts.push(await sink.compare(scopeOf(audit, sink.step, progress, inputs)))
    return verdicts
  } finally {
    spill.close()
  }
}

/** The topics are the job's, so that they need not be named again. */
async function refuseOtherPlan({ cluster, appId, record, plan, messages, signal }: Audit): Promise<void> {
  if (isReset(record)) throw new TidemarkError(`Job "${appId}" has been reset, and has not run since.`)
  const topicsOf = (parts: Readonly<Record<string, { topic: string }>>): Record<string, string> =>
    Object.fromEntries(Object.entries(parts).map(([name, { topic }]) => [name, topic]))
  const [inputs, outputs] = [topicsOf(record.sources), topicsOf(record.sinks)]
  const namesAll = (steps: readonly { name: string }[], topics: object): boolean =>
    steps.length === Object.keys(topics).length && steps.every(({ name }) => Object.hasOwn(topics, name))
  const settings = { kafka: cluster.config, messages, appId, mode: record.mode, inputs, outputs, rollback: true }
  const check =
    namesAll(plan.sources, inputs) && namesAll(plan.sinks, outputs)
      ? await checkUpgrade(cluster, plan, settings, signal)
      : undefined
  if (check?.refusals.length === 0 && check.record.generation === record.generation) return
  throw new TidemarkError(
    `This is not the topology that job "${appId}" runs, or its topics have changed. ` +
      'Give the deployed one, with its --param flags. tidemark plan --check shows what differs.',
  )
}

/** An audit must not call other systems. What follows a call is left unchecked. */
function withoutCalls(plan: Plan): Plan {
  const steps = plan.steps.map(
    (step): Step => (step.kind === 'call' ? { ...step, kind: 'filter', apply: () => false } : step),
  )
  return makePlan({ ...plan, steps })
}
