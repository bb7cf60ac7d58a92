/** One sink's rows, as the job wrote them and as the replay gives them, in a form in which equal rows are equal texts. */
import { keyingOf, recordEncoders, type TakeRecord } from '../batch/connectors/kafka-sink.js'
import { eachRecord } from '../batch/connectors/kafka-source.js'
import type { EncodeRow } from '../batch/connectors/ports.js'
import { BadValueError } from '../engine/diagnostics/errors.js'
import { inputsOfSink } from '../engine/plan/sink-inputs.js'
import type { SinkStep } from '../engine/plan/steps.js'
import { type HeaderBytes, headersOf } from '../engine/records/envelope.js'
import type { Origin } from '../engine/task/ports.js'
import { printJson } from '../formats/json/print-any.js'
import { MessageCodecs, type MessageShape, messageFormatOf, type ValueDecoder } from '../formats/messages/codecs.js'
import { CONFLUENT_BYTES, SINGLE_OBJECT_BYTES } from '../formats/messages/framing.js'
import { bytesAsText } from '../formats/messages/message-fields.js'
import { messageShapeOf } from '../formats/messages/step-codecs.js'
import { Admin, partitionsOf, type RecordCursor } from '../kafka/index.js'
import { TIME_HEADER } from '../kafka/records/time-header.js'
import type { Spill } from '../store/spill.js'
import type { Audit } from './audit.js'
import { type ComparisonOutcome, RowComparison } from './comparison.js'
import type { AuditedInputs } from './inputs.js'
import type { CommittedProgress } from './job-progress.js'
import { type AuditScope, comparisonModeOf } from './scope.js'

export interface SinkVerdict extends ComparisonOutcome, Omit<AuditScope, 'excusesExtra'> {
  readonly sink: string
  readonly topic: string
}

const TIME = Buffer.from(TIME_HEADER)
const HEADER_BYTES = { confluent: CONFLUENT_BYTES, 'single-object': SINGLE_OBJECT_BYTES, bare: 0 }

export class SinkAudit {
  private readonly comparison: RowComparison
  private readonly isCompared: boolean
  private readonly codecs: MessageCodecs
  private readonly shape: MessageShape
  /** Left out where values are compared as they are: the replay's rows have no id. */
  private readonly idBytes: number
  /** Undefined for all but Avro, whose values are compared as they are. */
  private readonly bare: MessageShape | undefined
  private readonly keyHeaderBytes: number
  /** Retention or compaction may have removed rows. */
  private mayLackRows = false

  constructor(
    private readonly audit: Audit,
    readonly step: SinkStep,
    spill: Spill,
  ) {
    const way = comparisonModeOf(audit, step)
    this.isCompared = typeof way === 'string'
    this.comparison = new RowComparison(typeof way === 'string' ? way : 'rows', spill)
    this.codecs = new MessageCodecs(audit.messages, { signal: audit.signal })
    this.shape = messageShapeOf(step)
    const format = messageFormatOf(this.shape)
    this.idBytes = format.kind === 'protobuf' || format.kind === 'jsonSchema' ? CONFLUENT_BYTES : 0
    // Framing the replay's rows would register their schema.
    const bare = format.kind === 'avro' ? { ...format, framing: 'bare' as const } : undefined
    this.bare = bare && { ...this.shape, format: bare }
    const framing =
      (format.kind === 'avro' && format.framing) || (audit.messages.registry ? 'confluent' : 'single-object')
    this.keyHeaderBytes = bare?.key ? HEADER_BYTES[framing] : 0
  }

  async readActual(): Promise<void> {
    if (this.step.topicOf) return
    const { cluster, record, signal } = this.audit
    const admin = new Admin(cluster)
    const { topic, starts } = record.sinks[this.step.name]
    const places = partitionsOf(await admin.describeTopic(topic, signal))
    const earliest = await admin.listOffsets(places, 'earliest', signal)
    const ends = await admin.listOffsets(places, 'highWatermark', signal)
    const compacts = (await admin.describeConfigs(topic, signal))['cleanup.policy'].includes('compact')
    const decoder = this.codecs.decoder(this.bare ? this.shape : {}, undefined, topic)
    this.mayLackRows = compacts && this.comparison.way !== 'table'
    for (const [partition, place] of places.entries()) {
      const start = starts[partition] ?? 0
      this.mayLackRows ||= earliest[partition] > start
      const stretch = { ...place, offset: Math.max(start, earliest[partition]), endOffset: ends[partition] }
      const visit = (found: RecordCursor): void => this.takeActual(found, partition, decoder)
      await eachRecord(cluster, stretch, decoder, visit, async () => {}, signal)
    }
  }

  private takeActual(record: RecordCursor, partition: number, decoder: ValueDecoder): void {
    const { bytes, offset, timestamp, valueStart, valueEnd } = record
    const header = record.findHeader(TIME) ? bytes.toString('latin1', record.headerStart, record.headerEnd) : ''
    const time = /^-?\d+$/.test(header) ? Number(header) : undefined
    if (time !== undefined && !this.isCompared) return
    const key = record.keyIsNull ? null : bytes.toString('latin1', record.keyStart + this.keyHeaderBytes, record.keyEnd)
    let text: string | null
    try {
      text = record.valueIsNull
        ? null
        : textOf(this.bare && decoder, bytes, valueStart + this.idBytes, valueEnd) + headersText(record)
    } catch (error) {
      if (!(error instanceof BadValueError)) throw error
      text = `(it cannot be read: ${error.message})`
    }
    this.comparison.addActual({ key, time, text }, { partition, offset, timestamp })
  }

  async expecting(progress: CommittedProgress, inputs: AuditedInputs): Promise<(origin: Origin) => EncodeRow> {
    if (!this.isCompared) return () => () => {}
    const { audit, step, bare, codecs, comparison } = this
    const decoder = bare && codecs.decoder(bare)
    const sinkInputs = inputsOfSink(audit.plan, step)
    const takerFor = (sinkInput: string): TakeRecord => {
      const stage = sinkInputs.find(({ id }) => id === sinkInput)?.stage
      const bounds = stage && comparison.way !== 'table' ? progress.boundsOf(stage) : undefined
      return ({ bytes, keyEnd, valueEnd, headerCount, hasKey, hasValue }, _out, { time }) => {
        if (bounds && time >= bounds.limit) return
        const key = hasKey ? bytes.toString('latin1', 0, keyEnd) : null
        const text = hasValue
          ? textOf(decoder, bytes, keyEnd + this.idBytes, valueEnd) +
            headersText({ bytes, headerCount, headersStart: valueEnd })
          : null
        comparison.addExpected({ key, time: Math.floor(time), text }, bounds ? time < bounds.due : inputs.isDue)
      }
    }
    const encoders = await recordEncoders(codecs, undefined, bare ?? this.shape, keyingOf(audit.plan, step), takerFor)
    return ({ id }) => encoders.get(id) as EncodeRow
  }

  async compare(scope: AuditScope): Promise<SinkVerdict> {
    const { audit, step, mayLackRows } = this
    const [{ stage }, ...others] = inputsOfSink(audit.plan, step)
    const keysAreInOrder =
      others.length === 0 && step.key === undefined && stage !== undefined && stage.step.kind !== 'join'
    const excusesMissing = !mayLackRows ? 'never' : keysAreInOrder ? 'beforeFirstOfKey' : 'always'
    const outcome = await this.comparison.run({ ...scope, excusesMissing }, audit.signal)
    const { unchecked, from, until } = scope
    const which = keysAreInOrder ? "before a key's first row that is left" : 'at all'
    const note = `Retention or compaction may have removed rows, so missing ones are not looked for ${which}.`
    const notes = mayLackRows ? [...scope.notes, note] : scope.notes
    return { sink: step.name, topic: audit.record.sinks[step.name].topic, unchecked, from, until, notes, ...outcome }
  }
}

function textOf(decoder: ValueDecoder | undefined, bytes: Buffer, start: number, end: number): string {
  return decoder ? printJson(decoder.decode(bytes, start, end)) : bytesAsText(bytes.subarray(start, end))
}

function headersText(message: HeaderBytes): string {
  const headers = headersOf(message).map(([name, value]) => [name, value && bytesAsText(value)])
  return headers.length === 0 ? '' : ` with headers ${JSON.stringify(headers)}`
}
