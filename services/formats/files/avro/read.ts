/** Avro container files. Blocks state their size and their count of records, so a file is cut between any two. */
import { isDeepStrictEqual } from 'node:util'
import { ByteWriter } from '../../../engine/bytes/writer.js'
import { BadValueError, TidemarkError } from '../../../engine/diagnostics/errors.js'
import type { FieldTracker } from '../../../engine/plan/field-tracker.js'
import type { Row } from '../../../engine/records/schema.js'
import { typeOfSchema } from '../../../engine/types/schema-type.js'
import { asRecord, type ValueType } from '../../../engine/types/value-type.js'
import { AvroDecoder } from '../../avro/codec.js'
import { loadCodec } from '../../avro/compression.js'
import {
  type ContainerBlock,
  type ContainerHeader,
  decodeBlock,
  readBlock,
  readContainerHeader,
} from '../../avro/container.js'
import { parseSchema, parseWriterSchema } from '../../avro/parse.js'
import { resolve } from '../../avro/resolve.js'
import { holdsRows } from '../../avro/types.js'
import { inField } from '../../avro/value-checks.js'
import { rowConverter } from '../../conversion/rows.js'
import { printJson } from '../../json/print-any.js'
import { badRow } from '../read/bad-row.js'
import { byteChunks, nameOfFile } from '../read/chunks.js'
import type { FileSplit, FormatReader, InputFile, Receiver, SplitPoint } from '../read/contract.js'
import { inZone, typeInZone } from '../read/local-times.js'

interface Context {
  readonly header: ContainerHeader
  /** The records before the split. */
  readonly records: number
}

export const containerReader: FormatReader = {
  unit: () => 'record',

  async cuts(whole, step) {
    const cuts: SplitPoint[] = [{ start: 0 }]
    let records = 0
    for await (const { header, block, start } of blocksOf(whole)) {
      if (start - cuts[cuts.length - 1].start >= step) cuts.push({ start, context: { header, records } })
      records += block.count
    }
    return cuts
  },

  async typeOf(whole) {
    for await (const { header } of blocksOf(whole)) return typeOfRows(header, whole.file)
    // A file with no records agrees with any type.
    return { kind: 'null' }
  },

  async read(split, receiver, { fieldTracker }) {
    let position = split.file.base + ((split.context as Context | undefined)?.records ?? 0)
    let recordsOf: ((block: ContainerBlock) => (Row | Misfit)[]) | undefined
    for await (const { header, block } of blocksOf(split, receiver)) {
      if (recordsOf === undefined) {
        recordsOf = await blockReader(split, header, fieldTracker)
        if (!split.schema) receiver.typed?.(typeOfRows(header, split.file))
      }
      for (const record of recordsOf(block)) {
        if (record instanceof Misfit) receiver.bad(badRow(split.file, null, ++position, record.raw, record.error))
        else receiver.row(record, ++position)
      }
    }
  },
}

function typeOfRows({ schema }: ContainerHeader, { format }: InputFile): ValueType {
  const type = typeOfSchema(schema)
  if (format.zone === undefined || type.kind !== 'record') return type
  return { ...type, fields: new Map([...type.fields].map(([name, held]) => [name, typeInZone(held, format)])) }
}

/** It changes the row. */
function instantsMaker({ schema }: ContainerHeader, { format }: InputFile): ((row: Row) => void) | undefined {
  const fields = [...asRecord(typeOfSchema(schema)).fields].flatMap(([name, type]) => {
    const convert = inZone(type, format)
    return convert ? [{ name, convert }] : []
  })
  if (fields.length === 0) return undefined
  return (row) => {
    for (const { name, convert } of fields)
      if (row[name] !== null && row[name] !== undefined) row[name] = inField(name, () => convert(row[name]))
  }
}

function inFile<Result>(file: InputFile, work: () => Result): Result {
  try {
    return work()
  } catch (error) {
    if (!(error instanceof BadValueError)) throw error
    throw new TidemarkError(`${nameOfFile(file)}${error.field ? ', field' : ''} ${error.message}.`)
  }
}

async function* blocksOf(
  split: FileSplit,
  receiver?: Receiver,
): AsyncIterable<{ header: ContainerHeader; block: ContainerBlock; start: number }> {
  const pending = new ByteWriter()
  let header = (split.context as Context | undefined)?.header
  let offset = split.start
  function* whole(atEnd: boolean): Generator<{ header: ContainerHeader; block: ContainerBlock; start: number }> {
    const bytes = pending.bytes.subarray(0, pending.length)
    let at = 0
    if (!header) {
      header = inFile(split.file, () => readContainerHeader(bytes, atEnd))
      if (!header) return
      at = header.length
    }
    const { sync } = header
    while (at < bytes.length) {
      const block = inFile(split.file, () => readBlock(bytes, at, sync, atEnd))
      if (!block) break
      yield { header, block, start: offset + at }
      at = block.next
    }
    if (at > 0) pending.length = bytes.copy(pending.bytes, 0, at)
    offset += at
  }
  for await (const chunk of byteChunks(split, receiver)) {
    pending.append(chunk)
    yield* whole(false)
  }
  yield* whole(true)
}

/** A record that is sound, but that the reader's schema cannot hold. */
class Misfit {
  constructor(
    readonly error: BadValueError,
    readonly raw: string,
  ) {}
}

async function blockReader(
  { file, schema, rowType }: FileSplit,
  header: ContainerHeader,
  fieldTracker: FieldTracker | undefined,
): Promise<(block: ContainerBlock) => (Row | Misfit)[]> {
  const codec = await loadCodec(header.codec)
  const writer = parseWriterSchema(header.schema)
  if (!schema && !holdsRows(writer))
    throw new TidemarkError(`${nameOfFile(file)} holds values of type ${writer.kind}, not records.`)
  const decoder = new AvroDecoder(schema ? parseSchema(schema) : writer, writer)
  const reading = schema && resolve(parseSchema(schema), writer)
  if (reading?.kind === 'record')
    fieldTracker?.noteFile((name) => reading.fields.some(({ field, source }) => source && field.name === name))
  // The files of one input may have their times in different units.
  const own = typeOfRows(header, file)
  const toInstants = schema ? undefined : instantsMaker(header, file)
  const convert = rowType && !isDeepStrictEqual(rowType, own) ? rowConverter(own, rowType) : undefined
  const asWritten = new AvroDecoder(writer)
  const lenient = {
    position: 0,
    next(bytes: Buffer, start: number, end: number): Row | Misfit {
      try {
        const row = decoder.next(bytes, start, end)
        this.position = decoder.position
        toInstants?.(row)
        return convert ? convert(row, Number.NaN) : row
      } catch (error) {
        if (!(error instanceof BadValueError)) throw error
        // If the writer's own schema cannot read it either, the next record cannot be found, and this throws.
        const raw = printJson(asWritten.next(bytes, start, end))
        this.position = asWritten.position
        return new Misfit(error, raw)
      }
    },
  }
  return (block) => {
    const records: (Row | Misfit)[] = []
    inFile(file, () =>
      decodeBlock(lenient, codec.decompress(block.data), block.count, (record) => records.push(record)),
    )
    return records
  }
}
