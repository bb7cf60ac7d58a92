/** A plan's sources and sinks on topics: their codecs, and a record's way into its source. */

import { WINDOW_FIELDS } from '../../engine/aggregates/result-rows.js'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { SinkStep, SourceStep } from '../../engine/plan/steps.js'
import type { Envelope } from '../../engine/records/envelope.js'
import type { Row } from '../../engine/records/schema.js'
import type { MessageTarget } from '../../engine/task/source-input.js'
import type { ValueType } from '../../engine/types/value-type.js'
import { EPOCH_MILLIS, recordType, UNKNOWN } from '../../engine/types/value-type.js'
import { fingerprintOf, meaningChange, meaningsOf } from '../avro/fingerprint.js'
import { parseSchema } from '../avro/parse.js'
import { rowSpeller } from '../conversion/rows.js'
import { CHANGE_EVENT, isChangeEvent } from '../debezium/detect.js'
import { capturedFormatOf } from '../debezium/format.js'
import { CapturedMessages } from '../debezium/messages.js'
import { QUERIED_ROWS, refreshedQueryOf } from '../sql/refreshed.js'
import type { MessageCodecs, MessageShape } from './codecs.js'
import { messageFormatOf } from './codecs.js'
import type { AvroMessages } from './formats.js'
import { keyTextOf, lacking, messageFieldAdder, withKeptFields } from './message-fields.js'
import type { KeyMemory } from './table-keys.js'
import { TableKeys } from './table-keys.js'
import type { ValueDecoder } from './value-decoder.js'

export interface SourceCodec {
  readonly values: ValueDecoder
  /** Of a table. */
  readonly keys: TableKeys | undefined
  /** Of a table that Debezium has captured. */
  readonly captured: CapturedMessages | undefined
  /** Of a source with a message field. */
  readonly addField: ((row: Row, message: Message) => Row) | undefined
}

export function messageShapeOf(step: SourceStep | SinkStep): MessageShape {
  const { id, schema, formats, rowTypes } = step
  const format = refreshedQueryOf(step) ? QUERIED_ROWS : formats.find(({ medium }) => medium === 'message')
  if (schema)
    return { schema: schema.avro, format, fieldTracker: step.kind === 'source' ? step.fieldTracker : undefined }
  if (step.kind === 'source') return { format, onType: (type) => rowTypes.learnRecords(id, type) }
  const speller = rowTypes.follow(id, (type) => rowSpeller(withPlainBounds(type)))
  return { format, spell: (row) => speller()?.(row, Number.NaN) ?? row }
}

/** On a topic, a window's bounds are epoch milliseconds, which is what its consumers compute with. */
function withPlainBounds(type: ValueType): ValueType {
  if (type.kind !== 'record') return type
  const isBound = (name: string): boolean => WINDOW_FIELDS.some((bound) => bound === name)
  return recordType(
    [...type.fields].map(([name, held]) => [name, isBound(name) && held === EPOCH_MILLIS ? UNKNOWN : held]),
    type.open,
  )
}

export function sourceCodec(
  codecs: MessageCodecs,
  step: SourceStep,
  wanted?: readonly string[],
  topic?: string,
): SourceCodec {
  const shape = messageShapeOf(step)
  const { tableKey, meta } = step
  const add = meta && messageFieldAdder(meta)
  const keyTexts = meta && codecs.keyDecoder(shape, [], topic)
  const schema = shape.schema && meta && tableKey ? withKeptFields(shape.schema, meta.as) : shape.schema
  const format = capturedFormatOf(step)
  const captured = format && new CapturedMessages(codecs, step, format, topic)
  return {
    captured,
    values: captured?.values ?? codecs.decoder({ ...shape, keyFields: tableKey }, wanted, topic),
    keys: tableKey && new TableKeys(codecs.keyDecoder({ ...shape, schema }, tableKey, topic), tableKey),
    addField:
      add &&
      keyTexts &&
      ((row, message) => {
        const { place, offset, timestamp } = message
        const at = { topic: place.topic, partition: place.partition, offset, timestamp }
        return add(lacking(meta.as, row), message, () => keyTextOf(message, keyTexts), at)
      }),
  }
}

/** A record of a topic. Its key and its value are stretches of `bytes`. */
export interface Message extends Envelope {
  readonly place: { readonly topic: string; readonly partition: number }
  readonly offset: number
  readonly timestamp: number
  readonly valueIsNull: boolean
  readonly valueStart: number
  readonly valueEnd: number
}

/** Gives a record to its source as a row or a deletion, and returns false if it was late. It throws as a decoder does. */
export function deliverMessage(
  message: Message,
  codec: SourceCodec,
  into: MessageTarget,
  lane: number,
  seq: number,
  late = false,
  timestamp = message.timestamp,
): boolean {
  // The rest is kept apart so that this is inlined, and makes no closure for each record.
  if (message.valueIsNull || codec.captured !== undefined)
    return deliverChange(message, codec, into, { lane, seq, timestamp, late })
  let row = codec.values.decode(message.bytes, message.valueStart, message.valueEnd)
  if (codec.addField !== undefined) row = codec.addField(row, message)
  if (codec.keys !== undefined) row = withKeyFields(row, message, codec.keys, into)
  try {
    return into.push(row, lane, seq, timestamp, late, message)
  } catch (error) {
    throw withEventHint(error, row)
  }
}

function withKeyFields(row: Row, message: Message, keys: TableKeys, into: MessageTarget): Row {
  const { bytes, keyIsNull, keyStart, keyEnd } = message
  const memory = into.messageKeys as KeyMemory | undefined
  return memory ? keys.complete(row, bytes, keyIsNull ? 0 : keyStart, keyIsNull ? 0 : keyEnd, memory) : row
}

/** A tombstone, or an event of Debezium's. */
function deliverChange(
  message: Message,
  { keys, addField, captured }: SourceCodec,
  into: MessageTarget,
  place: { readonly lane: number; readonly seq: number; readonly timestamp: number; readonly late: boolean },
): boolean {
  const { lane, seq, timestamp, late } = place
  if (captured !== undefined && !message.valueIsNull) {
    const scope = `${message.place.partition} ${message.place.topic}`
    const withField = addField && ((row: Row): Row => addField(row, message))
    return captured.deliver(message, into, {
      lane,
      seq,
      timestamp,
      late,
      scope,
      envelope: message,
      addField: withField,
    })
  }
  const memory = into.messageKeys as KeyMemory | undefined
  if (!keys || !memory || message.keyIsNull) return true
  return keys
    .deleted(message.bytes.subarray(message.keyStart, message.keyEnd), memory)
    .map((key) => into.remove(key, lane, seq, timestamp, late, message))
    .every(Boolean)
}

/** With no schema, such an event is a row, which lacks the fields of the table's rows. */
function withEventHint(error: unknown, row: Row): unknown {
  const isLacking = error instanceof BadValueError && error.field !== undefined && !(error.field.split('.')[0] in row)
  return isLacking && isChangeEvent(row)
    ? new BadValueError(`${error.reason}. The record is ${CHANGE_EVENT}`, error.field, error.shown)
    : error
}

/** What tells a step's messages from those of a schema with the same fingerprint. Plain data, for a job to store. */
export interface TopicEncoding {
  readonly fingerprint: string
  readonly meanings: readonly string[]
}

/** Undefined unless the step's messages are Avro that a fingerprint, or nothing, names the schema of. */
export function encodingOf(step: SourceStep | SinkStep, hasRegistry: boolean): TopicEncoding | undefined {
  const shape = messageShapeOf(step)
  const [{ schema }, format] = [shape, messageFormatOf(shape)]
  const { kind, framing = hasRegistry ? 'confluent' : 'single-object' } = format as AvroMessages
  if (schema === undefined || kind !== 'avro' || framing === 'confluent') return undefined
  const type = parseSchema(schema)
  return { fingerprint: fingerprintOf(type).toString('hex'), meanings: meaningsOf(type) }
}

/** Why a topic that has had messages of one encoding cannot have those of the other, if it cannot. */
export function encodingClash(
  name: string,
  was: TopicEncoding | undefined,
  is: TopicEncoding | undefined,
): string | undefined {
  const change = was && was.fingerprint === is?.fingerprint ? meaningChange(was.meanings, is.meanings) : undefined
  return (
    change &&
    `The earlier and the new schema of "${name}" have one fingerprint, so their messages cannot be told apart, and ${change}. Rename that field, and keep its old name as an alias.`
  )
}
