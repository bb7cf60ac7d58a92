/** What the calling thread and the others tell each other, as plain data. */

import type { FieldPresence } from '../../engine/plan/field-tracker.js'
import type { TimeRange } from '../../engine/plan/missed-input.js'
import type { StepReport } from '../../engine/reports/job.js'
import type { SourceBounds } from '../../engine/task/ports.js'
import type { MergedTime } from '../../engine/types/merged-times.js'
import type { ValueType } from '../../engine/types/value-type.js'
import type { LineKind } from '../../formats/files/read/contract.js'
import type { EncodedRows } from '../../formats/files/write/row-groups.js'
import type { SavedState, SnapshotDescription } from '../../snapshot/snapshot.js'
import type { Extent } from '../../store/spill.js'
import type { ResultBlock, ResultRange } from '../result-ranges.js'
import type { Sizes } from '../sizing.js'

export type WorkItem =
  | { readonly kind: 'read'; readonly source: number; readonly splits: readonly unknown[]; readonly state?: SavedState }
  /** Sent to every thread, for its tally of the splits that it read. */
  | { readonly kind: 'endReading' }
  | {
      readonly kind: 'bucket'
      readonly stage: string
      readonly blocks: readonly Extent[]
      readonly greatest: number
      /** The bucket's share of a snapshot. */
      readonly state?: SavedState
      /** If the input only pauses: each source's watermark, by its id. */
      readonly stops?: ReadonlyMap<string, number>
    }
  | { readonly kind: 'merge'; readonly range: ResultRange }

export interface SourceTally {
  readonly read: number
  readonly rejected: number
  readonly earliest: number
  readonly greatest: number
  readonly outside: number
  readonly passedOver: PassedOver
  /** The numbers of its files that had a row. */
  readonly filled: readonly number[]
}

export type PassedOver = Partial<Record<LineKind, number>>

export interface Tally {
  /** All that the thread has seen so far. */
  readonly fields: readonly FieldPresence[]
  readonly mergedTimes: readonly MergedTime[]
  /** By sink. */
  readonly guarded: readonly number[]
  readonly steps: readonly StepReport[]
  readonly counters: Readonly<Record<string, number>>
  readonly sources: readonly SourceTally[]
}

/** What an item made, each list in the order in which it was made. Outputs are numbered as `Ports.open` gives them. */
export interface WorkResult {
  readonly shuffled: [stage: string, bucket: number, block: Extent][]
  /** Blocks of encoded rows that are still to be merged. */
  readonly sorted: [output: number, block: ResultBlock][]
  /** Encoded rows in input order. */
  readonly rows: [output: number, bytes: Extent, ends: Int32Array][]
  /** Of a merge. */
  merged?: EncodedRows
  tally?: Tally
  /** For a snapshot. */
  state?: SavedState
  /** The message of the first record that it rejected. */
  firstRejected?: [source: string, error: string]
}

export const nothingMade = (): WorkResult => ({ shuffled: [], sorted: [], rows: [] })

export interface ExecutorSettings {
  readonly sizes: Sizes
  readonly arena: SharedArrayBuffer
  readonly keepsRejects: boolean
  readonly range?: TimeRange
  readonly slice?: TimeRange
  readonly carry?: CarrySettings
  /** By source: the type that its input states. */
  readonly inputTypes: readonly (ValueType | undefined)[]
}

export type OnRead = (bytes: number, records: number) => void

/** Numbered executors, each of which does one item at a time. Only merges may be given to one that is busy. */
export interface WorkExecutors {
  readonly count: number
  run(executor: number, item: WorkItem): Promise<WorkResult>
  /** Their extents cannot be read after this. */
  close(): Promise<void>
}

/** Plain data. */
export interface CarrySettings {
  /** As the plan takes the snapshot over, or blank. */
  readonly description: SnapshotDescription
  /** By source. */
  readonly bounds: readonly SourceBounds[]
  /** The round that its input belongs to. */
  readonly round: number
  readonly isSaved: boolean
}
