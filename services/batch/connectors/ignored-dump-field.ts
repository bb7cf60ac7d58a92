/**
 * A dump's deletions are in its message field. A reader that was not told of that field would bring the deleted rows back, and with
 * a schema it would never even see the field. So the files' first rows are looked at beforehand.
 */
import { TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import type { Row } from '../../engine/records/schema.js'
import { asRecord } from '../../engine/types/value-type.js'
import { fieldReader } from '../../engine/values/codegen.js'
import { readSplit } from '../../formats/files/input.js'
import { readerOf } from '../../formats/files/load-format.js'
import type { FileSplit, InputFile } from '../../formats/files/read/contract.js'

/** No message field is without this member, and other data is unlikely to have it. */
const MARK = 'keyBytes'
/** Past so many files, only the first of each format is looked into. */
const MOST_FILES = 100
const ENOUGH = Symbol('enough')

const wholeOf = (file: InputFile): FileSplit => ({ kind: 'file', file, start: 0, end: null })

/** A cell holds the field as JSON. */
function asMessageField(value: unknown): Row | undefined {
  const isJson = typeof value === 'string' && value.startsWith('{"key":') && value.includes(`"${MARK}":`)
  const field = isJson ? JSON.parse(value) : value
  return typeof field === 'object' && field !== null && MARK in field ? field : undefined
}

/** Among the first so many records. What is wrong with the file is for the real reading to report. */
async function findRow(file: InputFile, matches: (row: Row) => boolean, most = Infinity): Promise<Row | undefined> {
  let [left, found] = [most, undefined as Row | undefined]
  const take = (row?: Row): void => {
    if (row !== undefined && matches(row)) found = row
    if (found !== undefined || --left === 0) throw ENOUGH
  }
  try {
    await readSplit(wholeOf(file), { row: take, bad: () => take() })
  } catch (error) {
    if (error !== ENOUGH && !(error instanceof TidemarkError || error instanceof SyntaxError)) throw error
  }
  return found
}

async function messageFieldOf(file: InputFile): Promise<string | undefined> {
  const nameIn = (row: Row): string | undefined => Object.keys(row).find((name) => asMessageField(row[name]))
  // Its footer tells, where its first row would cost a whole row group.
  if (file.format.kind === 'parquet') {
    const type = await (await readerOf(file.format)).typeOf?.(wholeOf(file)).catch(() => undefined)
    return type && [...asRecord(type).fields].find(([, held]) => asRecord(held).fields.has(MARK))?.[0]
  }
  const first = await findRow(file, (row) => nameIn(row) !== undefined, 1)
  return first && nameIn(first)
}

/** `key` is a table's, whose fields may be only in the messages' keys. `known` is the message field that will be read. */
export async function refuseIgnoredDumpField(
  files: readonly InputFile[],
  { key = [], known }: { readonly key?: readonly string[]; readonly known?: string },
  remedy: (field: string) => string,
): Promise<void> {
  const readers = key.map(fieldReader)
  const byFormat = new Map<string, string | undefined>()
  for (const [at, file] of files.filter(({ size }) => size).entries()) {
    if (at < MOST_FILES || !byFormat.has(file.format.kind)) byFormat.set(file.format.kind, await messageFieldOf(file))
    const name = byFormat.get(file.format.kind)
    if (name === undefined || name === known) continue
    const isDeleted = (row: Row): boolean => Boolean(asMessageField(row[name])?.tombstone)
    const lacksKey = (row: Row): boolean =>
      readers.some((read) => (read(row) ?? '') === '') && Boolean(asMessageField(row[name])?.key)
    const row = await findRow(file, (each) => isDeleted(each) || lacksKey(each))
    if (row === undefined) continue
    const what = isDeleted(row) ? 'marks the rows that were deleted' : "has the rows' keys"
    throw new UsageError(`${file.path} is a dump whose field "${name}" ${what}. ${remedy(name)}`)
  }
}
