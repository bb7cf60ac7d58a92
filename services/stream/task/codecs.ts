import type { Log } from '../../engine/log.js'
import { feedersOf } from '../../engine/plan/feeders.js'
import { fieldsWanted } from '../../engine/plan/fields.js'
import type { Plan } from '../../engine/plan/plan.js'
import type { SinkStep, SourceStep } from '../../engine/plan/steps.js'
import { MessageCodecs, type MessageEncoder } from '../../formats/messages/codecs.js'
import { messageShapeOf, type SourceCodec, sourceCodec } from '../../formats/messages/steps.js'
import type { JobSettings } from '../settings.js'

/** A thread's decoders and encoders. */
export interface Codecs {
  source(step: SourceStep): SourceCodec
  /** For rows whose key has these fields. */
  sink(step: SinkStep, keyFields: readonly string[]): MessageEncoder
}

/** Registers the sinks' schemas, if there is a registry, and waits out its outages. */
export async function prepareCodecs(plan: Plan, settings: JobSettings, log: Log, signal: AbortSignal): Promise<Codecs> {
  const codecs = new MessageCodecs(settings.messages, { log, signal })
  const sources = new Map(
    plan.sources.map((step) => [step, sourceCodec(codecs, step, fieldsWanted(plan, step), settings.inputs[step.name])]),
  )
  const idOf = (step: SinkStep, keyFields: readonly string[]): string => JSON.stringify([step.name, keyFields])
  const sinks = new Map<string, MessageEncoder>()
  for (const step of plan.sinks) {
    for (const { keyFields } of feedersOf(plan, step)) {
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
