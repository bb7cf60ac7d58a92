/** What runs report about themselves, as plain data that crosses threads. Times are epoch milliseconds. */

/** The plan without its functions, for drawing. */
export interface PlanOutline {
  readonly topology: string
  readonly steps: readonly StepOutline[]
}

export interface StepOutline {
  /** Unique in the plan. A source is `source:NAME`, a sink `sink:NAME`, and a stateful step its own name. */
  readonly id: string
  /** `source`, `table`, `sink`, `map`, `filter`, `aggregate`, `leftJoin` and so on. */
  readonly operator: string
  /** A few words on its settings, such as `by symbol, tumbling 1m`. */
  readonly detail: string
  readonly inputs: readonly string[]
  /** A stateful step's inputs cross the shuffle. */
  readonly stateful: boolean
  /** Its results wait for the watermark. */
  readonly waitsForTime: boolean
  /** The fields that a stateful step's state is kept by. */
  readonly keyFields: readonly string[]
}

/** Counts since the task started on this worker. */
export interface StepReport {
  readonly id: string
  readonly recordsIn: number
  readonly recordsOut: number
  /** Its results that the steps after it could not take, and that `onError` kept. */
  readonly deadLetters: number
  /** The time spent in it, or for a `call` the time in which one was open. A quick function's is estimated from samples. */
  readonly busySeconds: number
  /** Of a stateful step; null until it has one. */
  readonly watermark: number | null
}

export interface PartitionReport {
  readonly source: string
  readonly topic: string
  readonly partition: number
  /** read = admitted + late + bad + null + otherType */
  readonly read: number
  readonly admitted: number
  readonly late: number
  readonly bad: number
  readonly null: number
  /** Passed over under `otherTypes: 'skip'`. */
  readonly otherType: number
  readonly position: number
  /** Offsets between the position and the partition's committed end. */
  readonly lag: number
  /** Null until it has one, and for a source with no time. */
  readonly watermark: number | null
  readonly quiet: boolean
  /** Paused because it is far ahead of the others. */
  readonly paused: boolean
  /** It has the least watermark of the whole job. */
  readonly holdsTimeBack: boolean
}

export interface CheckpointReport {
  readonly count: number
  readonly failures: number
  readonly bytes: number
  readonly lastAt: number | null
  /** How many took at most each of CHECKPOINT_SECONDS, not cumulative, and last how many took longer. */
  readonly durations: readonly number[]
  readonly seconds: number
}

export const CHECKPOINT_SECONDS: readonly number[] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10]

export interface CollectionReport {
  readonly step: string
  readonly name: string
  /** As stored, with versions that are not yet merged away. */
  readonly bytes: number
}

/**
 * Which keys a scan of a step's state gives. Bounds are values of the key fields, or of the first few of them.
 *
 * @example
 * const query: StateQuery = { prefix: ['ann'], limit: 50 }
 */
export interface StateQuery {
  /** The keys that begin with these values. If every field has one, the last may be the beginning of a text. */
  readonly prefix?: readonly unknown[]
  readonly from?: readonly unknown[]
  /** It is not in the range. */
  readonly until?: readonly unknown[]
  /** The `next` of the page before. */
  readonly after?: string | null
  /** 100 unless given, and at most 1,000. */
  readonly limit?: number
}

/**
 * One page of a scan of a step's state.
 *
 * @example
 * const page: StatePage = await job.scan('totals')
 * if (page.next !== null) await job.scan('totals', { after: page.next })
 */
export interface StatePage {
  /** In the order of the keys. */
  readonly rows: readonly {
    readonly key: Readonly<Record<string, unknown>>
    readonly task: number
    readonly entries: readonly unknown[]
  }[]
  /** Null on the last page. */
  readonly next: string | null
}

export interface StateReport {
  readonly collections: readonly CollectionReport[]
  readonly diskBytes: number
  readonly cacheBytes: number
  readonly cacheHits: number
  readonly cacheMisses: number
}

export interface SlowStep {
  readonly id: string
  /** Of the last few seconds, from 0 to 1. */
  readonly share: number
  readonly secondsEach: number
}

/** What may be slowing a task down. */
export interface TaskCondition {
  /** An operator has paused its worker. */
  readonly paused: boolean
  /** A quota of Kafka's has held its thread back in the last few seconds. */
  readonly throttled: boolean
  /** The open transaction that it waits for, and what to do if that hangs. */
  readonly blocked: string | null
  /** The step that takes the most of its time, if any takes much. */
  readonly slowStep: SlowStep | null
}

/** Of one partition, since the job began. */
export type RecordTotals = Pick<PartitionReport, 'read' | 'late' | 'bad' | 'null' | 'otherType'>

export interface TaskReport extends TaskCondition {
  readonly task: number
  readonly phase: 'restoring' | 'running' | 'recovering' | 'finished'
  /** Changelog offsets read, and to read in all, in the latest restore. */
  readonly restore: { readonly done: number; readonly total: number }
  readonly partitions: readonly PartitionReport[]
  readonly steps: readonly StepReport[]
  /** The user's own counters, by name. */
  readonly counters: Readonly<Record<string, number>>
  /** Fields that the plan names, and that no row on the task's thread has had. */
  readonly missingFields?: readonly { readonly step: string; readonly field: string }[]
  readonly checkpoints: CheckpointReport
  readonly state: StateReport
}

export interface WorkerReport {
  readonly thread: number
  readonly memberId: string | null
  /** It has joined the group, and each of its tasks is restored. */
  readonly ready: boolean
  readonly paused: boolean
  /** False while requests to Kafka are failing and being retried. */
  readonly connected: boolean
  /** When its work last advanced: a turn of the event loop, or a record through a slow function. */
  readonly advancedAt: number
  readonly rebalances: number
  readonly eventLoopDelaySeconds: number
  readonly tasks: readonly TaskReport[]
}

/** The whole job as Kafka knows it, whichever worker is asked. */
export interface JobStatus {
  readonly appId: string
  readonly taskCount: number
  readonly workers: readonly {
    readonly id: string
    readonly host: string
    /** The host, with the process id where two workers share one. */
    readonly name: string
    readonly tasks: readonly number[]
  }[]
  /** As their owners last told the group. `written` counts rows since the job began. */
  readonly tasks: readonly (TaskCondition & { readonly task: number; readonly written: number })[]
  readonly partitions: readonly (Pick<
    PartitionReport,
    'source' | 'topic' | 'partition' | 'position' | 'lag' | 'watermark' | 'quiet' | 'holdsTimeBack'
  > & {
    readonly task: number
    /** Its source has a time. */
    readonly timed: boolean
    /** It is a reference table's, and has not been read to the end that it had at the start. */
    readonly loading: boolean
    readonly totals: RecordTotals
  })[]
}

/** A late or bad record, read back from the topic that keeps it. */
export interface SideOutputRecord {
  readonly kind: 'late' | 'bad'
  readonly source: string
  readonly topic: string
  readonly partition: number
  readonly offset: number
  readonly keptAt: number
  readonly reason: string
  readonly key: string | null
  /** JSON where it can be decoded, and otherwise its text or hexadecimal bytes. A key or value that is cut short ends with "…". */
  readonly value: string
  /** The size that the value had. */
  readonly valueBytes: number
}

/** A running live job, as one process sees it. */
export interface JobControl {
  readonly appId: string
  readonly plan: PlanOutline
  /**
   * Gives the latest report of each of this process's threads. It is at most half a second old while the thread is
   * responsive.
   *
   * @example
   * const ready = job.workers().every((thread) => thread.ready)
   */
  workers(): readonly WorkerReport[]
  /**
   * Gives the whole job's workers, tasks and partitions, as Kafka knows them.
   *
   * @example
   * const lag = (await job.status()).partitions.reduce((sum, partition) => sum + partition.lag, 0)
   */
  status(): Promise<JobStatus>
  /**
   * Stops reading in this process, which keeps its tasks.
   *
   * @example
   * job.pause()
   */
  pause(): void
  /**
   * Reads on after `pause`.
   *
   * @example
   * job.resume()
   */
  resume(): void
  /**
   * Gives late or bad records, newest first, after passing over `skip`.
   *
   * @example
   * for (const { offset, reason } of await job.recent('bad', 10)) console.log(offset, reason)
   */
  recent(kind: SideOutputRecord['kind'], limit: number, skip?: number): Promise<SideOutputRecord[]>
  /**
   * Gives the committed state of a key, which has one value for each key field. It rejects with a UsageError for an
   * unknown step.
   *
   * @example
   * const { entries } = await job.state('totals', ['ann', 'tea'])
   */
  state(step: string, key: readonly unknown[]): Promise<{ readonly task: number; readonly entries: readonly unknown[] }>
  /**
   * Gives a page of the committed state of many keys.
   *
   * @example
   * const { rows } = await job.scan('totals', { prefix: ['ann'] })
   */
  scan(step: string, query?: StateQuery): Promise<StatePage>
}

/**
 * What a replay read and wrote.
 *
 * @example
 * const report: ReplayReport = await replay('revenue', { in: { orders: 'orders.csv' }, out: { revenue: 'revenue.csv' } })
 * console.log(report.sinks[0].written)
 */
export interface ReplayReport {
  readonly topology: string
  readonly seconds: number
  readonly sources: readonly {
    readonly name: string
    readonly read: number
    readonly rejected: number
    /** Records that `from` and `until` left no use for. They are not among those read. */
    readonly outside: number
    /** Files that were not opened, as their partitions are outside the slice. */
    readonly unopened?: number
    /** Lines that gave no row, by what they were: `header`, `title`, `empty`, `repeated header`, `comment`, `trailer`. */
    readonly passedOver: Readonly<Record<string, number | undefined>>
    /** Null when there is no time, or no row. */
    readonly earliest: number | null
    readonly latest: number | null
  }[]
  /** `guarded` counts the cells that got an apostrophe, so that no spreadsheet runs them. */
  readonly sinks: readonly { readonly name: string; readonly written: number; readonly guarded: number }[]
  /** Fields of a source's or sink's schema that took their default in all rows, or in all those of some file. */
  readonly defaulted: readonly { readonly step: string; readonly field: string }[]
  readonly steps: readonly Omit<StepReport, 'busySeconds'>[]
  /** The one that it saved. Its cut is null if no record with a time has been read. */
  readonly snapshot?: { readonly location: string; readonly cut: number | null; readonly bytes: number }
  readonly counters: Readonly<Record<string, number>>
}
