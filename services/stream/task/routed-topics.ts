/** The topics that sinks' functions name. A step cannot wait for Kafka, so the first rows for a new one wait for the checkpoint. */
import { BadValueError, TidemarkError } from '../../engine/diagnostics/errors.js'
import type { SinkStep } from '../../engine/plan/steps.js'
import type { OutputTopic } from '../../kafka/index.js'
import { selects } from '../../kafka/topic-selection.js'
import { isInternalTopic } from '../job/internal-topics.js'
import type { ThreadContext } from './context.js'

/** The task starts again from its checkpoint, and its thread then knows what it did not know in time. */
export class StartAgainError extends TidemarkError {
  override name = 'StartAgainError'
}

interface Waiting {
  readonly step: SinkStep
  readonly topic: string
  readonly keyFields: readonly string[]
  send(): void
}

/** Each thread has one context. */
const known = new WeakMap<ThreadContext, Map<string, OutputTopic>>()

export class RoutedTopics {
  /** About how much waits. */
  byteCount = 0
  private waiting: Waiting[] = []
  private readonly topics: Map<string, OutputTopic>

  constructor(private readonly context: ThreadContext) {
    this.topics = known.get(context) ?? new Map()
    known.set(context, this.topics)
  }

  /** Undefined while any row waits, as it must not be overtaken. */
  find(topic: string): OutputTopic | undefined {
    return this.waiting.length === 0 ? this.topics.get(topic) : undefined
  }

  hold(row: Waiting, bytes: number): void {
    this.waiting.push(row)
    this.byteCount += bytes
  }

  /** Finds the topics and registers the schemas that rows wait for, and sends those rows. */
  async settle(signal: AbortSignal): Promise<void> {
    const { waiting } = this
    if (waiting.length === 0) return
    for (const { step, topic, keyFields } of waiting) {
      if (!this.topics.has(topic)) this.topics.set(topic, await this.describe(step, topic, signal))
      if (!this.context.codecs.sink(step, keyFields, topic)) await this.context.codecs.prepare(step, keyFields, topic)
    }
    signal.throwIfAborted()
    this.waiting = []
    this.byteCount = 0
    try {
      for (const { send } of waiting) send()
    } catch (error) {
      // It is too large for its topic, and only on its way from the source can its record be set aside.
      throw error instanceof BadValueError ? new StartAgainError(error.redacted) : error
    }
  }

  private async describe({ name }: SinkStep, topic: string, signal: AbortSignal): Promise<OutputTopic> {
    const { admin, settings } = this.context
    const routed = `Sink "${name}" routes a row to topic "${topic}"`
    const isOwn = isInternalTopic(settings.appId, topic)
    if (isOwn || Object.values(settings.inputs).some((selection) => selects(selection, topic)))
      throw new TidemarkError(`${routed}, which the job itself reads. Change the sink's topic function.`)
    const [found] = await admin.describeTopics([topic], signal)
    if (found) return admin.outputTopic(topic, undefined, signal)
    throw new TidemarkError(
      `${routed}, which does not exist. Create it, or change the sink's topic function, and start the job again.`,
    )
  }
}
