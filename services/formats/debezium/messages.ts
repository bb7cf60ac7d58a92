/** Debezium's events in a topic. Whether they are JSON or Avro, each message's first byte tells. */

import type { SourceStep } from '../../engine/plan/steps.js'
import type { Envelope } from '../../engine/records/envelope.js'
import type { MessageTarget } from '../../engine/task/source-input.js'
import type { ValueType } from '../../engine/types/value-type.js'
import { parseJson } from '../json/parse.js'
import type { KeyDecoder, MessageCodecs, ValueDecoder } from '../messages/codecs.js'
import { CapturedChanges, type ChangePlace } from './changes.js'
import type { DebeziumFormat } from './format.js'

export class CapturedMessages {
  readonly values: ValueDecoder
  private readonly changes: CapturedChanges
  private readonly keys: KeyDecoder
  private type: ValueType | undefined
  private isKeyChecked = false

  constructor(codecs: MessageCodecs, step: SourceStep, format: DebeziumFormat, topic: string | undefined) {
    const onType = (type: ValueType): void => {
      this.type = type.kind === 'unknown' ? undefined : type
    }
    this.values = codecs.decoder({ onType }, undefined, topic)
    this.keys = codecs.keyDecoder({}, [], topic)
    this.changes = new CapturedChanges(step, format)
  }

  /** The message has a value. It throws as a decoder does. */
  deliver(
    message: Envelope & { readonly valueStart: number; readonly valueEnd: number },
    into: MessageTarget,
    place: ChangePlace,
  ): boolean {
    const { bytes, keyIsNull, keyStart, keyEnd } = message
    const event = this.values.decode(bytes, message.valueStart, message.valueEnd)
    if (!this.isKeyChecked && !keyIsNull) {
      const key = this.keys.asWritten(bytes, keyStart, keyEnd)
      this.changes.checkKey(typeof key === 'string' && key.startsWith('{') ? parseJson(key) : key)
      this.isKeyChecked = true
    }
    return this.changes.deliver(event, this.type, into, place)
  }
}
