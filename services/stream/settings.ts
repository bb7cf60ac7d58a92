import type { Mode } from '../engine/plan/plan.js'
import type { MessageSettings } from '../formats/messages/settings.js'
import type { KafkaConfig } from '../kafka/config.js'

/** The topic of a sink whose function names one for each row. No real topic has this name. */
export const ROUTED = '(routed)'

/** Which job is meant, and how to reach it. Plain data. It holds secrets: never log it. */
export interface JobSettings {
  readonly kafka: KafkaConfig
  readonly messages: MessageSettings
  readonly appId: string
  readonly mode: Mode
  /** The topics of each source, as `kafka/topic-selection.ts` spells them, and of each sink, by name. */
  readonly inputs: Readonly<Record<string, string>>
  readonly outputs: Readonly<Record<string, string>>
}

/** What a worker may do to the job that it finds. */
export interface UpgradeSettings extends JobSettings {
  /** The steps, and sources as `source:NAME`, whose state is dropped if it cannot be kept. */
  readonly dropState?: readonly string[]
  /** The table steps whose functions have been edited, and give the rows that they gave. */
  readonly keepState?: readonly string[]
  /** For `tidemark rebuild`: the steps whose state is computed anew, beside those that are new or incompatible. */
  readonly rebuilds?: readonly string[]
  /** The sinks that may go to another topic. */
  readonly moveSink?: readonly string[]
  /** Lets an earlier plan replace one whose workers are still running. */
  readonly rollback?: boolean
  /** The event time that a new job starts from. */
  readonly from?: number
}

/** A number is a Kafka timestamp. */
export type JobStart = 'earliest' | 'latest' | number

export interface LiveSettings extends UpgradeSettings {
  /** Of a new job. The default is the partition count of the widest source. */
  readonly tasks: number | undefined
  /** The snapshot that a new job begins from. */
  readonly fromState?: string
  /** By source: where such a job begins to read it. */
  readonly start?: Readonly<Record<string, JobStart>>
  readonly threads: number
  readonly stateDir: string
  /** In bytes, for the whole process. */
  readonly memory: number
  /** How many other workers keep a copy of each task's state. */
  readonly standbys: number
  /** So many bad records in a row in one partition stop the job. With 0 none do. */
  readonly maxBadInARow: number
}

export const MOST_TASKS = 1024
export const DEFAULT_STATE_DIR = '.tidemark'
export const DEFAULT_MAX_BAD_IN_A_ROW = 100

const MEGABYTE = 2 ** 20
const within = (least: number, value: number, most: number): number =>
  Math.floor(Math.max(least, Math.min(value, most)))

/** How a thread's share of the memory is spent. The rest is for commits in flight and garbage. */
export interface Budget {
  readonly cacheBytes: number
  /** State and output since the last checkpoint, of all the thread's tasks together. Passing it forces a checkpoint. */
  readonly pendingBytes: number
  /** Fetched, and not yet read. */
  readonly prefetchBytes: number
  /** Buffers that wait to be used again. */
  readonly spareBytes: number
  readonly restoresAtOnce: number
  readonly heapMegabytes: number
  readonly youngMegabytes: number
}

export function budgetOf({ memory, threads }: LiveSettings): Budget {
  const share = memory / threads
  return {
    cacheBytes: share / 5,
    pendingBytes: within(2 * MEGABYTE, share / 10, 28 * MEGABYTE),
    prefetchBytes: within(4 * MEGABYTE, share / 12, 16 * MEGABYTE),
    spareBytes: Math.min(share / 8, 128 * MEGABYTE),
    restoresAtOnce: within(1, share / (160 * MEGABYTE), 4),
    heapMegabytes: within(128, share / MEGABYTE, Infinity),
    youngMegabytes: within(16, share / MEGABYTE / 12, 96),
  }
}
