/** Files and queries as a replay's source. */
import { BadValueError, TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { StepError } from '../../engine/operators/step-errors.js'
import type { SourceStep } from '../../engine/plan/steps.js'
import { fileLane, LANES_OF_A_KIND } from '../../engine/records/order.js'
import type { Row } from '../../engine/records/schema.js'
import { eventTimeReader } from '../../engine/time/event-time.js'
import type { ValueType } from '../../engine/types/value-type.js'
import { TYPE_FIELD, UNKNOWN } from '../../engine/types/value-type.js'
import { hasTypedColumns, isGzip } from '../../formats/files/format-table.js'
import {
  type BadRow,
  COMPRESSION,
  cutInput,
  type InputPlan,
  type InputRequest,
  locate,
  planInput,
  readSplit,
  type Split,
} from '../../formats/files/input.js'
import { badRow, hasColumns } from '../../formats/files/read/bad-row.js'
import type { InputFile } from '../../formats/files/read/contract.js'
import { LineCounter } from '../../formats/files/read/lines.js'
import { printJson } from '../../formats/json/print-any.js'
import { eventTimeParser } from '../../formats/text/parse-time.js'
import { formatTimestamp } from '../../formats/text/print.js'
import { timeOptionsOf } from '../../formats/value-rules.js'
import type { Intake, SourceDriver, SourcePort } from './ports.js'

export interface NumberedSplit {
  readonly split: Split
  /** Its file's place in the source's input. */
  readonly file: number
}

export interface FileSource extends SourcePort<NumberedSplit> {
  readonly paths: readonly string[]
  readonly files: readonly InputFile[]
  readonly partialType: ValueType | undefined
  /** False for cells and elements with no schema, where a null is read as empty text. */
  readonly tellsEmptyFromNull: boolean
}

export async function fileSource(request: InputRequest): Promise<FileSource> {
  const whole = await planInput(request)
  const { files, bytes, unopened = [] } = whole
  if (files.length > LANES_OF_A_KIND) throw new UsageError(`An input can have at most ${LANES_OF_A_KIND} files.`)
  const packed = files.filter(
    ({ path, format }) => isGzip(path) || format.kind === 'avroFile' || hasTypedColumns(format),
  )
  const paths = [...files.map(({ path }) => path), ...unopened]
  return {
    driver,
    paths,
    files,
    tellsEmptyFromNull:
      request.schema !== undefined || !files.some(({ format }) => format.kind === 'csv' || format.kind === 'xml'),
    bytes,
    type: whole.type,
    partialType: whole.partialType,
    weight: bytes === null ? null : packed.reduce((sum, { size }) => sum + (size ?? 0) * (COMPRESSION - 1), bytes),
    unopened: unopened.length,
    splits: async (splitBytes) => numbered(await cutInput(whole, splitBytes)),
  }
}

function numbered({ files, splits }: InputPlan): NumberedSplit[] {
  const numbers = new Map(files.map((file, index) => [file, index]))
  return splits.map((split) => ({ split, file: split.kind === 'file' ? (numbers.get(split.file) as number) : 0 }))
}

/** Carries a failure out of the reader, since finding its line may mean reading the file again. */
class FailureAt {
  constructor(
    readonly position: number,
    readonly error: BadValueError | StepError,
  ) {}
}

export const driver: SourceDriver<NumberedSplit> = {
  url: import.meta.url,
  fileOf: ({ file }) => file,
  async read(split, intake) {
    const { partition, source } = intake
    const lane = fileLane(source.index, split.file)
    const { meta } = source
    const push: Push = meta
      ? (await import('./dumped-rows.js')).dumpedRowPusher({ ...source, meta }, partition, { file: split.file, lane })
      : (row, position) => partition.push(row, lane, position)
    return readFiles(split, push, intake, source)
  },
}

type Push = (row: Row, position: number) => void

/** If a partition holds a row of another time than its name says, so may those that were not opened. */
function withinPeriod({ path, period }: InputFile, source: SourceStep, push: Push): Push {
  const timeOf = period && eventTimeReader(source, eventTimeParser(timeOptionsOf(source.formats)))
  if (!timeOf) return push
  return (row, position) => {
    const time = timeOrNaN(timeOf, row)
    if (time < period.from || time >= period.until) {
      throw new TidemarkError(
        `${path} has a row of ${formatTimestamp(Math.floor(time))}, outside the time that its folder is named for, so the partitions that the slice skips may hold rows of it. If the folders go by a local clock, set the format's zone. Otherwise set its skipPartitions to false.`,
      )
    }
    push(row, position)
  }
}

/** A row with no time is the source's to report. */
function timeOrNaN(timeOf: (row: Row) => number, row: Row): number {
  try {
    return timeOf(row)
  } catch {
    return Number.NaN
  }
}

/** `push` takes each row with its position in its file. A BadValueError from it makes the row a bad record. */
export async function readFiles(
  { split }: NumberedSplit,
  push: Push,
  { reject, progress, wanted, passedOver, outside }: Omit<Intake, 'source' | 'partition'>,
  source?: SourceStep,
): Promise<void> {
  const base = split.kind === 'file' ? split.file.base : 0
  const lines = split.kind === 'file' && split.file.unit === 'byte' ? new LineCounter(split.file) : undefined
  const checked = source && split.kind === 'file' ? withinPeriod(split.file, source, push) : push
  let rawOf: ((position: number) => string) | undefined

  const bad = ({ file, line, column, message, raw }: BadRow): void => {
    if (column === TYPE_FIELD && source?.otherTypes === 'skip') passedOver?.('of other types', 1)
    else if (reject === undefined) throw new TidemarkError(message)
    else reject({ file, line, column, error: message, raw })
  }
  const refused = (row: Row, position: number, error: unknown): void => {
    if (!(error instanceof BadValueError || error instanceof StepError)) throw error
    if (reject === undefined || !(error instanceof BadValueError)) throw new FailureAt(position - base, error)
    const place = split.kind === 'file' ? split.file : { path: split.name, base, format: split.format, unit: 'record' }
    const count = position - base
    const line = lines ? lines.passFile(count).line : place.unit === 'record' ? null : count
    bad(badRow(place, line, position, rawOf?.(position) ?? printJson(row), error))
  }
  const row = (row: Row, position: number): void => {
    try {
      checked(row, position - base)
    } catch (error) {
      refused(row, position, error)
    }
  }

  try {
    const typed = (type: ValueType): void => source?.rowTypes.learnRecords(source.id, type)
    source?.rowTypes.learnRecords(source.id, UNKNOWN)
    await readSplit(
      split,
      { row, bad, progress, passedOver, outside, typed, takeRaw: (given) => (rawOf = given) },
      { wanted, fieldTracker: source?.fieldTracker },
    )
  } catch (failure) {
    throw failure instanceof FailureAt ? await located(split, failure) : failure
  }
}

/** `trades.csv, line 7`, for a position in the split's file. */
export function placeOfRow(split: Split, position: number): Promise<string> {
  return locate({ files: [], splits: [split], bytes: null }, position + (split.kind === 'file' ? split.file.base : 0))
}

async function located(split: Split, { position, error }: FailureAt): Promise<TidemarkError> {
  const place = await placeOfRow(split, position)
  const noun = hasColumns(split.kind === 'query' ? split.format : split.file.format) ? 'column' : 'field'
  const { field, reason, shown } = error as Partial<BadValueError>
  const message =
    field === undefined
      ? `${place}: ${error.message}`
      : `${place}, ${noun} ${field}: ${new BadValueError(reason ?? '', undefined, shown).message}`
  return new TidemarkError(message, { cause: error })
}
