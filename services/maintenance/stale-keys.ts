/** The keys that a table's topic holds, and that the rebuilt table does not have. Publishing its rows again would leave them there. */

import { keyingOf, recordEncoders } from '../batch/connectors/kafka-sink.js'
import type { EncodeRow } from '../batch/connectors/ports.js'
import { mergeBlocks } from '../batch/merge-blocks.js'
import { TidemarkError } from '../engine/diagnostics/errors.js'
import { inputsOfSink } from '../engine/plan/sink-inputs.js'
import { ownerOf } from '../engine/plan/step-queries.js'
import type { SinkStep } from '../engine/plan/steps.js'
import { byTimeAndKey, EntryCursor, REMOVAL } from '../engine/runs/block.js'
import { EntryBuffer } from '../engine/runs/entry-buffer.js'
import { MessageCodecs } from '../formats/messages/codecs.js'
import { messageShapeOf } from '../formats/messages/step-codecs.js'
import { Admin, Outbox, type TransactionalProducer } from '../kafka/index.js'
import { TIME_HEADER } from '../kafka/records/time-header.js'
import { committedRecords } from '../kafka/topic-records.js'
import type { Extent, Spill } from '../store/spill.js'
import type { JobRecord } from '../stream/job/job-record.js'
import type { Maintained } from './job.js'

const SORTED_BYTES = 2 ** 20
const TIME = Buffer.from(TIME_HEADER)
/** After every partition's. */
const TABLE_LANE = 2 ** 30

/** Whether all that a sink's topic holds is of tables that are rebuilt. */
export function isRebuiltWhole({ plan, record }: Maintained, rebuilt: ReadonlySet<string>, sink: SinkStep): boolean {
  const sharing = plan.sinks.filter(({ name }) => record.sinks[name].topic === record.sinks[sink.name].topic)
  return sharing.every(
    (each) => !each.topicOf && inputsOfSink(plan, each).every(({ id, isTable }) => isTable && rebuilt.has(id)),
  )
}

/** Among other rows a table's stale keys cannot be told. `job` has the record that it will have. */
export function refuseStaleKeys(job: Maintained, rebuilt: ReadonlySet<string>, permitted: readonly string[]): void {
  const { plan, record } = job
  for (const sink of plan.sinks) {
    const { name } = sink
    const table = inputsOfSink(plan, sink).find(({ id, isTable }) => isTable && rebuilt.has(id))
    const isNew = record.sinks[name].since === record.generation
    if (!table || isNew || permitted.includes(name) || isRebuiltWhole(job, rebuilt, sink)) continue
    throw new TidemarkError(
      `Sink "${name}" does not have one topic for rebuilt tables alone, so the keys that "${ownerOf(table.id)}" no longer has cannot be found and deleted. ` +
        `Rebuild the topic's other tables too with --step, or give the sink a new topic. If the table loses no key, add --same-keys ${name}.`,
    )
  }
}

export class StaleKeys {
  private readonly buffer = new EntryBuffer(byTimeAndKey)
  private readonly blocks: Extent[] = []
  private readonly stale: Extent[] = []

  constructor(
    private readonly job: Maintained,
    private readonly stored: JobRecord['sinks'][string],
    private readonly spill: Spill,
  ) {}

  private get topic(): string {
    return this.stored.topic
  }

  /** By origin: what takes the table's rows. */
  encoders(sink: SinkStep): Promise<ReadonlyMap<string, EncodeRow>> {
    const { plan, messages, signal } = this.job
    const codecs = new MessageCodecs(messages, { signal })
    return recordEncoders(
      codecs,
      this.topic,
      messageShapeOf(sink),
      keyingOf(plan, sink),
      () =>
        ({ bytes, keyEnd }) =>
          this.add(bytes.toString('latin1', 0, keyEnd), TABLE_LANE, 0, 0),
    )
  }

  /** Once the table has given all its rows. Only what the job has written counts. */
  async find(): Promise<void> {
    const { cluster, signal } = this.job
    const { starts } = this.stored
    for await (const { records, partition } of committedRecords(
      cluster,
      await new Admin(cluster).describeTopic(this.topic, signal),
      signal,
    )) {
      while (records.next()) {
        if (records.keyIsNull || records.offset < (starts[partition] ?? 0) || !records.findHeader(TIME)) continue
        this.add(
          records.bytes.toString('latin1', records.keyStart, records.keyEnd),
          partition,
          records.offset,
          records.valueIsNull ? REMOVAL : 0,
        )
      }
    }
    this.seal(this.blocks)
    let last: { key: string; lane: number; flags: number } | undefined
    const endKey = (): void => {
      if (last && last.lane !== TABLE_LANE && !(last.flags & REMOVAL)) this.add(last.key, last.lane, 0, 0, this.stale)
    }
    const take = ({ key, lane, flags }: NonNullable<typeof last>): void => {
      if (key !== last?.key) endKey()
      last = { key, lane, flags }
    }
    await mergeBlocks(this.spill, this.blocks, take, async () => signal.throwIfAborted())
    endKey()
    this.seal(this.stale)
  }

  /** Writes a tombstone for each, in a transaction that the caller commits. */
  async delete(producer: TransactionalProducer, time: number): Promise<void> {
    const { cluster, signal } = this.job
    const topic = await new Admin(cluster).outputTopic(this.topic, undefined, signal)
    const headers = [[TIME_HEADER, Buffer.from(String(Math.floor(time)))] as const]
    const outbox = new Outbox()
    for (const block of this.stale) {
      for (const entry = EntryCursor.over(this.spill.get(block)); entry.next(); )
        outbox.partition(topic, entry.lane).add({ key: Buffer.from(entry.key, 'latin1'), value: null, headers })
      await producer.write(outbox, signal)
    }
  }

  private add(key: string, lane: number, seq: number, flags: number, into = this.blocks): void {
    this.buffer.open({ time: 0, lane, seq, rest: '' }, key, flags)
    this.buffer.close()
    if (this.buffer.byteLength >= SORTED_BYTES) this.seal(into)
  }

  private seal(into: Extent[]): void {
    this.buffer.lend((block) => into.push(this.spill.put(block)))
  }
}
