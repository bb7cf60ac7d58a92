import { unlessAborted } from '../engine/concurrency/abort.js'
import { TidemarkError } from '../engine/diagnostics/errors.js'
import { NO_EPOCH, placeOf, type TopicPartition } from './config.js'
import type { CheckedMetadata } from './cross-checked-metadata.js'
import { TopicMissingError, TopicReplacedError } from './errors.js'
import { check, ErrorCode } from './protocol/codes.js'
import type { TopicMetadata } from './protocol/metadata.js'
import { Retry } from './retry.js'

export const MAX_AGE_MS = 10_000
/** Brokers learn of changes at different times, so a topic counts as gone only when it stays gone. */
const DOUBT_MS = 3000

export interface Leader {
  readonly address: string
  readonly leaderEpoch: number
  readonly topicId: string
  /** When the brokers were asked, by `Date.now()`. It may have been deposed since. */
  readonly askedAt: number
  /** Whether any other broker could take its place. */
  readonly isReplicated: boolean
}

/** A partition, of the topic with this id if one is given. */
export interface PartitionOf extends TopicPartition {
  readonly topicId?: string
  /** A leader epoch that it is known to have had. A leader of an earlier one is deposed. */
  readonly epoch?: number
}

/** Whether the topic exists. Throws for any other failure. */
export function exists({ code, name }: TopicMetadata): boolean {
  if (code === ErrorCode.unknownTopicOrPartition) return false
  if (code === ErrorCode.invalidTopic) {
    throw new TidemarkError(`"${name}" cannot be a topic's name. Use up to 249 letters, digits, ".", "_" and "-".`)
  }
  check(code, { action: `describe topic "${name}"`, operation: 'Describe', topic: name })
  return true
}

interface MetadataSource {
  metadata(topics: readonly string[]): Promise<CheckedMetadata>
  addressOf(broker: number): string | undefined
}

/** Which broker leads each partition. Topics are looked up one by one, so that trouble with one touches no other. */
export class Leaders {
  private readonly topics = new Map<string, { readonly metadata: Promise<CheckedMetadata>; askedAt: number }>()
  /** The latest leader epoch seen, by topic id and partition. */
  private readonly epochs = new Map<string, number>()
  private readonly doubts = new Map<string, { readonly since: number; readonly last: number }>()

  constructor(private readonly cluster: MetadataSource) {}

  /** One attempt. With `since`, a leader that could have been deposed is one that the brokers named at that time or later. */
  async of(place: PartitionOf, signal?: AbortSignal, since = -Infinity): Promise<Leader> {
    const leader = await this.lookUp(place, signal, Date.now() - MAX_AGE_MS)
    return leader.isReplicated && leader.askedAt < since ? this.lookUp(place, signal, since) : leader
  }

  private async lookUp(place: PartitionOf, signal: AbortSignal | undefined, since: number): Promise<Leader> {
    const { topic, partition, topicId } = place
    let known = this.topics.get(topic)
    if (!known || known.askedAt < since) {
      known = { askedAt: Date.now(), metadata: this.cluster.metadata([topic]) }
      this.topics.set(topic, known)
    }
    const { askedAt } = known
    try {
      const { topics, isConfirmed } = await unlessAborted(known.metadata, [signal])
      const [metadata] = topics
      if (!exists(metadata)) throw this.onceCertain(place, new TopicMissingError(topic))
      if (topicId !== undefined && topicId !== metadata.id) {
        throw this.onceCertain(place, new TopicReplacedError(topic, topicId, metadata.id))
      }
      if (!metadata.partitions[partition]) throw this.onceCertain(place, new TopicMissingError(topic, partition))
      this.doubts.delete(keyOf(place))
      const { leader, leaderEpoch, replicas, inSync } = metadata.partitions[partition]
      const address = this.cluster.addressOf(leader)
      if (address === undefined) throw new Retry(`No broker leads ${placeOf(place)}`)
      // A leader that is cut off cannot shrink its set of replicas in sync, so one that is alone in it is not cut off.
      if (!isConfirmed && inSync > 1) throw new Retry(`No second broker confirms who leads ${placeOf(place)}`)
      const key = `${metadata.id} ${partition}`
      if (leaderEpoch < Math.max(this.epochs.get(key) ?? NO_EPOCH, place.epoch ?? NO_EPOCH))
        throw new Retry(`The brokers name a deposed leader for ${placeOf(place)}`)
      this.epochs.set(key, leaderEpoch)
      return { address, leaderEpoch, topicId: metadata.id, askedAt, isReplicated: replicas > 1 }
    } catch (error) {
      if (this.topics.get(topic) === known) this.forget(topic)
      throw error
    }
  }

  /** Call it when a leader fails or refuses. */
  forget(topic: string): void {
    this.topics.delete(topic)
  }

  private onceCertain(place: PartitionOf, error: Error): Error {
    const now = Date.now()
    const earlier = this.doubts.get(keyOf(place))
    const since = earlier && now - earlier.last < MAX_AGE_MS ? earlier.since : now
    this.doubts.set(keyOf(place), { since, last: now })
    return now - since >= DOUBT_MS ? error : new Retry(`The brokers do not know ${placeOf(place)}`)
  }
}

function keyOf({ topic, partition, topicId }: PartitionOf): string {
  return `${topic} ${partition} ${topicId}`
}
