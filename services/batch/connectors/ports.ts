/** What a replay needs of its inputs and outputs. `bindings.ts` provides it for files, databases and topics. */
import type { ByteWriter } from '../../engine/bytes/writer.js'
import type { Address } from '../../engine/operators/sink-addressing.js'
import type { SinkStep, SourceStep } from '../../engine/plan/steps.js'
import type { Stamp } from '../../engine/records/order.js'
import type { Row } from '../../engine/records/schema.js'
import type { Origin } from '../../engine/task/ports.js'
import type { MessageTarget } from '../../engine/task/source-input.js'
import type { ValueType } from '../../engine/types/value-type.js'
import type { Outputs } from '../../formats/files/output.js'
import type { InputFile, LineKind } from '../../formats/files/read/contract.js'

interface Driver {
  /** The module that exports it as `driver`, for other threads. If any driver has none, the calling thread does all. */
  readonly url?: string
}

/** A bad record, as the rejects file holds it. */
export interface Rejected {
  readonly file: string
  readonly line: number | null
  readonly column: string | null
  /** The whole message, with its place. */
  readonly error: string
  readonly raw: string
}

/** Where a driver puts the records of a split. */
export interface Intake {
  readonly source: SourceStep
  /** The only fields that will be looked at, if that is known. */
  readonly wanted: readonly string[] | undefined
  /** A BadValueError from either means that the record is bad. */
  readonly partition: MessageTarget
  /** Keeps a bad record. Undefined if a bad record must fail the run. */
  readonly reject: ((record: Rejected) => void) | undefined
  /** Counts lines that gave no row. */
  passedOver?(kind: LineKind, lines: number): void
  /** Counts records that were not decoded, since all are outside the slice. */
  outside?(records: number): void
  /** To be awaited after every few hundred kilobytes, with the share of the port's `bytes` that they were. */
  progress(bytes: number): Promise<void>
}

export interface SourceDriver<Split = unknown> extends Driver {
  read(split: Split, intake: Intake): Promise<void>
  /** The number of the split's file. */
  fileOf?(split: Split): number
}

export interface SourcePort<Split = unknown> {
  readonly driver: SourceDriver<Split>
  /** What progress will add up to, or null if that is not known. */
  readonly bytes: number | null
  /** With no schema: the type of every row, if the input states it beforehand. */
  readonly type?: ValueType
  /** About how large its records are together, uncompressed, or null. */
  readonly weight: number | null
  /** In the order of their numbers. A topic has none, and a query an empty list. */
  readonly files?: readonly InputFile[]
  /** How many files it does not open, as their partitions are outside the slice. */
  readonly unopened?: number
  /** Its splits must be read one after another, on one thread. */
  readonly isSequential?: boolean
  /** Plain data, in input order, each of about `bytes` where the input can be cut. */
  splits(bytes: number): Promise<readonly Split[]>
}

/** Appends a row's bytes. If the row does not fit, it appends nothing and throws a BadValueError. */
export interface EncodeRow {
  (row: Row, out: ByteWriter, stamp: Stamp, address?: Address): void
  /** The same for the deletion of a table source's row, where the output can say that. */
  readonly removal?: (out: ByteWriter, stamp: Stamp) => void
  /** How many cells have been guarded against spreadsheets since this was last asked. */
  readonly takeGuarded?: () => number
}

export interface SinkDriver<Setup = unknown> extends Driver {
  /** Called once on each thread. What it gives is asked for each origin that reaches the sink. */
  encoders(setup: Setup, sink: SinkStep): Promise<(origin: Origin) => EncodeRow>
}

export interface SinkPort<Setup = unknown> {
  readonly driver: SinkDriver<Setup>
  /** Plain data. */
  readonly setup: Setup
}

export interface Ports {
  /** As the plan's sources and sinks. */
  readonly sources: readonly SourcePort[]
  readonly sinks: readonly SinkPort[]
  readonly keepsRejects: boolean
  /** A writer for each sink, then one for the rejects if they are kept. They are called on the calling thread. */
  open(): Promise<Outputs>
}
