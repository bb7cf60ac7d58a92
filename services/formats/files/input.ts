/** Reading: plan an input on one thread, read its splits on any, and turn a position back into a place. */

import { inParallel } from '../../engine/concurrency/in-parallel.js'
import { UsageError } from '../../engine/diagnostics/errors.js'
import { zoneNamed } from '../../engine/time/zone.js'
import { typeOfSchema } from '../../engine/types/schema-type.js'
import { commonType, typeAt, UNKNOWN, type ValueType } from '../../engine/types/value-type.js'
import type { SqlQueryFormat } from '../sql/formats.js'
import { inputFormatOf, withoutSheet } from './format-table.js'
import type { FileFormat } from './formats.js'
import { readerOf } from './load-format.js'
import { isSeekable, nameOfFile } from './read/chunks.js'
import type {
  FileSplit,
  InputPlan,
  InputRequest,
  ReadOptions,
  Receiver,
  Split,
  SplitPoint,
  SqlSplit,
} from './read/contract.js'
import { findFiles } from './read/find.js'
import type { FoundFile } from './read/globs.js'
import { LineCounter } from './read/lines.js'
import { overlaps, periodOf } from './read/partition-periods.js'
import { addingFolderFields, withFolderFields, withFolderTypes } from './read/partitions.js'
import { countingTimes, TimeColumns } from './read/time-columns.js'

export type { BadRow, InputPlan, InputRequest, ReadOptions, Receiver, Split } from './read/contract.js'

/** About how much smaller than their text compressed and binary files are. */
export const COMPRESSION = 4
/** Each is a request or two, if the files are in a bucket. */
const FILES_AT_ONCE = 16

export async function planInput(request: InputRequest): Promise<InputPlan> {
  const all = withFolderFields(await wholeFiles(request))
  if (all.length === 0) return planQuery(request)
  const opened = await withinSlice(all)
  const typed = request.schema ? [] : await statingTheirType(opened)
  const stated = await typeOfFiles(typed)
  const type = typed.length === opened.length ? stated : undefined
  const withBytes = (splits: readonly FileSplit[]): number => splits.filter(({ file }) => file.size !== 0).length
  const partialType = !request.schema && withBytes(opened) > withBytes(typed) ? (stated ?? UNKNOWN) : undefined
  const files = opened.map(({ file }) => file)
  const paths = new Set(files.map(({ path }) => path))
  const plan = {
    files,
    splits: type ? opened.map((split) => ({ ...split, rowType: type })) : opened,
    type,
    partialType,
    bytes: files.every(({ size }) => size !== null) ? files.reduce((sum, { size }) => sum + (size ?? 0), 0) : null,
    unopened: all.map(({ file }) => file.path).filter((path) => !paths.has(path)),
  }
  return request.splitBytes === undefined ? plan : cutInput(plan, request.splitBytes)
}

async function wholeFiles(request: InputRequest): Promise<FileSplit[]> {
  const { schema, expected, slice } = request
  const bindings = [request.binding ?? []].flat()
  const byBinding: (FoundFile & { format: FileFormat })[][] = []
  await inParallel(bindings.entries(), FILES_AT_ONCE, async ([index, binding]) => {
    const [pattern, sheet] = withoutSheet(binding)
    byBinding[index] = (await findFiles(pattern)).map((found) => ({
      ...found,
      format: checked({ ...inputFormatOf(found.path, request.format, request.formatName), ...sheet }),
    }))
  })
  const found = byBinding.flat()
  // Each file has an equal share of the exact integers, since a compressed file's length is not known beforehand.
  const share = Math.floor(Number.MAX_SAFE_INTEGER / found.length)
  const splits: FileSplit[] = []
  for (const each of found) {
    const file = { ...each, base: splits.length * share, unit: (await readerOf(each.format)).unit(isSeekable(each)) }
    splits.push({ kind: 'file', file, start: 0, end: null, schema, expected, slice })
  }
  return splits
}

/** Leaves out the partitions that are named for times outside the slice, unless a file in the others belies its name. */
async function withinSlice(all: readonly FileSplit[]): Promise<readonly FileSplit[]> {
  const { slice, schema } = all[0]
  if (!slice) return all
  // A date is a day in UTC, wherever it was noted.
  const isDate =
    schema && slice.field && typeAt(typeOfSchema(all[0].wholeSchema ?? schema), slice.field)?.kind === 'date'
  const named = all.map((split) => {
    const { partitions, skipPartitions, zone } = split.file.format
    const skips = partitions !== false && skipPartitions !== false
    const period = skips ? periodOf(split.file.path, slice.field, isDate ? undefined : zone) : undefined
    return { ...split, file: { ...split.file, period } }
  })
  let opened = named.filter(({ file }) => !file.period || overlaps(file.period, slice))
  if (opened.length === all.length) return all
  // One partition is always read, as it may show that the folders are named for something else, such as a snapshot's day.
  if (!opened.some(({ file }) => file.period)) {
    const witness =
      named.find(({ file }) => file.period && file.period.from >= slice.until) ??
      named.findLast(({ file }) => file.period)
    opened = named.filter((split) => split === witness || !split.file.period)
  }
  let isBelied = false
  await inParallel(opened, FILES_AT_ONCE, async (split) => {
    const { period, format } = split.file
    const times = period && !isBelied ? await (await readerOf(format)).timesOf?.(split) : undefined
    if (period && times && (times.from < period.from || times.until > period.until)) isBelied = true
  })
  return isBelied ? all : opened
}

async function statingTheirType(wholes: readonly FileSplit[]): Promise<FileSplit[]> {
  const readers = await Promise.all(wholes.map(({ file }) => readerOf(file.format)))
  return wholes.filter(({ file }, index) => file.size !== null && readers[index].typeOf)
}

async function typeOfFiles(wholes: readonly FileSplit[]): Promise<ValueType | undefined> {
  const readers = await Promise.all(wholes.map(({ file }) => readerOf(file.format)))
  let common: ValueType | undefined
  const times = new TimeColumns()
  // In the files' order, which is that of the columns.
  for (let at = 0; at < wholes.length; ) {
    const some = wholes.slice(at, at + (wholes[at].file.format.kind === 'excel' ? 1 : FILES_AT_ONCE))
    const types: ValueType[] = []
    await inParallel(some.entries(), FILES_AT_ONCE, async ([index, whole]) => {
      types[index] = withFolderTypes((await readers[at + index].typeOf?.(whole)) ?? UNKNOWN, whole)
    })
    for (const [index, type] of types.entries()) {
      common = common ? commonType(common, type) : type
      times.check(some[index].file.path, type, common)
    }
    at += some.length
  }
  return common
}

/** The plan with its files cut into splits of about `splitBytes`, where they can be. */
export async function cutInput(plan: InputPlan, splitBytes: number): Promise<InputPlan> {
  const splits: Split[] = []
  for (const whole of plan.splits) {
    const cuts = whole.kind === 'file' ? await cutsOf(whole, splitBytes) : []
    if (cuts.length === 0) splits.push(whole)
    for (const [index, cut] of cuts.entries())
      splits.push({ ...(whole as FileSplit), ...cut, end: cuts[index + 1]?.start ?? null })
  }
  return { ...plan, splits }
}

async function cutsOf(whole: FileSplit, splitBytes: number): Promise<SplitPoint[]> {
  const { cuts, readsRanges } = await readerOf(whole.file.format)
  const isWorthIt = readsRanges
    ? (whole.file.size ?? 0) * COMPRESSION > splitBytes
    : isSeekable(whole.file) && (whole.file.size ?? 0) > splitBytes
  return cuts && isWorthIt ? cuts(whole, splitBytes) : []
}

async function planQuery({ format: declared, schema, expected, jsonSeen }: InputRequest): Promise<InputPlan> {
  if (declared?.kind !== 'sqlQuery')
    throw new UsageError('A source has no input. Bind it to a file, or give it a sqlQuery.')
  const format = declared as SqlQueryFormat
  const name = `the query on connection ${format.connection}`
  const split: SqlSplit = { kind: 'query', name, format, schema, expected, jsonSeen }
  const type = schema ? undefined : await (await import('../sql/read.js')).typeOfQuery(split)
  return { files: [], splits: [split], type, bytes: null }
}

function checked(format: FileFormat): FileFormat {
  const { zone, maxRowBytes = 1 } = format
  if (zone !== undefined) zoneNamed(zone)
  if (!(Number.isInteger(maxRowBytes) && maxRowBytes > 0 && maxRowBytes <= 2 ** 28)) {
    throw new UsageError(`maxRowBytes is ${maxRowBytes}. It must be a whole number from 1 to ${2 ** 28}.`)
  }
  return format
}

/** Pushes the split's rows to the receiver, in order. */
export async function readSplit(split: Split, receiver: Receiver, options: ReadOptions = {}): Promise<void> {
  if (split.kind === 'query') return (await import('../sql/read.js')).readQuery(split, receiver, options)
  const { folderFields = [] } = split
  options.fieldTracker?.supply(folderFields.map(({ name }) => name))
  const reader = await readerOf(split.file.format)
  const counting = countingTimes(split, receiver)
  await reader.read(split, folderFields.length > 0 ? addingFolderFields(split, counting) : counting, options)
}

/** `trades.csv, line 7`. It may read the file again, so it is for errors, not for each row. */
export async function locate(plan: InputPlan, position: number): Promise<string> {
  const split = plan.splits.findLast((one) => one.kind === 'file' && one.file.base <= position) ?? plan.splits[0]
  if (split.kind === 'query') return `${split.name}, record ${position}`
  const { file } = split
  const count = position - file.base
  if (file.unit === 'byte') return `${nameOfFile(file)}, line ${new LineCounter(file).passFile(count).line}`
  if (file.unit === 'line' || file.unit === 'row') return `${nameOfFile(file)}, ${file.unit} ${count}`
  const line = file.size === null ? undefined : await (await readerOf(file.format)).lineOf?.(split, position)
  return `${nameOfFile(file)}, ${line === undefined ? `record ${count}` : `line ${line}`}`
}
