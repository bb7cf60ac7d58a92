import type { SinkStep, SourceStep } from '../../engine/plan/steps.js'
import type { KeyDecoder, MessageCodecs, MessageShape, ValueDecoder } from './codecs.js'

export interface SourceCodec {
  readonly values: ValueDecoder
  /** Of a table, for its deletions. */
  readonly keys: KeyDecoder | undefined
}

export function messageShapeOf({ schema, formats }: SourceStep | SinkStep): MessageShape {
  return { schema: schema?.avro, format: formats.find(({ medium }) => medium === 'message') }
}

export function sourceCodec(codecs: MessageCodecs, step: SourceStep, wanted?: readonly string[]): SourceCodec {
  const shape = messageShapeOf(step)
  return { values: codecs.decoder(shape, wanted), keys: step.tableKey && codecs.keyDecoder(shape, step.tableKey) }
}
