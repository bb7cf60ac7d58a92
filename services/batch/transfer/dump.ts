/** Writes a topic's committed records to a file. They are fetched and put in order first, and decoded after. */
import { WINDOW_FIELDS } from '../../engine/aggregates/result-rows.js'
import { ByteWriter } from '../../engine/bytes/writer.js'
import { BadValueError, OtherTypeError, TidemarkError } from '../../engine/diagnostics/errors.js'
import type { AvroJson, AvroRecord } from '../../engine/records/schema.js'
import { TYPE_FIELD } from '../../engine/types/value-type.js'
import { asReaderSchema, parseWriterSchema } from '../../formats/avro/parse.js'
import { holdsRows } from '../../formats/avro/types.js'
import type { IfExists } from '../../formats/files/formats.js'
import { createEncoder, type OutputPlan, openOutputs, planOutput } from '../../formats/files/output.js'
import { type KeyDecoder, type MessageShape, SchemaNeeded, type ValueDecoder } from '../../formats/messages/codecs.js'
import { avro, json } from '../../formats/messages/formats.js'
import { isConfluent } from '../../formats/messages/framing.js'
import {
  type KeptFields,
  keptFieldsOf,
  keyTextOf,
  lacking,
  typeWithKeptFields,
  withKeptFields,
} from '../../formats/messages/message-fields.js'
import { keyCompleter } from '../../formats/messages/table-keys.js'
import type { WrittenType } from '../../formats/schemas/languages.js'
import { holdingAll } from '../../formats/schemas/versions.js'
import { Admin, type RecordCursor } from '../../kafka/index.js'
import { committedRecords } from '../../kafka/topic-records.js'
import { checkRejected } from '../max-rejected.js'
import { type DumpOrder, type HeldRecord, HeldRecords } from './dump-records.js'
import { type Transfer, type Transferred, transferSpill } from './transfer.js'

export interface DumpRequest extends Transfer {
  readonly out: string
  readonly ifExists?: IfExists
  readonly order: DumpOrder
  readonly skipsOtherTypes?: boolean
  /** Without it, a tombstone is refused unless the order or the message field lets it delete its row. */
  readonly skipsTombstones?: boolean
  /** A table's key fields. A row that lacks one takes it from its message's key. */
  readonly tableKey?: readonly string[]
}

interface Dumped extends Transferred {
  /** Cells that got an apostrophe, so that no spreadsheet runs them. */
  readonly guarded: number
  readonly otherTypes: number
}

interface Tombstones {
  readonly keptTombstones: number
  readonly skippedTombstones: number
}

export async function dump(request: DumpRequest): Promise<Dumped & Tombstones> {
  const { cluster, topic, control, onProgress } = request
  // A name that tells no format is refused before a long read.
  outputsOf(request, request.schema)
  const described = await new Admin(cluster).describeTopic(topic, control.signal)
  const spill = transferSpill()
  try {
    const held = new HeldRecords(request.order, spill, request.tableKey !== undefined)
    const readsKeys = request.meta !== undefined || request.tableKey !== undefined
    const keys = readsKeys ? request.codecs.keyDecoder({ format: request.messageFormat }, [], topic) : undefined
    const takesTombstones = request.skipsTombstones || request.order === 'latest' || request.meta !== undefined
    for await (const { partition, records, fraction } of committedRecords(cluster, described, control.signal)) {
      while (records.next()) {
        if (records.valueIsNull && !takesTombstones) throw lostTombstone(records)
        // It also has the keys' schemas learnt, which cannot be waited for once the rows are being written.
        const kept = keys && (await keptOf(records, keys))
        held.add(partition, records, request.meta === undefined ? undefined : kept)
      }
      onProgress({ phase: 'reading', fraction, read: held.count })
    }
    // Beside other keys, none is the key of a table's null group. Alone, it would make one row of the whole topic.
    if (request.order === 'latest' && held.keyed === 0 && held.count > 1)
      throw new TidemarkError(
        `No record of topic "${topic}" has a key, so there is no last row for each. Leave out --latest.`,
      )
    const dumped = await write(request, held)
    return {
      ...dumped,
      keptTombstones: held.notedTombstones,
      skippedTombstones: held.tombstones - held.notedTombstones,
    }
  } finally {
    spill.close()
  }
}

function lostTombstone({ place, offset }: RecordCursor): TidemarkError {
  return new TidemarkError(
    `Topic "${place.topic}", partition ${place.partition}, offset ${offset} is a tombstone, and this dump would keep the rows that ` +
      'it deletes. Give --latest for the present rows, --meta FIELD for the history with its deletes, or --skip-tombstones for ' +
      'every row that was ever written.',
  )
}

async function keptOf(record: RecordCursor, keys: KeyDecoder): Promise<KeptFields> {
  const { place, offset, timestamp } = record
  try {
    return keptFieldsOf(record, keyTextOf(record, keys, true), {
      topic: place.topic,
      partition: place.partition,
      offset,
      timestamp,
    })
  } catch (error) {
    if (!(error instanceof SchemaNeeded)) throw error
    await keys.learn(error)
    return keptOf(record, keys)
  }
}

function outputsOf(request: DumpRequest, rowSchema: AvroRecord | undefined): OutputPlan[] {
  const { out: binding, fileFormat: format, formatName, ifExists, rejects, meta } = request
  const schema = rowSchema && meta !== undefined ? withKeptFields(rowSchema, meta) : rowSchema
  // With the message field, the file is to give back the very values.
  const times = meta === undefined ? WINDOW_FIELDS : undefined
  const plan = planOutput({ binding, format, formatName, schema, ifExists, times })
  const rows =
    meta === undefined || schema || plan.kind !== 'file' ? plan : { ...plan, likelyType: typeWithKeptFields(meta) }
  return rejects === undefined ? [rows] : [rows, planOutput({ binding: rejects, formatName: 'jsonl' })]
}

async function write(request: DumpRequest, held: HeldRecords): Promise<Dumped> {
  const { codecs, topic, control, onProgress } = request
  const shape = await shapeOf(request, held.samples)
  const { tableKey } = request
  const decoder = codecs.decoder({ ...shape, keyFields: tableKey }, undefined, topic)
  const complete = tableKey && keyCompleter(codecs.keyDecoder(shape, tableKey, topic), tableKey)
  const plans = outputsOf(request, shape.schema)
  const encode = await createEncoder(plans[0])
  const outputs = await openOutputs(plans)
  const [rows, rejects] = outputs.writers
  const out = new ByteWriter()
  const counts = { written: 0, rejected: 0, otherTypes: 0 }
  let firstError: string | undefined
  let tellsTypes = false
  const visit = ({ bytes, start, end, partition, offset, kept, key }: HeldRecord): void => {
    out.length = 0
    try {
      const value = decoder.decode(bytes, start, end)
      const name = tellsTypes && isConfluent(bytes, start, end) ? decoder.untoldType?.name : undefined
      const whole = complete?.(value, key) ?? value
      const row = name === undefined ? whole : { [TYPE_FIELD]: name, ...whole }
      encode(request.meta === undefined ? row : { ...lacking(request.meta, row), [request.meta]: kept }, out)
    } catch (thrown) {
      if (thrown instanceof OtherTypeError && request.skipsOtherTypes) return void counts.otherTypes++
      const error =
        thrown instanceof SchemaNeeded ? new BadValueError(`has the unknown schema id ${thrown.id}`) : thrown
      if (!(error instanceof BadValueError)) throw error
      const message = `Topic "${topic}", partition ${partition}, offset ${offset}: ${asFlags(error.message)}`
      if (rejects === undefined) throw new TidemarkError(message)
      const base64 = bytes.toString('base64', start, end)
      out.utf8(`${JSON.stringify({ topic, partition, offset, error: message, base64 })}\n`)
      rejects.write(out.bytes, 0, out.length)
      counts.rejected++
      firstError ??= message
      return
    }
    rows.write(out.bytes, 0, out.length)
    counts.written++
  }
  try {
    const untold: WrittenType[] = []
    for (const sample of held.samples) {
      await writerOf(decoder, sample)
      if (shape.schema === undefined && decoder.untoldType) untold.push(decoder.untoldType)
    }
    // Two types of JSON Schema may have the same fields, and a replay could not tell them apart.
    tellsTypes = untold.some(({ name, isChoice }) => isChoice || name !== untold[0].name)
    await held.drain(visit, () => {
      onProgress({ phase: 'writing', fraction: counts.written / held.count, read: held.count })
      return control.pass()
    })
    checkRejected(
      topic,
      { read: counts.written + counts.rejected, rejected: counts.rejected, firstError },
      request.maxRejected,
    )
    await outputs.commit()
    return { ...counts, guarded: encode.takeGuarded?.() ?? 0 }
  } finally {
    await outputs.abort()
  }
}

/** With no schema given, it is that of each type's newest writer, so that times and decimals are spelt as a replay spells them. */
async function shapeOf(request: DumpRequest, samples: readonly Buffer[]): Promise<MessageShape> {
  const { schema, messageFormat: format, codecs, topic } = request
  if (schema || format?.kind === 'json' || format?.kind === 'codec' || samples.length === 0) return { schema, format }
  const writers: { schema: AvroJson; framed: MessageShape }[] = []
  for (const sample of samples.toReversed()) {
    const framed = isConfluent(sample, 0, sample.length) ? {} : { format: avro({ framing: 'single-object' }) }
    const writer = await writerOf(codecs.decoder(framed, undefined, topic), sample)
    if (writer !== undefined && holdsRows(parseWriterSchema(writer))) writers.push({ schema: writer, framed })
  }
  if (writers.length > 0)
    return { schema: asReaderSchema(holdingAll(writers.map(({ schema }) => schema))), ...writers[0].framed }
  return { format: format ?? (isConfluent(samples[0], 0, samples[0].length) ? undefined : json()) }
}

/** It also has the decoder learn the schema. Undefined for a value that cannot be read, which is told in its turn. */
async function writerOf(decoder: ValueDecoder, value: Buffer): Promise<AvroJson | undefined> {
  try {
    decoder.decode(value, 0, value.length)
    return decoder.writerSchema
  } catch (error) {
    if (error instanceof BadValueError) return undefined
    if (!(error instanceof SchemaNeeded)) throw error
    await decoder.learn(error)
    return writerOf(decoder, value)
  }
}

const FLAGS_FOR: readonly (readonly [RegExp, string])[] = [
  [/the source format: json\(\)/, '--format json'],
  [/the source format: avro\(\{ framing: 'bare' \}\)/, '--format bare-avro'],
  [/the source format: avro\(\{ framing: '([\w-]+)' \}\)/, '--format $1'],
  [/the source a schema and format: .*/, '--schema FILE'],
]

/** A decoder's advice is for a topology's source, and a dump has flags instead. */
function asFlags(message: string): string {
  return FLAGS_FOR.reduce((text, [advice, flags]) => text.replace(advice, flags), message)
}
