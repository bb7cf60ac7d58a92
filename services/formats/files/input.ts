/** Reading: plan an input on one thread, read its splits on any, and turn a position back into a place. */
import { UsageError } from '../../engine/errors.js'
import { zoneNamed } from '../../engine/time/zone.js'
import type { ValueType } from '../../engine/types/value-type.js'
import { commonType } from '../../engine/types/value-type.js'
import type { SqlQueryFormat } from '../sql/formats.js'
import { inputFormatOf, readerOf } from './choose.js'
import type { FileFormat } from './formats.js'
import { isSeekable, nameOf } from './read/chunks.js'
import type {
  FileSplit,
  InputFile,
  InputPlan,
  InputRequest,
  ReadOptions,
  Receiver,
  Split,
  SqlSplit,
} from './read/contract.js'
import { expand } from './read/expand.js'
import { LineCounter } from './read/lines.js'

export type { BadRow, InputPlan, InputRequest, ReadOptions, Receiver, Split } from './read/contract.js'

export async function planInput(request: InputRequest): Promise<InputPlan> {
  const { schema, expected, splitBytes = Number.POSITIVE_INFINITY } = request
  const found = [request.binding ?? []].flat().flatMap(expand)
  if (found.length === 0) return planQuery(request)
  // Each file has an equal share of the exact integers, since a compressed file's length is not known beforehand.
  const share = Math.floor(Number.MAX_SAFE_INTEGER / found.length)
  const files: InputFile[] = []
  const splits: FileSplit[] = []
  const types: (ValueType | undefined)[] = []
  for (const { path, size } of found) {
    const format = checked(inputFormatOf(path, request.format, request.formatName))
    const reader = await readerOf(format)
    const seekable = isSeekable({ path, size, format })
    const file = { path, size, format, base: files.length * share, unit: reader.unit(seekable) }
    const whole: FileSplit = { kind: 'file', file, start: 0, end: null, schema, expected }
    const cuts = seekable && (size ?? 0) > splitBytes ? ((await reader.cuts?.(whole, splitBytes)) ?? []) : []
    files.push(file)
    types.push(schema || size === null ? undefined : await reader.typeOf?.(whole))
    if (cuts.length === 0) splits.push(whole)
    for (const [index, cut] of cuts.entries()) splits.push({ ...whole, ...cut, end: cuts[index + 1]?.start ?? null })
  }
  const known = files.every(({ size }) => size !== null)
  const type = types.includes(undefined) ? undefined : (types as ValueType[]).reduce((a, b) => commonType(a, b))
  return {
    files,
    splits: type ? splits.map((split) => ({ ...split, rowType: type })) : splits,
    type,
    bytes: known ? files.reduce((sum, { size }) => sum + (size ?? 0), 0) : null,
  }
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
  if (split.kind === 'query') await (await import('../sql/read.js')).readQuery(split, receiver, options)
  else await (await readerOf(split.file.format)).read(split, receiver, options)
}

/** `trades.csv, line 7`. It may read the file again, so it is for errors, not for each row. */
export async function locate(plan: InputPlan, position: number): Promise<string> {
  const split = plan.splits.findLast((one) => one.kind === 'file' && one.file.base <= position) ?? plan.splits[0]
  if (split.kind === 'query') return `${split.name}, record ${position}`
  const { file } = split
  const count = position - file.base
  if (file.unit === 'byte') return `${nameOf(file)}, line ${new LineCounter().passFile(file.path, count).line}`
  if (file.unit === 'line') return `${nameOf(file)}, line ${count}`
  const line = file.size === null ? undefined : await (await readerOf(file.format)).lineOf?.(split, position)
  return `${nameOf(file)}, ${line === undefined ? `record ${count}` : `line ${line}`}`
}
