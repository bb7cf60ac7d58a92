/**
 * What a topology says about its files, as plain data. Nothing here loads a reader or a writer. `input.ts` and
 * `output.ts` do what is common to all formats, and each format's folder fulfils `read/contract.ts` and
 * `write/contract.ts`.
 */

import type { Format } from '../../engine/records/schema.js'
import { checkFormatOptions, TIME_OPTIONS } from '../options.js'
import type { DecimalMark } from '../text/parse-number.js'
import type { TimeOptions } from '../text/parse-time.js'

/** What to do with an output folder or table that already holds data. */
export type IfExists = 'append' | 'replace'

/**
 * Options that hold whichever format the bound file turns out to have.
 *
 * @example
 * const options: FileOptions = { encoding: 'windows-1252', zone: 'Europe/Berlin' }
 */
export interface FileOptions extends TimeOptions {
  /** Of a text input, as `TextDecoder` names it. The default is UTF-8, which is also what is written. */
  readonly encoding?: string
  /** The longest row that is read. The default is 16 MiB. */
  readonly maxRowBytes?: number
  /** Makes the output a folder, with a file for each value of this field. */
  readonly splitBy?: string
  readonly ifExists?: IfExists
  /** Of an input: false if a folder such as `day=2024-03-01` is to give no field. */
  readonly partitions?: boolean
  /** Of an input: false if its folders do not go by event time, so that a slice must open them all. */
  readonly skipPartitions?: boolean
}

type OptionsOfAnyFile = Pick<FileOptions, (typeof ANY_FILE_OPTIONS)[number]>

/**
 * The options of `csv()` and `tsv()`.
 *
 * @example
 * const german: CsvOptions = { separator: ';', decimal: ',', dateOrder: 'day-first' }
 */
export interface CsvOptions extends FileOptions {
  /** One character. By default it is found from the header, among comma, semicolon, tab and `|`; output has commas. */
  readonly separator?: string
  /** False if there is no header. Columns are then in the order of `columns`, or else of the schema. */
  readonly header?: boolean
  /** Columns that must be there. Rows have them under these names, however the header spells them. */
  readonly columns?: readonly string[]
  /** With no schema, the columns that are read as numbers. An empty cell is then null. */
  readonly numbers?: readonly string[]
  /** Texts that mean null, such as `NA`. The first is what a null is written as. */
  readonly nulls?: readonly string[]
  /** The decimal mark. It settles `1,234` and `1.234`. */
  readonly decimal?: DecimalMark
  /** Lines to pass over at the top of each file. */
  readonly skipLines?: number
  /** Lines to pass over at the end of each file, such as a count of its rows. Empty ones do not count. */
  readonly skipLastLines?: number
  /** Of an input: lines that start with this, such as `#`, are passed over. */
  readonly comment?: string
  /** Of an input: what cells are quoted with, or false if a quote is text wherever it stands. The default is `"`. */
  readonly quote?: '"' | "'" | false
  /**
   * Of an input: what comes before a quote inside quotes. The default is another quote; Spark writes a backslash. With
   * `quote: false`, a backslash is read as PostgreSQL's COPY writes it.
   */
  readonly escape?: '"' | '\\'
  /** Reads a row such as `Total,,120` as data. Without it, that is a bad row. */
  readonly keepTotals?: boolean
  /** Whether a line that equals the header is the header again, or a row: `csv({ repeatsHeader: true })` for joined files of text. */
  readonly repeatsHeader?: boolean
  /** False keeps the spaces around text that is not in quotes. */
  readonly trim?: boolean
  /** False writes and reads text such as `=A1` as it is, without the apostrophe that keeps a spreadsheet from running it. */
  readonly guardFormulas?: boolean
}

/**
 * The options of `xml()`.
 *
 * @example
 * const points: XmlOptions = { record: 'trkpt', fields: { latitude: '@lat', longitude: '@lon' } }
 */
export interface XmlOptions extends FileOptions {
  /** A record's element: a name at any depth, or a path such as `/gpx/trk/trkseg/trkpt`. By default, the schema's name. */
  readonly record?: string
  /** Where fields are, if not under their own names: `{ collegeId: 'college/id', latitude: '@lat' }`. */
  readonly fields?: Readonly<Record<string, string>>
  /** The namespaces of the prefixes in paths. A name with no prefix matches in any namespace. */
  readonly namespaces?: Readonly<Record<string, string>>
  /** The element around all records in an output. The default is `records`. */
  readonly root?: string
  /** The decimal mark. It settles `1,234` and `1.234`. */
  readonly decimal?: DecimalMark
}

/**
 * The options of `avroFile()`.
 *
 * @example
 * const options: AvroFileOptions = { codec: 'zstandard' }
 */
export interface AvroFileOptions extends OptionsOfAnyFile, Pick<FileOptions, 'truncateTimes' | 'epochUnit'> {
  /** Of an output. The default is `deflate`. An input states its own. */
  readonly codec?: 'null' | 'deflate' | 'snappy' | 'zstandard'
}

/**
 * The options of `parquet()`.
 *
 * @example
 * const options: ParquetOptions = { codec: 'zstd', ifExists: 'replace' }
 */
export interface ParquetOptions extends OptionsOfAnyFile, TimeOptions {
  /** Of an output. The default is `snappy`. An input states its own. */
  readonly codec?: 'snappy' | 'zstd' | 'gzip' | 'brotli' | 'lz4' | 'none'
}

/**
 * The options of `excel()`.
 *
 * @example
 * const options: ExcelOptions = { sheet: 'Orders', headerRow: 3 }
 */
export interface ExcelOptions extends OptionsOfAnyFile, TimeOptions, Pick<CsvOptions, 'decimal' | 'keepTotals'> {
  /** An input with several sheets needs it. An output's is `Sheet1` by default. */
  readonly sheet?: string
  /** Of an input: the header's row, from 1. By default it is looked for. */
  readonly headerRow?: number
  /** Of an input: texts and errors that mean null, such as `#N/A`. */
  readonly nulls?: readonly string[]
}

interface Kind<Name extends string> extends Format {
  readonly medium: 'file'
  readonly kind: Name
}

/** `likelySeparator` is what the file's name suggests. */
export type CsvFormat = Kind<'csv'> & CsvOptions & { readonly likelySeparator?: string }
export type JsonFileFormat = Kind<'jsonLines' | 'jsonArray'> & FileOptions
export type XmlFormat = Kind<'xml'> & XmlOptions
export type AvroFileFormat = Kind<'avroFile'> & AvroFileOptions & FileOptions
export type ParquetFormat = Kind<'parquet'> & ParquetOptions & FileOptions
export type ExcelFormat = Kind<'excel'> & ExcelOptions & FileOptions
export type FileFormat = CsvFormat | JsonFileFormat | XmlFormat | AvroFileFormat | ParquetFormat | ExcelFormat

const ANY_FILE_OPTIONS = ['splitBy', 'ifExists', 'partitions', 'skipPartitions'] as const
const FILE_OPTIONS = [...TIME_OPTIONS, 'encoding', 'maxRowBytes', ...ANY_FILE_OPTIONS] as const
// biome-ignore format: a list of names
const CSV_OPTIONS = [
  'header', 'columns', 'numbers', 'nulls', 'decimal', 'skipLines', 'skipLastLines', 'comment', 'quote', 'escape',
  'keepTotals', 'repeatsHeader', 'trim', 'guardFormulas', ...FILE_OPTIONS,
] as const

/**
 * CSV files. A name that ends in `.csv` needs it only for its options.
 *
 * @example
 * t.source('orders', Order, { format: csv({ nulls: ['NA'], dateOrder: 'day-first' }) })
 */
export function csv(options: CsvOptions = {}): CsvFormat {
  checkFormatOptions('csv', options, ['separator', ...CSV_OPTIONS])
  return { ...options, medium: 'file', kind: 'csv' }
}

/**
 * Files of tab-separated values. A name that ends in `.tsv` needs it only for its options.
 *
 * @example
 * t.source('orders', Order, { format: tsv({ header: false }) })
 */
export function tsv(options: Omit<CsvOptions, 'separator'> = {}): CsvFormat {
  checkFormatOptions('tsv', options, CSV_OPTIONS)
  return csv({ ...options, separator: '\t' })
}

/**
 * Files with one JSON object on each line. A name that ends in `.jsonl` needs it only for its options.
 *
 * @example
 * orders.to('archive', { format: jsonLines({ splitBy: 'status' }) })
 */
export function jsonLines(options: FileOptions = {}): JsonFileFormat {
  checkFormatOptions('jsonLines', options, FILE_OPTIONS)
  return { ...options, medium: 'file', kind: 'jsonLines' }
}

/**
 * Files that hold one JSON array of objects.
 *
 * @example
 * orders.to('report', { format: jsonArray() })
 */
export function jsonArray(options: FileOptions = {}): JsonFileFormat {
  checkFormatOptions('jsonArray', options, FILE_OPTIONS)
  return { ...options, medium: 'file', kind: 'jsonArray' }
}

/**
 * XML files, in which each element of one name is a record.
 *
 * @example
 * t.source('points', { format: xml({ record: 'trkpt', fields: { latitude: '@lat' } }) })
 */
export function xml(options: XmlOptions = {}): XmlFormat {
  checkFormatOptions('xml', options, ['record', 'fields', 'namespaces', 'root', 'decimal', ...FILE_OPTIONS])
  return { ...options, medium: 'file', kind: 'xml' }
}

/**
 * Avro container files. A name that ends in `.avro` needs it only for its options.
 *
 * @example
 * orders.to('archive', Order, { format: avroFile({ codec: 'snappy' }) })
 */
export function avroFile(options: AvroFileOptions = {}): AvroFileFormat {
  checkFormatOptions('avroFile', options, ['codec', 'truncateTimes', 'epochUnit', ...ANY_FILE_OPTIONS])
  return { ...options, medium: 'file', kind: 'avroFile' }
}

/**
 * Parquet files. A name that ends in `.parquet` needs it only for its options.
 *
 * @example
 * t.source('trades').to('copy', { format: parquet({ codec: 'zstd' }) })
 */
export function parquet(options: ParquetOptions = {}): ParquetFormat {
  checkFormatOptions('parquet', options, ['codec', ...TIME_OPTIONS, ...ANY_FILE_OPTIONS])
  return { ...options, medium: 'file', kind: 'parquet' }
}

/**
 * A sheet of an Excel workbook. A name that ends in `.xlsx` needs it only for its options.
 *
 * @example
 * t.source('orders', { format: excel({ sheet: 'Orders' }) })
 */
export function excel(options: ExcelOptions = {}): ExcelFormat {
  const own = ['sheet', 'headerRow', 'nulls', 'decimal', 'keepTotals'] as const
  checkFormatOptions('excel', options, [...own, ...TIME_OPTIONS, ...ANY_FILE_OPTIONS])
  return { ...options, medium: 'file', kind: 'excel' }
}
