/** A live job, running or stopped, as a snapshot. Nothing here changes anything in Kafka. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { isReference, type Plan, type Stage } from '../../engine/plan/plan.js'
import type { SourceStep } from '../../engine/plan/steps.js'
import type { TaskSnapshot } from '../../engine/task/task.js'
import { valueRulesFor } from '../../formats/value-rules.js'
import { settle } from '../../snapshot/settle.js'
import { finite, type SavedPartition, type SavedSource, type Snapshot } from '../../snapshot/snapshot.js'
import { SpillFile } from '../../store/spill.js'
import type { DeployedJob } from '../job/deployed-job.js'
import type { JobRecord } from '../job/job-record.js'
import type { Checkpoints } from '../job/read-checkpoints.js'
import { partitionNumbered } from '../job/source-partitions.js'
import { optionsOfJob } from '../job/task-options.js'
import { missedBefore, upgradedCheckpoint } from '../job/upgrade-checkpoint.js'
import type { SourcePosition } from '../task/checkpoint-record.js'
import { readConsistentCut } from './consistent-cut.js'
import type { StateWorkspace } from './progress.js'

export interface Captured extends Snapshot {
  /** As the job had them, before it was brought to rest. */
  readonly checkpoints: Checkpoints
  readonly positions: readonly SourcePosition[]
  /** It had nothing left to do. */
  readonly wasAtRest: boolean
}

/** With a later `record`, what begins anew in that is left out, as at an upgrade. `plan` must then lack those stages. */
export async function capture(
  job: DeployedJob,
  plan: Plan,
  workspace: StateWorkspace,
  record = job.record,
): Promise<Captured> {
  const { appId } = job
  const file = new SpillFile()
  try {
    const tasks = await readConsistentCut(job, file, workspace)
    const checkpoints = tasks.map(({ checkpoint }) => checkpoint && upgradedCheckpoint(checkpoint, record, Date.now()))
    refuseLoading(
      appId,
      plan.sources.filter(
        (source) => isReference(source) && record.sources[source.name].since <= job.record.generation,
      ),
      checkpoints,
    )
    const wasAtRest = tasks.every(
      ({ checkpoint, mail }) => mail.length === 0 && !checkpoint?.hasWork && !checkpoint?.snapshot.hasOpenRound,
    )
    const stopped = tasks.map(({ disk, mail }, task) => ({
      ...{ disk, mail, snapshot: checkpoints[task]?.snapshot },
      missedBy: ({ id, sources }: Stage) => missedBefore(checkpoints[task], record.stages[id].since, sources),
    }))
    const options = { plan, job: appId, values: await valueRulesFor(plan), ...optionsOfJob(record) }
    const { state, round, snapshots } = await settle(stopped, {
      ...workspace,
      options,
      rest: workspace.meter.begin('settling', null),
    })

    const sources = plan.sources.map((step) => [step.name, savedSource(step, record, checkpoints, snapshots)] as const)
    const reached = sources.flatMap(([, { timed, greatest = -Infinity, live }]) =>
      timed
        ? [
            Math.floor(greatest) + 1,
            live?.cut ?? -Infinity,
            ...(live?.partitions ?? []).map(({ watermark = -Infinity }) => watermark),
          ]
        : [],
    )
    const missed = plan.stages
      .map(({ id }) => [id, Math.max(...snapshots.map(({ stages }) => stages.get(id)?.missed ?? -Infinity))] as const)
      .filter(([, time]) => Number.isFinite(time))
    const description = {
      ...{ topology: plan.name, generation: record.generation, stages: record.stages, round },
      ...{ sources: Object.fromEntries(sources), missed: Object.fromEntries(missed) },
      ...{ cut: finite(Math.max(...reached)), job: { appId, from: record.from } },
    }
    const positions = checkpoints.flatMap((checkpoint) => checkpoint?.positions ?? [])
    return { description, state, positions, wasAtRest, checkpoints: tasks.map(({ checkpoint }) => checkpoint) }
  } finally {
    file.close()
  }
}

/** Records wait for such a table, and would be joined with half of it. */
function refuseLoading(appId: string, tables: readonly SourceStep[], checkpoints: Checkpoints): void {
  const loading = tables.find(({ name }) =>
    checkpoints.some((checkpoint) => {
      const { partitions = [] } = checkpoint?.snapshot.sources.get(name) ?? {}
      return partitions.length === 0 || partitions.some(([, , watermark]) => watermark < Infinity)
    }),
  )
  if (loading)
    throw new TidemarkError(
      `Job "${appId}" has not yet read table "${loading.name}" to its end. Let it run until it has.`,
    )
}

function savedSource(
  step: SourceStep,
  record: JobRecord,
  checkpoints: Checkpoints,
  snapshots: readonly TaskSnapshot[],
): SavedSource {
  const { name } = step
  const stored = record.sources[name]
  const { since, shape, timed, timeFunction, timedSince, index, cut } = stored
  const clocks = snapshots.flatMap(({ sources }) => sources.get(name) ?? [])
  const partitions = checkpoints
    .flatMap((checkpoint) => checkpoint?.positions.filter(({ source }) => source === name) ?? [])
    .flatMap(({ partition: number, offset }): SavedPartition[] => {
      const place = partitionNumbered(stored, number)
      const [, progress, watermark, jumps = []] =
        clocks.flatMap((clock) => clock.partitions).find(([own]) => own === number) ?? []
      const shift = stored.shifts?.[number]
      return place ? [{ ...place, offset, shift, progress: finite(progress), watermark: finite(watermark), jumps }] : []
    })
    .sort((a, b) => a.number - b.number)
  const watermarks = clocks.flatMap((clock) =>
    clock.partitions.length === 0 ? -Infinity : clock.partitions.map(([, , watermark]) => watermark),
  )
  return {
    ...{ since, shape, timed, timeFunction, timedSince, index },
    greatest: finite(Math.max(...clocks.map(({ greatest }) => greatest))),
    files: stored.history && isReference(step) ? 1 : undefined,
    live: {
      partitions,
      isLoaded: (isReference(step) && Math.min(...watermarks) === Infinity) || undefined,
      watermark: finite(Math.min(...watermarks)),
      cut,
    },
  }
}
