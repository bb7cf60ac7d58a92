/** What a replay and `dump` see of an output, and what each format provides. */
import type { ByteWriter } from '../../../engine/bytes/writer.js'
import type { AvroRecord, Format, Row } from '../../../engine/records/schema.js'
import type { ValueType } from '../../../engine/types/value-type.js'
import type { SqlTableFormat } from '../../sql/formats.js'
import type { JsonSeen } from '../../sql/json-scalars.js'
import type { FileFormat, IfExists } from '../formats.js'

export interface OutputRequest {
  /** A file; `-`; a folder; or a path with fields, as in `out/dt={day}/{symbol}.csv`. None for a table. */
  readonly binding?: string
  /** What the sink declares. A message format is ignored. */
  readonly format?: Format
  /** One of FORMAT_NAMES, from the command line. It wins over the extension. */
  readonly formatName?: string
  readonly schema?: AvroRecord
  /** With no schema, the fields that hold epoch milliseconds, such as `windowStart`. They are written as ISO 8601. */
  readonly times?: readonly string[]
  /** From the command line. It wins over the format's. */
  readonly ifExists?: IfExists
}

/** Stands among a folder's fields for the topic that a sink's function names. */
export const TOPIC_FIELD = '$topic'

/** The files of an output folder are named by a pattern: texts, with a field's value between each two. It may hold folders. */
export interface FolderPlan {
  readonly fields: readonly string[]
  /** One more than the fields. */
  readonly texts: readonly string[]
  /** The last text ends in it. A copy's number comes before it. */
  readonly extension: string
}

/** Plain data, for the threads that encode and the one that writes. */
export interface FileOutputPlan extends Pick<OutputRequest, 'schema' | 'times' | 'ifExists'> {
  readonly kind: 'file'
  /** Of the file, or of the folder. */
  readonly path: string
  readonly folder?: FolderPlan
  /** With no schema: empty text in the rows is known not to stand for null, as an untyped empty cell may. */
  readonly tellsEmptyFromNull?: boolean
  /** With no schema, for a format with typed columns: what the plan knows of the rows. */
  readonly rowType?: ValueType
  /** The types that fields of the same names had before a function made them unknown. */
  readonly likelyType?: ValueType
  readonly format: FileFormat
}

export interface TableOutputPlan extends Pick<OutputRequest, 'schema' | 'times' | 'ifExists'> {
  readonly kind: 'table'
  readonly format: SqlTableFormat
  readonly jsonSeen?: JsonSeen
}

export type OutputPlan = FileOutputPlan | TableOutputPlan

/**
 * Appends a row's bytes, which depend on no other row. If the row does not fit, it appends nothing and throws a
 * BadValueError with the field's name.
 */
export interface Encode {
  /** `topic` is what a sink's function named for the row. */
  (row: Row, out: ByteWriter, topic?: string): void
  /** How many cells have been guarded against spreadsheets since this was last asked. */
  readonly takeGuarded?: () => number
}

export interface OutputWriter {
  /**
   * Takes `rows` whole encoded rows, one after another in `bytes[start, end)`, up to a few megabytes at a time. It keeps
   * no reference to them.
   */
  write(bytes: Uint8Array, start: number, end: number, rows?: number): void
}

/** An output in the making. */
export interface PendingOutput extends OutputWriter {
  /** Does all that can fail, short of making the output visible. */
  finish(): Promise<void>
  publish(): Promise<void>
  /** Removes every trace of it. It does not throw. */
  discard(): Promise<void>
}

/** Turns one file's encoded rows into its bytes. */
export interface FileFraming {
  /** The bytes for the next `count` rows, at least one, with the header if they are the first. */
  block(rows: Buffer, count: number): readonly Uint8Array[]
  /** The rest of the file: all of it, if there were no rows. */
  end(): readonly Uint8Array[]
}

/** Makes the framing of each of an output's files. They are written one after another. */
export interface FileFramings {
  (): FileFraming
  /** If it is there, it must be shown all of the output's encoded rows before any is framed. */
  readonly survey?: (rows: Buffer, start: number, end: number) => void
  /** Throws if one file cannot hold so many rows. */
  readonly checkCount?: (rows: number) => void
}

/** Both throw UsageError for a plan that the format cannot write. */
export interface FormatWriter {
  encoder(plan: FileOutputPlan): Encode
  framings(plan: FileOutputPlan): Promise<FileFramings>
}
