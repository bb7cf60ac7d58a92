import type { Log } from '../../engine/diagnostics/log.js'
import type { Plan } from '../../engine/plan/plan.js'
import { fieldsWanted } from '../../engine/plan/projection.js'
import { inputsOfSink } from '../../engine/plan/sink-inputs.js'
import type { SinkStep, SourceStep } from '../../engine/plan/steps.js'
import { MessageCodecs, type MessageEncoder } from '../../formats/messages/codecs.js'
import { messageShapeOf, type SourceCodec, sourceCodec } from '../../formats/messages/step-codecs.js'
import type { JobSettings } from '../settings.js'

/** A thread's decoders and encoders. */
export interface Codecs {
  source(step: SourceStep, topic: string): SourceCodec
  /**
   * For rows whose key has these fields. A sink that routes has one for each topic that has been prepared, and with no topic one
   * that only shows whether a row fits.
   */
  sink(step: SinkStep, keyFields: readonly string[], topic?: string): MessageEncoder | undefined
  prepare(step: SinkStep, keyFields: readonly string[], topic?: string): Promise<void>
}

/** Registers the sinks' schemas, if there is a registry, and waits out its outages. */
export async function prepareCodecs(plan: Plan, settings: JobSettings, log: Log, signal: AbortSignal): Promise<Codecs> {
  const messages = new MessageCodecs(settings.messages, { log, signal })
  const sources = new Map<string, SourceCodec>()
  const sinks = new Map<string, MessageEncoder>()
  const idOf = (step: SinkStep, keyFields: readonly string[], topic?: string): string =>
    JSON.stringify([step.name, keyFields, topic])
  const codecs: Codecs = {
    source(step, topic) {
      const id = `${step.name} ${topic}`
      if (!sources.has(id)) sources.set(id, sourceCodec(messages, step, fieldsWanted(plan, step), topic))
      return sources.get(id) as SourceCodec
    },
    sink: (step, keyFields, topic) => sinks.get(idOf(step, keyFields, topic)),
    async prepare(step, keyFields, topic) {
      const into = step.topicOf ? topic : settings.outputs[step.name]
      sinks.set(idOf(step, keyFields, topic), await messages.encoder(into, messageShapeOf(step), keyFields))
    },
  }
  // So that a format that cannot work is refused before the worker joins.
  for (const step of plan.sources) codecs.source(step, settings.inputs[step.name])
  for (const step of plan.sinks)
    for (const { keyFields } of inputsOfSink(plan, step)) await codecs.prepare(step, keyFields)
  return codecs
}
