/** What a verdict is drawn from. */
import type { JobStatus, PlanOutline, TaskCondition, WorkerReport } from '../../engine/reports/job.js'

/** Records a second. */
export interface Throughput {
  readonly read: number
  readonly lagGrowth: number
  readonly late: number
  readonly bad: number
}

export interface HealthFacts {
  readonly now: number
  readonly workers: readonly WorkerReport[]
  /** Null when Kafka did not answer. */
  readonly job: JobStatus | null
  readonly plan: PlanOutline
  /** These two are the whole job's. */
  readonly partitions: JobStatus['partitions']
  readonly tasks: readonly (TaskCondition & { readonly task: number })[]
  /** By the id of another worker: since when it has committed nothing, though records wait for it. */
  readonly stillSince: ReadonlyMap<string, number>
  /** Null until there are two samples to compare. */
  readonly pace: Throughput | null
}

export const nameOfPartition = ({ topic, partition }: HealthFacts['partitions'][number]): string =>
  `${topic} partition ${partition}`
