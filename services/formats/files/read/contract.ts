/** What a replay and `load` see of an input, and what each format provides. All but the receiver is plain data. */

import type { FieldTracker } from '../../../engine/plan/field-tracker.js'
import type { AvroRecord, Format, Row } from '../../../engine/records/schema.js'
import type { ValueType } from '../../../engine/types/value-type.js'
import type { SqlQueryFormat } from '../../sql/formats.js'
import type { JsonSeen } from '../../sql/json-scalars.js'
import type { FileFormat } from '../formats.js'

export interface InputRequest {
  /** A file, a folder, a pattern, or `-`; or several, read in the order given. None for a query. */
  readonly binding?: string | readonly string[]
  /** What the source declares. A message format is ignored. */
  readonly format?: Format
  /** One of FORMAT_NAMES, from the command line. It wins over the extension. */
  readonly formatName?: string
  readonly schema?: AvroRecord
  /** With no schema, fields that the topology reads. A CSV header must have them, in any spelling. */
  readonly expected?: readonly string[]
  /** The size of the splits to aim for. With none, each file is one split. */
  readonly splitBytes?: number
  /** For a query, if the run writes a table. */
  readonly jsonSeen?: JsonSeen
  /** Only rows of these event times are wanted. Others may still be read. */
  readonly slice?: TimeSlice
}

/** `[from, until)`, in epoch milliseconds. */
export interface Period {
  readonly from: number
  readonly until: number
}

export interface TimeSlice extends Period {
  /** The event time's, unless a function gives it. */
  readonly field?: string
}

export interface InputFile {
  readonly path: string
  /** On disk. Null for a pipe, which can be read only once. */
  readonly size: number | null
  /** An object's ETag. */
  readonly version?: string
  readonly modifiedAt?: number
  readonly format: FileFormat
  /** Set if partitions were left unopened for their names. A row outside it shows that the names cannot be trusted. */
  readonly period?: Period
  /** Its rows' positions are this plus a count of `unit`. */
  readonly base: number
  readonly unit: 'byte' | 'line' | 'record' | 'row'
}

/** Where a format may cut a file. */
export interface SplitPoint {
  readonly start: number
  /** Whatever the format needs in order to start there, such as the header's columns. */
  readonly context?: unknown
}

/** What a folder such as `day=2024-03-01` gives. */
export interface FolderField {
  readonly name: string
  readonly text: string | null
  /** With no schema, by its values in all of the input's folders. */
  readonly type: ValueType
}

export interface FileSplit extends SplitPoint, Pick<InputRequest, 'slice'> {
  readonly kind: 'file'
  readonly file: InputFile
  /** Null for the end of the file. */
  readonly end: number | null
  /** What the file itself must hold. Its folders' fields are optional in it, and `wholeSchema` has them as they were. */
  readonly schema?: AvroRecord
  readonly expected?: readonly string[]
  readonly folderFields?: readonly FolderField[]
  readonly wholeSchema?: AvroRecord
  /** The plan's `type`. */
  readonly rowType?: ValueType
}

export interface SqlSplit extends Pick<InputRequest, 'schema' | 'expected' | 'jsonSeen'> {
  readonly kind: 'query'
  /** For messages. */
  readonly name: string
  readonly format: SqlQueryFormat
}

export type Split = FileSplit | SqlSplit

export interface InputPlan {
  readonly files: readonly InputFile[]
  /** In input order. */
  readonly splits: readonly Split[]
  /** With no schema: the type of every row, if the files or the database state it beforehand. */
  readonly type?: ValueType
  /** Set where there is no schema, and a file that states no type has rows. It is the type of those that do state one. */
  readonly partialType?: ValueType
  /** What the calls of `progress` will add up to, or null if that is not known. */
  readonly bytes: number | null
  /** The paths of the files in partitions outside the slice. */
  readonly unopened?: readonly string[]
}

export interface BadRow {
  /** The whole of it: `trades.csv, line 7, column price: "abc" is not a number`. */
  readonly message: string
  readonly file: string
  /** Null where the format has no lines. */
  readonly line: number | null
  readonly column: string | null
  /** What is wrong, without the place and the row's content. */
  readonly reason: string
  /** The row as it stands in the file. */
  readonly raw: string
  readonly position: number
}

/** Why lines gave no row. */
export type LineKind =
  'header' | 'title' | 'empty' | 'repeated header' | 'comment' | 'trailer' | 'of other types' | 'tombstone'

/** Whatever one of these throws ends the reading, and comes out of `readSplit` unchanged. */
export interface Receiver {
  /** Positions grow in input order, and are the same however the input is split. */
  row(row: Row, position: number): void
  bad(problem: BadRow): void
  passedOver?(kind: LineKind, lines: number): void
  /** Counts rows that were not decoded, since all are outside the slice. */
  outside?(rows: number): void
  /** With no schema: the type of the rows that follow, as far as the file states it. */
  typed?(type: ValueType): void
  /** A text format hands over a function that, during a call of `row`, gives that row as it stands in the file. */
  takeRaw?(rawOf: (position: number) => string): void
  /** After each chunk, with the bytes on disk read since the last call. Reading waits for it. */
  progress?(bytes: number): void | Promise<void>
}

export interface ReadOptions {
  /** The only fields that will be looked at. Others may be left out of rows, but are still checked. */
  readonly wanted?: readonly string[]
  /** They are told which of the schema's fields the input has. */
  readonly fieldTracker?: FieldTracker
}

export interface FormatReader {
  /** What positions count. `seekable` says that the file's bytes on disk are its UTF-8 text. */
  unit(seekable: boolean): InputFile['unit']
  /** It can cut a file without reading all of it, so an object in a bucket too. */
  readonly readsRanges?: boolean
  /** Proven starts of records, about `step` bytes apart, from the first on. Otherwise only asked of a seekable file. */
  cuts?(whole: FileSplit, step: number): Promise<SplitPoint[]>
  read(split: FileSplit, receiver: Receiver, options: ReadOptions): Promise<void>
  /** The type that the file states for its rows. Only asked of a file that can be read again. */
  typeOf?(whole: FileSplit): Promise<ValueType | undefined>
  /** What the file states of the event times in it. */
  timesOf?(whole: FileSplit): Promise<Period | undefined>
  /** The line of a position that counts records, found by reading the file again. */
  lineOf?(whole: FileSplit, position: number): Promise<number | undefined>
}
