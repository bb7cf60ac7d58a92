/** Which format a path has, by its extension and by what the topology states. */
import { extname } from 'node:path'
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { Format } from '../../engine/records/schema.js'
import { isS3Url, objectAt } from '../s3/url.js'
import { avroFile, csv, excel, type FileFormat, jsonArray, jsonLines, parquet, tsv, xml } from './formats.js'

const BY_EXTENSION = new Map<string, FileFormat>([
  ['csv', csv()],
  ['tsv', tsv()],
  ['jsonl', jsonLines()],
  ['ndjson', jsonLines()],
  ['json', jsonArray()],
  ['xml', xml()],
  ['avro', avroFile()],
  ['parquet', parquet()],
  ['xlsx', excel()],
])

/** Whatever format is stated, a file of such a name would not be what its name says. */
const OTHER_FORMATS =
  /\.(orc|arrow|feather|xls[mb]?|ods|pdf|sqlite3?|duckdb|pb|zip|zst|bz2|xz|lz4|snappy|7z|tar|tgz)(?:\.gz)?$/i

/** Any URL but a bucket's would be taken for the path of a local folder. */
export function refuseUrl(binding: string): void {
  const [, scheme] = /^([a-z][a-z\d+.-]+):\/\//i.exec(binding) ?? []
  if (isS3Url(binding)) objectAt(binding)
  else if (scheme !== undefined)
    throw new UsageError(
      `${scheme}:// is not read or written. Give a local path, s3://BUCKET/KEY or kafka:TOPIC, or state a sqlQuery or sqlTable.`,
    )
}

/** `report.xlsx#Orders` is the sheet Orders of that file. */
export function withoutSheet(binding: string): [path: string, sheet?: { readonly sheet: string }] {
  const [, path, sheet] = /^(.*\.xlsx)#([^/]+)$/i.exec(binding) ?? []
  return path === undefined ? [binding] : [path, { sheet }]
}

/** Its files state each column's type. They are packed already, and are read from their end. */
export function hasTypedColumns({ kind }: Pick<Format, 'kind'>): boolean {
  return kind === 'parquet' || kind === 'excel'
}

export const FORMAT_NAMES: readonly string[] = [...BY_EXTENSION.keys()]

export function isGzip(path: string): boolean {
  return extname(path).toLowerCase() === '.gz'
}

/** The path's extension, under any `.gz`, if it is a format's name. */
export function knownExtension(binding: string): string | undefined {
  const [path] = withoutSheet(binding)
  const extension = extname(isGzip(path) ? path.slice(0, -3) : path)
    .slice(1)
    .toLowerCase()
  return BY_EXTENSION.has(extension) ? extension : undefined
}

export function extensionOf(format: FileFormat): string {
  if (format.kind === 'csv' && format.separator === '\t') return 'tsv'
  return FORMAT_NAMES.find((name) => BY_EXTENSION.get(name)?.kind === format.kind) ?? format.kind
}

export function asFileFormat(format: Format | undefined): FileFormat | undefined {
  return [...BY_EXTENSION.values()].some(({ kind }) => kind === format?.kind) ? (format as FileFormat) : undefined
}

/**
 * The format named on the command line, or else by the extension, with the declared options laid under it; or else the
 * declared format. A stream with no name of its own is JSON Lines.
 */
export function fileFormatOf(path: string, declared: Format | undefined, name = knownExtension(path)): FileFormat {
  const format = namedFormat(path, declared, name)
  if (isGzip(path) && hasTypedColumns(format))
    throw new UsageError(
      `${path}: a ${extensionOf(format)} file is compressed inside, and is not read or written under .gz.`,
    )
  // Avro and Parquet name their codecs differently.
  return format.kind !== declared?.kind && 'codec' in format ? { ...format, codec: undefined } : format
}

function namedFormat(path: string, declared: Format | undefined, name: string | undefined): FileFormat {
  const own = asFileFormat(declared)
  const [, other] = OTHER_FORMATS.exec(path) ?? []
  if (other !== undefined)
    throw new UsageError(
      `${path} is named as a ${other} file, which is not read or written. The formats are ${FORMAT_NAMES.join(', ')}.`,
    )
  if (name !== undefined) {
    const named = BY_EXTENSION.get(name.toLowerCase())
    if (named)
      return {
        ...own,
        ...(name === 'csv' && own && extensionOf(own) === 'tsv' && { separator: undefined }),
        ...named,
      } as FileFormat
    throw new UsageError(`Unknown format ${JSON.stringify(name)}. The formats are ${FORMAT_NAMES.join(', ')}.`)
  }
  if (own) return own
  if (path === '-' || /^\/(?:dev|proc)\//.test(path)) return jsonLines()
  const extensions = FORMAT_NAMES.map((known) => `.${known}`).join(', ')
  throw new UsageError(
    `The name of ${path} does not tell its format. End it in one of ${extensions}, or state a format such as csv() in the topology.`,
  )
}

/** Files named `.tsv` are often saved with another separator, so for an input the name only suggests a tab. */
export function inputFormatOf(path: string, declared: Format | undefined, name?: string): FileFormat {
  const format = fileFormatOf(path, declared, name)
  const byName = format.kind === 'csv' && format.separator === '\t' && Object(declared).separator === undefined
  return byName ? { ...format, separator: undefined, likelySeparator: '\t' } : format
}
