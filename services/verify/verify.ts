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

import { RECORD_BYTES } from '../batch/connectors/kafka-source.js'
import type { Ports } from '../batch/connectors/ports.js'
import { runReplay } from '../batch/replay.js'
import type { Carry } from '../batch/state/carried-state.js'
import { beginningOf } from '../batch/state/snapshots.js'
import { Control } from '../batch/threads/control.js'
import { TidemarkError } from '../engine/diagnostics/errors.js'
import { without } from '../engine/plan/plan.js'
import { takenOver } from '../snapshot/compatibility.js'
import { SnapshotFolder } from '../snapshot/snapshot-files.js'
import { createArena, Spill } from '../store/spill.js'
import { refuseOtherPlan } from '../stream/job/deployed-job.js'
import { type Checkpoints, readCheckpoints } from '../stream/job/read-checkpoints.js'
import type { Audit } from './audit.js'
import { AuditedInputs } from './inputs.js'
import { CommittedProgress } from './job-progress.js'
import { scopeOf } from './scope.js'
import { SinkAudit, type SinkVerdict } from './sink-audit.js'

export async function verify(audit: Audit): Promise<SinkVerdict[]> {
  const { cluster, appId, record, plan, program, memory, signal } = audit
  await refuseOtherPlan(audit, plan, audit.messages)
  const carry = await originOf(audit)
  const look = async (): Promise<Checkpoints> =>
    (await readCheckpoints(cluster, appId, record, 'highWatermark', signal)).checkpoints
  const spill = new Spill(createArena(memory / 8))
  const control = new Control()
  signal.addEventListener('abort', () => control.stop())
  try {
    const sinks = plan.sinks.map((sink) => new SinkAudit(audit, sink, spill))
    const before = await look()
    for (const sink of sinks) await sink.readActual()
    const progress = await CommittedProgress.of(audit, before, await look(), await look())
    const inputs = await AuditedInputs.of(audit, progress, spill)
    if (carry === undefined) inputs.loseHistory()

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
    // An audit must not call other systems. What follows a call is left unchecked.
    await runReplay(
      program,
      without(plan, ({ kind }) => kind === 'call'),
      ports,
      { memory, control, range, carry, horizons: progress.horizons },
    )

    const verdicts: SinkVerdict[] = []
    for (const sink of sinks) verdicts.push(await sink.compare(scopeOf(audit, sink.step, progress, inputs)))
    return verdicts
  } finally {
    spill.close()
  }
}

/**
 * The snapshot that the job began from, as its present plan takes it over. If that is no longer to be had, its records count as lost
 * to retention.
 */
async function originOf({ record, plan, fromState }: Audit): Promise<Carry | undefined> {
  if (record.origin === undefined) return undefined
  const folder = await SnapshotFolder.at(fromState ?? record.origin.location)
  const manifest = await (fromState === undefined ? folder.findManifest().catch(() => undefined) : folder.manifest())
  if (manifest?.id !== record.origin.id) {
    if (fromState === undefined) return undefined
    throw new TidemarkError(
      `The job began from snapshot ${record.origin.id}, and the one in ${fromState} is ${manifest?.id}.`,
    )
  }
  const description = takenOver(plan, manifest)
  const bounds = plan.sources.map(({ name }) => ({ cut: record.sources[name].cut }))
  return { description, bounds, round: description.round + 1, from: beginningOf(folder, manifest, description) }
}
