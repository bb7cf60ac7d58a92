import type { Log } from '../../engine/diagnostics/log.js'
import type { Plan } from '../../engine/plan/plan.js'
import type { ValueRules } from '../../engine/values/rules.js'
import type { Admin, Cluster, CommitStep, Fetcher } from '../../kafka/index.js'
import type { StateCache } from '../../store/cache.js'
import type { JobView } from '../group/job-view.js'
import type { PartitionStatus } from '../group/partition-status.js'
import type { PartitionDiscovery } from '../job/partition-discovery.js'
import type { PreparedJob } from '../job/prepared-job.js'
import type { LiveSettings } from '../settings.js'
import type { Codecs } from './codecs.js'
import type { ThreadMemory } from './memory-budget.js'
import type { ReadingPace } from './reading-pace.js'
import type { ShuffleTrimmer } from './shuffle-trimmer.js'
import type { SliceScheduler } from './slice-scheduler.js'
import type { ThrottledWarnings } from './throttled-warnings.js'

/** The places in a checkpoint, in order, at each of which a crash must be harmless. */
export type CheckpointStep = 'snapshot' | CommitStep | 'handedToDisk' | 'published'

/** What the tasks of one thread share. */
export interface ThreadContext {
  readonly settings: LiveSettings
  readonly job: PreparedJob
  readonly plan: Plan
  readonly values: ValueRules
  readonly codecs: Codecs
  readonly cluster: Cluster
  readonly admin: Admin
  readonly discovery: PartitionDiscovery
  readonly fetcher: Fetcher
  readonly cache: StateCache
  readonly memory: ThreadMemory
  readonly log: Log
  readonly warnings: ThrottledWarnings
  readonly slicer: SliceScheduler
  readonly pace: ReadingPace
  readonly trimmer: ShuffleTrimmer
  readonly folder: string
  /** These change as the job runs. */
  readonly view: JobView
  /** Where the sources' partitions ended a moment ago, by `partitionId`. */
  readonly ends: ReadonlyMap<string, number>
  readonly paused: boolean
  readonly taskCount: number
  /** Tells the health check that work goes on, also while the event loop does not turn. */
  advanced(): void
  publish(statuses: readonly PartitionStatus[]): void
  /** Resolves once a fresh heartbeat has shown that this worker still owns the task. */
  confirm(task: number, signal: AbortSignal): Promise<void>
  readonly onStep?: (step: CheckpointStep, task: number) => void | Promise<void>
}
