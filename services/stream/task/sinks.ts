import { BadValueError } from '../../engine/diagnostics/errors.js'
import { partitionOfBytes } from '../../engine/keys/murmur2.js'
import type { Address } from '../../engine/operators/sink-addressing.js'
import { inputsOfSink } from '../../engine/plan/sink-inputs.js'
import type { SinkStep } from '../../engine/plan/steps.js'
import { copyEnvelope } from '../../engine/records/envelope.js'
import { isFileLane, LANES_OF_A_KIND, Stamp } from '../../engine/records/order.js'
import type { Row } from '../../engine/records/schema.js'
import type { Origin, SinkTerminal } from '../../engine/task/ports.js'
import { copyValue } from '../../engine/values/codec.js'
import type { MessageEncoder } from '../../formats/messages/codecs.js'
import { OutgoingMessage } from '../../formats/messages/outgoing.js'
import {
  acceptedTimestamp,
  maxRecordBytes,
  type Outbox,
  type OutputTopic,
  RecordTooLargeError,
} from '../../kafka/index.js'
import { withTimeHeader } from '../../kafka/records/time-header.js'
import type { ThreadContext } from './context.js'
import type { RoutedTopics } from './routed-topics.js'

const LONGEST_TIME_HEADER = 40
/** What a row takes as an object, beside its bytes. */
const WAITING_BYTES = 400
const message = new OutgoingMessage()

export interface SinkParts {
  readonly task: number
  readonly outbox: Outbox
  readonly routes: RoutedTopics
  readonly context: ThreadContext
}

/** Encodes a sink's rows into the outbox of the task's next transaction. */
export function topicSink(step: SinkStep, origin: Origin, parts: SinkParts): SinkTerminal {
  const { job, codecs, plan } = parts.context
  const keyFields = step.key ?? origin.keyFields ?? []
  const isTable = inputsOfSink(plan, step).some((sinkInput) => sinkInput.id === origin.id && sinkInput.isTable)
  const usual = codecs.sink(step, keyFields) as MessageEncoder
  if (step.topicOf === undefined) return toTopic(job.sinks[step.name], usual)

  function toTopic(topic: OutputTopic, encoder: MessageEncoder): Required<SinkTerminal> {
    const { task, outbox } = parts
    const partitions = Array.from({ length: topic.partitions }, (_, partition) => outbox.partition(topic, partition))
    const limit = maxRecordBytes(topic) - LONGEST_TIME_HEADER
    const encode = (row: Row | null, stamp: Stamp, address?: Address): void => {
      message.make(encoder, isTable, row, stamp, address)
      // As a bad value, it is given its step, key and time.
      if (message.end > limit) throw new BadValueError(new RecordTooLargeError(topic.name, message.end, limit).message)
    }
    const write = (row: Row | null, stamp: Stamp, address?: Address): void => {
      encode(row, stamp, address)
      const { bytes, hasKey, keyEnd, valueEnd } = message
      if (row === null && !hasKey) return
      // Rows with no key keep the order of the partition that they came from.
      const partition = hasKey
        ? partitionOfBytes(bytes, 0, keyEnd, partitions.length)
        : (origin.stateful || isFileLane(stamp.lane) ? task : stamp.lane % LANES_OF_A_KIND) % partitions.length
      const time = Math.floor(stamp.time)
      const timestamp = step.timestamp === 'event' ? acceptedTimestamp(topic, time, outbox.now()) : outbox.now()
      partitions[partition].append(
        timestamp,
        hasKey ? bytes : null,
        0,
        keyEnd,
        row === null ? null : bytes,
        keyEnd,
        valueEnd,
        withTimeHeader(time, message.headerCount, bytes, valueEnd, message.end),
      )
    }
    return { push: write, check: encode, remove: (stamp) => write(null, stamp) }
  }

  const terminals = new Map<string, Required<SinkTerminal>>()
  const terminalOf = (name: string): Required<SinkTerminal> | undefined => {
    const topic = parts.routes.find(name)
    const encoder = topic && !terminals.has(name) && codecs.sink(step, keyFields, name)
    if (encoder) terminals.set(name, toTopic(topic, encoder))
    return topic && terminals.get(name)
  }
  const check: SinkTerminal['push'] = (row, stamp, address) => {
    const terminal = terminals.get(address?.topic as string) ?? terminalOf(address?.topic as string)
    if (terminal) terminal.check(row, stamp, address)
    else message.make(usual, isTable, row, stamp, address)
  }
  const push: SinkTerminal['push'] = (row, stamp, address) => {
    const topic = address?.topic as string
    const terminal = terminalOf(topic)
    if (terminal) return terminal.push(row, stamp, address)
    check(row, stamp, address)
    const at = Object.assign(new Stamp(), stamp, { envelope: stamp.envelope && copyEnvelope(stamp.envelope) })
    const [copy, to] = [copyValue({ ...row }), copyValue(address)]
    parts.routes.hold({ step, topic, keyFields, send: () => push(copy, at, to) }, message.end + WAITING_BYTES)
  }
  return { push, check }
}
