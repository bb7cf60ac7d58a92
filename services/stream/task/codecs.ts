import type { Log } from '../../engine/log.js'
import { fieldsUsed } from '../../engine/plan/fields.js'
import { downstreamOf, type Plan } from '../../engine/plan/plan.js'
import { isKeyed, type SinkStep, type SourceStep } from '../../engine/plan/steps.js'
import {
  type KeyDecoder,
  MessageCodecs,
  type MessageEncoder,
  type MessageShape,
  type ValueDecoder,
} from '../../formats/messages/codecs.js'
import type { JobSettings } from '../settings.js'

export interface SourceCodec {
  readonly values: ValueDecoder
  /** Of a table, for its deletions. */
  readonly keys: KeyDecoder | undefined
}

/** A thread's decoders and encoders. */
export interface Codecs {
  source(step: SourceStep): SourceCodec
  /** For rows whose key has these fields. */
  sink(step: SinkStep, keyFields: readonly string[]): MessageEncoder
}

export function messageShapeOf({ schema, formats }: SourceStep | SinkStep): MessageShape {
  return { schema: schema?.avro, format: formats.find(({ medium }) => medium === 'message') }
}

export function sourceCodec(codecs: MessageCodecs, plan: Plan, step: SourceStep): SourceCodec {
  const { named, complete } = fieldsUsed(plan, step)
  const shape = messageShapeOf(step)
  return {
    values: codecs.decoder(shape, complete ? named : undefined),
    keys: step.tableKey && codecs.keyDecoder(shape, step.tableKey),
  }
}

/** Registers the sinks' schemas, if there is a registry, and waits out its outages. */
export async function prepareCodecs(plan: Plan, settings: JobSettings, log: Log, signal: AbortSignal): Promise<Codecs> {
  const codecs = new MessageCodecs(settings.messages, { log, signal })
  const sources = new Map(plan.sources.map((step) => [step, sourceCodec(codecs, plan, step)]))
  const idOf = (step: SinkStep, keyFields: readonly string[]): string => JSON.stringify([step.name, keyFields])
  const sinks = new Map<string, MessageEncoder>()
  for (const origin of plan.steps) {
    if (origin.kind !== 'source' && !isKeyed(origin)) continue
    for (const step of downstreamOf(plan, origin.id).filter((each) => each.kind === 'sink')) {
      const keyFields = step.key ?? (origin.kind === 'source' ? (origin.tableKey ?? []) : origin.keys[0])
      sinks.set(
        idOf(step, keyFields),
        await codecs.encoder(settings.outputs[step.name], messageShapeOf(step), keyFields),
      )
    }
  }
  return {
    source: (step) => sources.get(step) as SourceCodec,
    sink: (step, keyFields) => sinks.get(idOf(step, keyFields)) as MessageEncoder,
  }
}
