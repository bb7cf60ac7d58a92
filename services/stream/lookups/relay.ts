/**
 * Takes a question to whichever worker has its task, through a topic that every worker reads. Workers thus need no way to one
 * another, and no login but Kafka's.
 */
import { randomUUID } from 'node:crypto'
import { sleep } from '../../engine/concurrency/abort.js'
import { messageOf, TidemarkError } from '../../engine/diagnostics/errors.js'
import { decodeValue, encodeValue } from '../../engine/values/codec.js'
import {
  Admin,
  type Cluster,
  Fetcher,
  IdempotentProducer,
  maxRecordBytes,
  Outbox,
  type OutputTopic,
} from '../../kafka/index.js'
import { createInternalTopics, internalTopic } from '../job/internal-topics.js'
import type { LookupRequest, LookupResponse } from './answer.js'

/** Undefined if this worker does not run the task. */
export type AskHere = (question: LookupRequest) => Promise<Uint8Array | undefined>

/** A task that is moving has no owner for a while, so a question is put again. */
const REPEAT_MS = 1000
const GIVE_UP_MS = 20_000
const RETRY_MS = 5000
/** A message's key is one of these, and the question's id. */
const [QUESTION, ANSWER] = ['q', 'a']

export class LookupRelay {
  private readonly waiting = new Map<string, (answer: Uint8Array) => void>()
  private topic: OutputTopic | undefined
  private producer: IdempotentProducer | undefined
  private trouble = 'it is not ready yet.'

  constructor(
    private readonly cluster: Cluster,
    private readonly appId: string,
    private readonly askHere: AskHere,
    private readonly closed: AbortSignal,
  ) {}

  /** It never rejects: the job goes on without it. */
  async run(): Promise<void> {
    const { cluster, closed } = this
    while (!closed.aborted) {
      const fetcher = new Fetcher(cluster)
      try {
        await this.listen(fetcher)
      } catch (error) {
        this.trouble = messageOf(error)
      }
      this.topic = undefined
      fetcher.close()
      await sleep(RETRY_MS, [closed]).catch(() => {})
    }
    this.producer?.close()
  }

  async ask(question: LookupRequest): Promise<unknown[]> {
    const id = randomUUID()
    const relayed = new Promise<Uint8Array>((resolve) => this.waiting.set(id, resolve))
    const done = new AbortController()
    try {
      for (const deadline = Date.now() + GIVE_UP_MS; Date.now() < deadline; ) {
        let bytes = await this.askHere(question)
        if (bytes === undefined) {
          this.send(QUESTION + id, encodeValue(question))
          bytes = (await Promise.race([relayed, sleep(REPEAT_MS, [this.closed, done.signal])])) ?? undefined
        }
        const answer = bytes && (decodeValue(Buffer.from(bytes)) as LookupResponse)
        if (answer && 'error' in answer) throw new TidemarkError(answer.error)
        if (answer) return answer.found
      }
    } finally {
      done.abort()
      this.waiting.delete(id)
    }
    const topic = internalTopic(this.appId, 'queries')
    throw new TidemarkError(
      this.topic
        ? `No worker has answered for task ${question.task}, which may be restoring.`
        : `Other workers are asked through topic "${topic}", and ${this.trouble}`,
    )
  }

  private async listen(fetcher: Fetcher): Promise<void> {
    const { appId, closed } = this
    const admin = new Admin(this.cluster)
    const place = { topic: internalTopic(appId, 'queries'), partition: 0 }
    await createInternalTopics(admin, appId, ['queries'], 1, closed)
    const [offset] = await admin.listOffsets([place], 'highWatermark', closed)
    const feed = fetcher.feed()
    feed.add({ ...place, offset })
    this.topic = await admin.outputTopic(place.topic, undefined, closed)
    for (;;) {
      await feed.ready(undefined, closed)
      const records = feed.take()?.records
      while (records?.next()) {
        const key = records.bytes.toString('latin1', records.keyStart, records.keyEnd)
        if (key[0] === ANSWER) this.waiting.get(key.slice(1))?.(records.value() as Buffer)
        else if (key[0] === QUESTION)
          void this.answer(key.slice(1), decodeValue(records.value() as Buffer) as LookupRequest)
      }
    }
  }

  private async answer(id: string, question: LookupRequest): Promise<void> {
    const bytes = await this.askHere(question)
    if (bytes === undefined || this.topic === undefined) return
    const error = `The answer has ${bytes.length} bytes, which is more than topic "${this.topic.name}" takes. Ask for fewer keys.`
    this.send(
      ANSWER + id,
      bytes.length + id.length < maxRecordBytes(this.topic) ? Buffer.from(bytes) : encodeValue({ error }),
    )
  }

  private send(key: string, value: Buffer): void {
    if (this.topic === undefined || value.length + key.length > maxRecordBytes(this.topic)) return
    const outbox = new Outbox()
    outbox.partition(this.topic, 0).add({ key, value })
    this.producer ??= new IdempotentProducer(this.cluster)
    const { producer } = this
    // The question is put again, and the next message goes through a new producer.
    producer.send(outbox, this.closed).catch(() => {
      producer.close()
      if (this.producer === producer) this.producer = undefined
    })
  }
}
