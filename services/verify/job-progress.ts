/** How far a job had come while its sinks were read, from its checkpoints. */
import type { Plan, Stage } from '../engine/plan/plan.js'
import type { SourceStep } from '../engine/plan/steps.js'
import type { ExchangeSnapshot } from '../engine/task/exchange.js'
import { SOURCES } from '../engine/task/rounds.js'
import { OffsetOutOfRangeError, readPartition } from '../kafka/index.js'
import { internalTopic } from '../stream/job/internal-topics.js'
import type { Checkpoints } from '../stream/job/read-checkpoints.js'
import { missedBefore } from '../stream/job/upgrade-checkpoint.js'
import type { SourcePosition } from '../stream/task/checkpoint-record.js'
import { parseKey } from '../stream/task/shuffle.js'
import type { Audit } from './audit.js'

/** Of a stage's results, the sink must have those before `due`, and cannot have those from `limit` on. */
export interface Bounds {
  readonly due: number
  readonly limit: number
}

const snapshotsOf = (checkpoints: Checkpoints, { id }: Stage): (ExchangeSnapshot | undefined)[] =>
  checkpoints.map((checkpoint) => checkpoint?.snapshot.stages.get(id))

const watermarkOf = (snapshot: ExchangeSnapshot | undefined): number =>
  snapshot ? Math.min(...snapshot.received.flat()) : -Infinity

export class CommittedProgress {
  private constructor(
    private readonly plan: Plan,
    private readonly isLive: boolean,
    readonly before: Checkpoints,
    private readonly after: Checkpoints,
    readonly last: Checkpoints,
    /** It read nothing meanwhile, and has worked through all that it had read. */
    readonly isAtRest: boolean,
  ) {}

  static async of(
    audit: Audit,
    before: Checkpoints,
    after: Checkpoints,
    last: Checkpoints,
  ): Promise<CommittedProgress> {
    const { plan, record } = audit
    const readBy = (checkpoints: Checkpoints): string =>
      JSON.stringify(checkpoints.map((each) => [each?.positions.map(({ count }) => count), each?.retryOffset]))
    const waitsForTable = plan.stages
      .filter(({ kind }) => kind === 'lookup')
      .some((stage) => snapshotsOf(before, stage).some((each) => !each || Math.min(...each.received[1]) < Infinity))
    const isStill =
      readBy(before) === readBy(last) &&
      !waitsForTable &&
      !isInMidRound(plan, before) &&
      !before.some((each) => each?.hasWork)
    const isAtRest = isStill && !(await hasRowsInShuffle(audit, before))
    return new CommittedProgress(plan, record.mode === 'live', before, after, last, isAtRest)
  }

  positionsOf(source: string, checkpoints = this.last): SourcePosition[] {
    return checkpoints.flatMap((checkpoint) => checkpoint?.positions.filter((each) => each.source === source) ?? [])
  }

  /** The greatest time that any task had read from these sources before it had the given generation. */
  missedBefore(since: number, sources: readonly SourceStep[]): number {
    return Math.max(...this.last.map((checkpoint) => missedBefore(checkpoint, since, sources)))
  }

  boundsOf(stage: Stage): Bounds {
    const due = Math.min(...snapshotsOf(this.before, stage).map((each) => each?.emitted ?? -Infinity))
    if (stage.kind !== 'lookup') return { due, limit: Math.max(...snapshotsOf(this.after, stage).map(watermarkOf)) }
    if (!this.isLive) return { due, limit: Infinity }
    // It passes rows on as they come, late ones too, so its watermark tells nothing.
    const inputs = this.plan.stages.filter(({ id }) => stage.origins[0].includes(id)).map((each) => this.boundsOf(each))
    return {
      due: this.isAtRest ? Math.min(...inputs.map((input) => input.due)) : -Infinity,
      limit: inputs.length < stage.origins[0].length ? Infinity : Math.max(...inputs.map((input) => input.limit)),
    }
  }

  /** By stage. A live job's time can be ahead of all its records. */
  get horizons(): Map<string, number> {
    const limits = this.plan.stages.map((stage) => [stage.id, this.boundsOf(stage).limit] as const)
    return new Map(limits.filter(([, limit]) => Number.isFinite(limit)))
  }
}

function isInMidRound({ stages }: Plan, checkpoints: Checkpoints): boolean {
  const finished = (origin: string): number[] =>
    checkpoints.map((each, task) => each?.snapshot.rounds?.get(origin)?.[task] ?? 0)
  const last = Math.max(...finished(SOURCES))
  const isListing = checkpoints.some((each) =>
    [...(each?.snapshot.stages.values() ?? [])].some(({ listing }) => listing),
  )
  return (
    isListing ||
    checkpoints.some((each) => each?.snapshot.hasOpenRound) ||
    stages.some(({ id, inRounds }) => inRounds && Math.min(...finished(id)) < last)
  )
}

async function hasRowsInShuffle(
  { cluster, appId, record, plan, signal }: Audit,
  checkpoints: Checkpoints,
): Promise<boolean> {
  const topic = internalTopic(appId, 'shuffle', record.topicSet)
  try {
    for (const [partition, checkpoint] of plan.stages.length > 0 ? checkpoints.entries() : []) {
      const from = { topic, partition, offset: checkpoint?.shuffle.offset ?? 0 }
      for await (const { records } of readPartition(cluster, from, signal)) {
        while (records.next()) if (parseKey(records, topic).stage !== '') return true
      }
    }
    return false
  } catch (error) {
    // The task has gone on, and trimmed it.
    if (error instanceof OffsetOutOfRangeError) return true
    throw error
  }
}
