import { TidemarkError } from '../engine/errors.js'
import type { Cluster } from './cluster.js'
import { placeOf, type TopicPartition } from './config.js'
import { TopicMissingError, TopicReplacedError } from './errors.js'
import { Code, check } from './protocol/codes.js'
import type { TopicMetadata } from './protocol/metadata.js'
import { Retry, unlessAborted } from './retry.js'

const MAX_AGE_MS = 10_000
/** Brokers learn of changes at different times, so a topic counts as gone only when it stays gone. */
const DOUBT_MS = 3000

export interface Leader {
  readonly address: string
  readonly leaderEpoch: number
  readonly topicId: string
  /** When to look again, by `Date.now()`. */
  readonly validUntil: number
}

/** A partition, of the topic with this id if one is given. */
export interface PartitionOf extends TopicPartition {
  readonly topicId?: string
}

/** Whether the topic exists. Throws for any other failure. */
export function exists({ code, name }: TopicMetadata): boolean {
  if (code === Code.unknownTopicOrPartition) return false
  if (code === Code.invalidTopic) {
    throw new TidemarkError(`"${name}" cannot be a topic's name. Use up to 249 letters, digits, ".", "_" and "-".`)
  }
  check(code, { action: `describe topic "${name}"`, operation: 'Describe', topic: name })
  return true
}

/** Which broker leads each partition. Topics are looked up one by one, so that trouble with one touches no other. */
export class Leaders {
  private readonly topics = new Map<string, { readonly metadata: Promise<TopicMetadata>; validUntil: number }>()
  private readonly doubts = new Map<string, { readonly since: number; readonly last: number }>()

  constructor(private readonly cluster: Cluster) {}

  /** One attempt. */
  async of(place: PartitionOf, signal?: AbortSignal): Promise<Leader> {
    const { topic, partition, topicId } = place
    let known = this.topics.get(topic)
    if (!known || Date.now() >= known.validUntil) {
      const metadata = this.cluster.metadata([topic]).then(({ topics }) => topics[0])
      known = { metadata, validUntil: Date.now() + MAX_AGE_MS }
      this.topics.set(topic, known)
    }
    try {
      const metadata = await unlessAborted(known.metadata, [signal])
      if (!exists(metadata)) throw this.onceCertain(place, new TopicMissingError(topic))
      if (topicId !== undefined && topicId !== metadata.id) {
        throw this.onceCertain(place, new TopicReplacedError(topic, topicId, metadata.id))
      }
      if (!metadata.partitions[partition]) throw this.onceCertain(place, new TopicMissingError(topic, partition))
      this.doubts.delete(keyOf(place))
      const { leader, leaderEpoch } = metadata.partitions[partition]
      const address = this.cluster.addressOf(leader)
      if (address === undefined) throw new Retry(`No broker leads ${placeOf(place)}`)
      return { address, leaderEpoch, topicId: metadata.id, validUntil: known.validUntil }
    } catch (error) {
      known.validUntil = 0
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
