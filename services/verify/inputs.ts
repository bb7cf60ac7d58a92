/** A job's input as the job took it: up to its positions, without its dead letters, with its retries, and late where it was. */
import { eachRecord, pushRecord, type Stretch, timestampOrder } from '../batch/connectors/kafka-source.js'
import type { Intake } from '../batch/connectors/ports.js'
import { BadValueError, OtherTypeError, TidemarkError } from '../engine/diagnostics/errors.js'
import { isReference } from '../engine/plan/plan.js'
import type { SourceStep } from '../engine/plan/steps.js'
import { forwardingTo } from '../engine/task/source-input.js'
import { eventTimeReader } from '../engine/time/event-time.js'
import { latenessDeadlineReader } from '../engine/time/lateness.js'
import { MessageCodecs } from '../formats/messages/codecs.js'
import { type SourceCodec, sourceCodec } from '../formats/messages/step-codecs.js'
import { eventTimeParser } from '../formats/text/parse-time.js'
import { timeOptionsOf } from '../formats/value-rules.js'
import { placeOf } from '../kafka/config.js'
import { Admin, partitionsOf, type RecordCursor, type TopicPartition } from '../kafka/index.js'
import type { Spill } from '../store/spill.js'
import type { DeployedJob } from '../stream/job/deployed-job.js'
import { internalTopic } from '../stream/job/internal-topics.js'
import { numberOfPartition, partitionNumbered } from '../stream/job/source-partitions.js'
import { readSideOutput } from '../stream/side-outputs/dead-letters.js'
import {
  isCurrent,
  NOT_A_RETRY,
  readSideOutputHeaders,
  type SideOutputHeaders,
} from '../stream/side-outputs/headers.js'
import type { SourcePosition } from '../stream/task/checkpoint-record.js'
import type { Audit } from './audit.js'
import type { CommittedProgress } from './job-progress.js'
import { OffsetList } from './offset-list.js'

type Fate = 'late' | 'deadLetters'
/** Whether a record of a source partition was kept, by its offset. */
type Fates = Readonly<Record<Fate, OffsetList>>

export type InputReader = Pick<Audit, keyof DeployedJob | 'plan' | 'messages'> & {
  /** A record that the job took, and that the topology now refuses, is an error. Otherwise it is left out. */
  readonly isStrict?: boolean
}
type Positions = Pick<CommittedProgress, 'positionsOf' | 'before' | 'last'>

export class AuditedInputs {
  /** Whether the job had committed the record that is being replayed before its sinks were read. */
  isDue = false
  /** Which records were late is no longer known. */
  lateIsTrimmed = false
  lacksSnapshot = false
  /** By source, if retention has removed records that the job read: none of them had a later time than this. */
  readonly lostUntil = new Map<SourceStep['name'], number>()
  /** By source: why no replay can have what the job had. */
  readonly spoilt = new Map<SourceStep['name'], string>()
  /** The tables with no time that changed while the job ran. A look-up in one depends on when it was made. */
  readonly changed = new Set<SourceStep['name']>()
  /** The sources that compaction has taken records from. */
  readonly compacted = new Set<SourceStep['name']>()
  /** By record: what became of its retries, in order. One that fails leaves a dead letter, and only that can be retried next. */
  private readonly retryFates = new Map<string, Fate[]>()
  private readonly fates = new Map<string, Fates>()
  private readonly admin: Admin

  private constructor(
    private readonly audit: InputReader,
    private readonly progress: Positions,
    private readonly spill: Spill,
  ) {
    this.admin = new Admin(audit.cluster)
  }

  static async of(audit: InputReader, progress: Positions, spill: Spill): Promise<AuditedInputs> {
    const inputs = new AuditedInputs(audit, progress, spill)
    for (const fate of ['deadLetters', 'late'] as const) {
      for await (const { kept } of readSideOutput(audit, fate)) {
        if (kept.step !== '') continue
        if (kept.retry === NOT_A_RETRY) inputs.fatesOf(kept.source, kept)[fate].add(kept.offset)
        else inputs.retryFates.set(idOf(kept), [...(inputs.retryFates.get(idOf(kept)) ?? []), fate])
      }
    }
    const late = await inputs.admin.describeTopic(internalTopic(audit.appId, 'late'), audit.signal)
    inputs.lateIsTrimmed = (await inputs.admin.listOffsets(partitionsOf(late), 'earliest', audit.signal)).some(Boolean)
    return inputs
  }

  /** For a replay without the snapshot that the job began from. */
  loseHistory(): void {
    for (const source of this.audit.plan.sources) {
      const { history } = this.audit.record.sources[source.name]
      if (history?.until !== undefined) this.lostUntil.set(source.name, history.until - 1)
      else if (history) this.spoil(source, 'began from a snapshot that is no longer there (name it with --from-state)')
    }
    this.lacksSnapshot = this.audit.record.origin !== undefined
  }

  async read(intake: Intake): Promise<void> {
    const { messages, signal } = this.audit
    const { source, wanted } = intake
    const [codecs, byTopic] = [new MessageCodecs(messages, { signal }), new Map<string, SourceCodec>()]
    const codecOf = (topic: string): SourceCodec => {
      if (!byTopic.has(topic)) byTopic.set(topic, sourceCodec(codecs, source, wanted, topic))
      return byTopic.get(topic) as SourceCodec
    }
    if (this.audit.record.sources[source.name].joined?.some(({ isGone }) => isGone))
      this.spoil(source, 'has read a topic that was deleted')
    for (const position of this.progress.positionsOf(source.name)) await this.readPartition(position, intake, codecOf)
    await this.readRetries(intake, codecOf)
  }

  private async readPartition(
    position: SourcePosition,
    intake: Intake,
    codecOf: (topic: string) => SourceCodec,
  ): Promise<void> {
    const { plan, record: job, signal } = this.audit
    const { source } = intake
    const { partition, topicId, offset: endOffset } = position
    const { starts, loaded, index, shifts, cut = -Infinity } = job.sources[source.name]
    const found = partitionNumbered(job.sources[source.name], partition)
    if (found === undefined) return
    const { topic } = found
    const place = { topic, topicId, partition: found.partition }
    const codec = codecOf(topic)
    const [earliest] = await this.admin.listOffsets([place], 'earliest', signal)
    const committed = this.progress
      .positionsOf(source.name, this.progress.before)
      .find((each) => each.partition === partition)
    const fates = this.fatesOf(source.name, place)

    // The first record that was in time shows how far the watermark had come, and so the records before it.
    const [timeOf, deadlineOf] = [
      eventTimeReader(source, eventTimeParser(timeOptionsOf(source.formats))),
      latenessDeadlineReader(plan, source),
    ]
    let firstDeadline: number | undefined
    const into: Intake['partition'] = {
      ...forwardingTo(intake.partition),
      push(row, lane, seq, timestamp, late, envelope) {
        if (cut > -Infinity && (timeOf?.(row) as number) < cut) return true
        const time = firstDeadline === undefined && !late ? timeOf?.(row) : undefined
        const inTime = intake.partition.push(row, lane, seq, timestamp, late, envelope)
        if (time !== undefined && time >= (job.from ?? -Infinity)) firstDeadline = deadlineOf(time)
        return inTime
      },
    }
    const order = timestampOrder(source)
    let count = 0
    let lastOffset = -1
    const skips = job.sources[source.name].skipped?.filter((skip) => skip.partition === partition) ?? []
    const offset = Math.max(earliest, starts?.[partition] ?? 0, ...skips.map(({ to }) => to))
    const stretch = { ...place, offset, endOffset }
    await this.each(stretch, intake, codec, (record) => {
      const timestamp = order(record)
      this.isDue = record.offset < (committed?.offset ?? 0)
      const fate = fates.deadLetters.has(record.offset)
        ? 'deadLetters'
        : fates.late.has(record.offset)
          ? 'late'
          : undefined
      this.replay(fate, record, (late) =>
        pushRecord(record, codec, into, index, partition, late, timestamp, shifts?.[partition]),
      )
      lastOffset = record.offset
      count++
    })

    if (job.mode === 'live' && loaded && lastOffset >= (loaded[partition] ?? 0)) this.changed.add(source.name)
    if (job.sources[source.name].skipped) this.spoil(source, 'has had records passed over by tidemark skip')
    if (count >= position.count) return
    if ((await this.admin.describeConfigs(topic, signal))['cleanup.policy'].includes('compact')) {
      this.compacted.add(source.name)
      // Compaction keeps each key's latest row, which is all that a lookup sees.
      if (!isReference(source)) this.spoil(source, 'has been compacted since the job read it')
      else this.lostUntil.set(source.name, -Infinity)
    } else if (isReference(source) || job.mode === 'bounded') this.spoil(source, 'has lost records to retention')
    else {
      const greatest =
        this.progress.last[partition % job.taskCount]?.snapshot.sources.get(source.name)?.greatest ?? Infinity
      const until = Math.min(greatest, (firstDeadline ?? Infinity) + (source.grace ?? 0))
      this.lostUntil.set(source.name, Math.max(until, this.lostUntil.get(source.name) ?? -Infinity))
    }
  }

  private async readRetries(intake: Intake, codecOf: (topic: string) => SourceCodec): Promise<void> {
    const { appId, record: job } = this.audit
    const { source } = intake
    const { index } = job.sources[source.name]
    for (const [task, checkpoint] of this.progress.last.entries()) {
      const stretch = {
        topic: internalTopic(appId, 'retries', job.topicSet),
        partition: task,
        offset: 0,
        endOffset: checkpoint?.retryOffset ?? 0,
      }
      await this.each(stretch, intake, codecOf(stretch.topic), (record) => {
        const kept = readSideOutputHeaders(record)
        const number =
          kept.source === source.name && isCurrent(kept, job)
            ? numberOfPartition(job.sources[source.name], kept)
            : undefined
        if (number === undefined) return
        if (isReference(source)) this.changed.add(source.name)
        const { offset, timestamp, place } = record
        this.isDue = offset < (this.progress.before[task]?.retryOffset ?? 0)
        Object.assign(record, { offset: kept.offset, timestamp: kept.timestamp, place: kept })
        try {
          const fates = this.retryFates.get(idOf(kept))
          const shift = job.sources[source.name].shifts?.[number]
          this.replay(fates?.[0], record, (late) =>
            pushRecord(record, codecOf(kept.topic), intake.partition, index, number, late, kept.timestamp, shift),
          )
          fates?.shift()
        } finally {
          Object.assign(record, { offset, timestamp, place })
        }
      })
    }
  }

  private each(
    stretch: Stretch,
    intake: Intake,
    codec: SourceCodec,
    visit: (record: RecordCursor) => void,
  ): Promise<void> {
    return eachRecord(this.audit.cluster, stretch, codec.values, visit, intake.progress, this.audit.signal)
  }

  /** A dead letter is left out even if the topology has been mended since: it counts only once it has been retried. */
  private replay(fate: Fate | undefined, { offset, place }: RecordCursor, push: (late: boolean) => void): void {
    try {
      if (fate !== 'deadLetters') push(fate === 'late')
    } catch (error) {
      if (!(error instanceof BadValueError)) throw error
      if (this.audit.isStrict && !(error instanceof OtherTypeError))
        throw new TidemarkError(`Offset ${offset} of ${placeOf(place)}: ${error.message}`, { cause: error })
    }
  }

  private spoil({ name }: SourceStep, how: string): void {
    this.spoilt.set(name, `source "${name}" ${how}`)
  }

  private fatesOf(source: string, { topic, partition }: TopicPartition): Fates {
    const key = `${partition} ${topic} ${source}`
    const fates = this.fates.get(key) ?? { late: new OffsetList(this.spill), deadLetters: new OffsetList(this.spill) }
    this.fates.set(key, fates)
    return fates
  }
}

const idOf = ({ source, topic, partition, offset }: SideOutputHeaders): string =>
  `${partition} ${offset} ${topic} ${source}`
