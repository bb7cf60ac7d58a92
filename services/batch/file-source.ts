/** Files and queries as a replay's source. */
import { BadValueError, TidemarkError, UsageError } from '../engine/errors.js'
import { StepError } from '../engine/operators/failures.js'
import { fileLane, LANES_OF_A_KIND } from '../engine/order.js'
import type { SourceStep } from '../engine/plan/steps.js'
import type { Row } from '../engine/schema.js'
import type { ValueType } from '../engine/types/value-type.js'
import { TYPE_FIELD, UNKNOWN } from '../engine/types/value-type.js'
import { isGzip } from '../formats/files/choose.js'
import {
  type BadRow,
  type InputPlan,
  type InputRequest,
  locate,
  planInput,
  readSplit,
  type Split,
} from '../formats/files/input.js'
import { badRow } from '../formats/files/read/bad-row.js'
import { LineCounter } from '../formats/files/read/lines.js'
import { printJson } from '../formats/json/print-any.js'
import type { Intake, SourceDriver, SourcePort } from './ports.js'

/** About how much smaller than their text compressed and binary files are. */
const COMPRESSION = 4

export interface NumberedSplit {
  readonly split: Split
  /** Its file's place in the source's input. */
  readonly file: number
}

export interface FileSource extends SourcePort<NumberedSplit> {
  readonly paths: readonly string[]
  /** False for cells and elements with no schema, where a null is read as empty text. */
  readonly tellsEmptyFromNull: boolean
}

export async function fileSource(request: InputRequest): Promise<FileSource> {
  const whole = await planInput(request)
  const { files, bytes } = whole
  if (files.length > LANES_OF_A_KIND) throw new UsageError(`An input can have at most ${LANES_OF_A_KIND} files.`)
  const packed = files.filter(({ path, format }) => isGzip(path) || format.kind === 'avroFile')
  const paths = files.map(({ path }) => path)
  return {
    driver,
    paths,
    tellsEmptyFromNull:
      request.schema !== undefined || !files.some(({ format }) => format.kind === 'csv' || format.kind === 'xml'),
    bytes,
    type: whole.type,
    weight: bytes === null ? null : packed.reduce((sum, { size }) => sum + (size ?? 0) * (COMPRESSION - 1), bytes),
    async splits(splitBytes) {
      const cuts = files.some(({ size }) => (size ?? 0) > splitBytes)
      return numbered(cuts ? await planInput({ ...request, binding: paths, splitBytes }) : whole)
    },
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
  async read(split, intake) {
    const { partition, source } = intake
    const lane = fileLane(source.index, split.file)
    if (source.meta === undefined)
      return readFiles(split, (row, position) => partition.push(row, lane, position), intake, source)
    const { envelopeOf, headersKeptIn, keptFieldsReader, messageFieldAdder } = await import(
      '../formats/messages/message-fields.js'
    )
    const [read, add] = [keptFieldsReader(source.meta.as, source.schema !== undefined), messageFieldAdder(source.meta)]
    const push = (row: Row, position: number): void => {
      const kept = read(row)
      const envelope = envelopeOf(kept.keyBytes ?? kept.key, headersKeptIn(kept))
      const place = {
        topic: kept.topic ?? source.name,
        partition: kept.partition ?? split.file,
        offset: kept.offset ?? position,
        timestamp: kept.timestamp ?? 0,
      }
      partition.push(
        add(row, envelope, () => kept.key, place),
        lane,
        position,
        Infinity,
        false,
        envelope,
      )
    }
    return readFiles(split, push, intake, source)
  },
}

/** `push` takes each row with its position in its file. A BadValueError from it makes the row a bad record. */
export async function readFiles(
  { split }: NumberedSplit,
  push: (row: Row, position: number) => void,
  { reject, progress, wanted, passedOver }: Pick<Intake, 'reject' | 'progress' | 'wanted' | 'passedOver'>,
  source?: SourceStep,
): Promise<void> {
  const base = split.kind === 'file' ? split.file.base : 0
  const lines = new LineCounter()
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
    const line = place.unit === 'byte' ? lines.passFile(place.path, count).line : place.unit === 'line' ? count : null
    bad(badRow(place, line, position, rawOf?.(position) ?? printJson(row), error))
  }
  const row = (row: Row, position: number): void => {
    try {
      push(row, position - base)
    } catch (error) {
      refused(row, position, error)
    }
  }

  try {
    const typed = (type: ValueType): void => source?.rowTypes.learnRecords(source.id, type)
    source?.rowTypes.learnRecords(source.id, UNKNOWN)
    await readSplit(
      split,
      { row, bad, progress, passedOver, typed, takeRaw: (given) => (rawOf = given) },
      { wanted, sightings: source?.sightings },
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
  const hasColumns = split.kind === 'query' || split.file.format.kind === 'csv'
  const { field, reason, shown } = error as Partial<BadValueError>
  const message =
    field === undefined
      ? `${place}: ${error.message}`
      : `${place}, ${hasColumns ? 'column' : 'field'} ${field}: ${new BadValueError(reason ?? '', undefined, shown).message}`
  return new TidemarkError(message, { cause: error })
}
