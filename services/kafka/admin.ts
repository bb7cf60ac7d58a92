import { TidemarkError } from '../engine/diagnostics/errors.js'
import { type Compression, DEFAULT_COMPRESSION, placeOf, type TopicPartition } from './config.js'
import { TopicMissingError } from './errors.js'
import { GroupAdmin } from './group-admin.js'
import { exists, type PartitionOf } from './leaders.js'
import { askLeaders, listOffsets, type OffsetKind } from './offsets.js'
import { check, ErrorCode } from './protocol/codes.js'
import { kafkajsCall } from './protocol/kafkajs.js'
import { REPLICATION_TIMEOUT_MS as timeout } from './protocol/produce.js'
import { byTopic, type Call } from './protocol/wire.js'
import type { OutputTopic } from './records/outbox.js'
import { Retry } from './retry.js'

export interface TopicDescription {
  readonly name: string
  readonly id: string
  readonly partitions: number
}

export interface TopicState extends TopicDescription {
  /** The sum of its partitions' leader epochs, which grows whenever one changes its leader. */
  readonly leaderChanges: number
}

export interface NewTopic {
  readonly name: string
  /** The cluster's default if left out. The replication factor always is. */
  readonly partitions?: number
  readonly configs?: Readonly<Record<string, string>>
  /** Settings that it does without if the cluster refuses them, as hosted ones do some. */
  readonly wishes?: Readonly<Record<string, string>>
}

interface TopicErrors {
  readonly topicErrors: readonly { topic: string; errorCode: number; errorMessage?: string | null }[]
}

interface Configs {
  readonly resources: readonly {
    readonly errorCode: number
    readonly configEntries: readonly { readonly configName: string; readonly configValue: string | null }[]
  }[]
}

interface Trimmed {
  readonly topics: readonly { topic: string; partitions: readonly { partition: number; errorCode: number }[] }[]
}

const TOPIC_RESOURCE = 2
/** INVALID_CONFIG and POLICY_VIOLATION. */
const REFUSED_SETTING = [40, 44]
/** Far longer than a broker takes to hear of a change to topics. */
const SPREAD_MS = 30_000

export function partitionsOf({ name, id, partitions }: TopicDescription): PartitionOf[] {
  return Array.from({ length: partitions }, (_, partition) => ({ topic: name, topicId: id, partition }))
}

/** Topics, offsets and groups. Every call waits out an outage until its signal aborts. It has nothing to close. */
export class Admin extends GroupAdmin {
  /** In the order given, with undefined for a topic that does not exist. */
  async describeTopics(names: readonly string[], signal?: AbortSignal): Promise<(TopicDescription | undefined)[]> {
    const topics = await this.topicStates(names, signal)
    return topics.map((topic) => topic && { name: topic.name, id: topic.id, partitions: topic.partitions })
  }

  topicStates(names: readonly string[], signal?: AbortSignal): Promise<(TopicState | undefined)[]> {
    return this.cluster.shared.retry(async () => {
      const { topics } = await this.cluster.metadata([...new Set(names)], signal)
      return names.map((name) => {
        const topic = topics.find((each) => each.name === name)
        if (!topic || !exists(topic)) return undefined
        const leaderChanges = topic.partitions.reduce((sum, { leaderEpoch }) => sum + leaderEpoch, 0)
        return { name, id: topic.id, partitions: topic.partitions.length, leaderChanges }
      })
    }, signal)
  }

  /** Every topic that the login may describe. */
  allTopics(signal?: AbortSignal): Promise<TopicDescription[]> {
    return this.cluster.shared.retry(async () => {
      const { topics } = await this.cluster.metadata(null, signal)
      return topics.filter(exists).map(({ name, id, partitions }) => ({ name, id, partitions: partitions.length }))
    }, signal)
  }

  /** Throws `TopicMissingError`. */
  async describeTopic(name: string, signal?: AbortSignal): Promise<TopicDescription> {
    const [topic] = await this.describeTopics([name], signal)
    if (!topic) throw new TopicMissingError(name)
    return topic
  }

  /**
   * Creates those that do not exist, and waits until all their partitions answer. Topics that exist, or that another
   * worker creates meanwhile, are described as they are, and need no permission to create.
   */
  async createTopics(wanted: readonly NewTopic[], signal?: AbortSignal): Promise<TopicDescription[]> {
    const names = wanted.map((topic) => topic.name)
    const before = await this.describeTopics(names, signal)
    const missing = wanted.filter((_, index) => !before[index])
    if (missing.length > 0) await this.create(missing, signal)
    const topics = await this.untilSpread(names, (topic) => topic !== undefined, signal)
    const described = topics.filter((topic) => topic !== undefined)
    await this.listOffsets(described.flatMap(partitionsOf), 'highWatermark', signal)
    return described
  }

  /** Every setting of a topic, defaults included. */
  async describeConfigs(topic: string, signal?: AbortSignal): Promise<Record<string, string>> {
    const resources = [{ type: TOPIC_RESOURCE, name: topic }]
    const call = await kafkajsCall<Configs>('DescribeConfigs', 2, { resources })
    const ask = async (address: string): Promise<Record<string, string>> => {
      const [{ errorCode, configEntries }] = (await this.cluster.shared.send(address, call, signal)).resources
      check(errorCode, { action: `give the settings of topic "${topic}"`, operation: 'DescribeConfigs', topic })
      return Object.fromEntries(configEntries.map((entry) => [entry.configName, entry.configValue ?? '']))
    }
    // A partition's leader has heard of a new topic, where another broker may not have.
    return (await askLeaders(this.cluster, [{ topic, partition: 0 }], ask, signal))[0]
  }

  /** What an outbox needs to know to write to a topic. */
  async outputTopic(name: string, compression?: Compression, signal?: AbortSignal): Promise<OutputTopic> {
    const topic = await this.describeTopic(name, signal)
    const configs = await this.describeConfigs(name, signal)
    // Kafka 3.6 split the one limit on timestamps in two, and 4.0 removed it.
    const limit = (side: string): number =>
      Math.min(...[side, 'difference'].map((which) => Number(configs[`message.timestamp.${which}.max.ms`] ?? Infinity)))
    return {
      ...topic,
      maxMessageBytes: Number(configs['max.message.bytes']),
      timestampLimits: { before: limit('before'), after: limit('after') },
      compression: compression ?? this.cluster.config.compression ?? DEFAULT_COMPRESSION,
    }
  }

  /** A topic that does not exist is no error. */
  async deleteTopics(names: readonly string[], signal?: AbortSignal): Promise<void> {
    const doomed = (await this.describeTopics([...new Set(names)], signal)).filter((topic) => topic !== undefined)
    if (doomed.length === 0) return
    const topics = doomed.map((topic) => topic.name)
    const call = await kafkajsCall<TopicErrors>('DeleteTopics', 1, { topics, timeout })
    await this.changeTopics(call, 'Delete', [ErrorCode.unknownTopicOrPartition], signal)
    await this.untilSpread(topics, (topic) => doomed.every(({ id }) => id !== topic?.id), signal)
  }

  /** Deletes each partition's records below `offset`. The broker answers only once every live replica has. */
  async deleteRecords(
    below: readonly (PartitionOf & { readonly offset: number })[],
    signal?: AbortSignal,
  ): Promise<void> {
    const ask = async (address: string, led: (TopicPartition & { offset: number })[]): Promise<void> => {
      const topics = byTopic(led).map(([topic, partitions]) => ({ topic, partitions }))
      const call = await kafkajsCall<Trimmed>('DeleteRecords', 1, { topics, timeout })
      for (const { topic, partitions } of (await this.cluster.background.send(address, call, signal)).topics) {
        for (const { partition, errorCode } of partitions) {
          // The log has been cut short, which its reader reports.
          if (errorCode === ErrorCode.offsetOutOfRange) continue
          check(errorCode, { action: `trim ${placeOf({ topic, partition })}`, operation: 'Delete', topic })
        }
      }
    }
    // -1 would mean "everything".
    await askLeaders(
      this.cluster,
      below.filter(({ offset }) => offset > 0),
      ask,
      signal,
    )
  }

  /** An offset for each partition, in the order given. A time after the last record gives the last stable offset. */
  listOffsets(places: readonly PartitionOf[], kind: OffsetKind, signal?: AbortSignal): Promise<number[]> {
    return listOffsets(this.cluster, places, kind, signal)
  }

  private async create(missing: readonly NewTopic[], signal?: AbortSignal): Promise<void> {
    const topics = missing.map(({ name, partitions = -1, configs, wishes }) => ({
      topic: name,
      numPartitions: partitions,
      replicationFactor: -1,
      configEntries: Object.entries({ ...wishes, ...configs }).map(([name, value]) => ({ name, value })),
    }))
    const call = await kafkajsCall<TopicErrors>('CreateTopics', 3, { topics, timeout })
    // v4 has the same fields, and is the first in which -1 means the cluster's default.
    const mayRefuse = missing.some(({ wishes }) => wishes) ? REFUSED_SETTING : []
    const codes = await this.changeTopics(
      { ...call, apiVersion: 4 },
      'Create',
      [ErrorCode.topicAlreadyExists, ...mayRefuse],
      signal,
    )
    const refused = missing.filter(({ name }) => mayRefuse.includes(codes.get(name) as number))
    if (refused.length > 0)
      await this.create(
        refused.map((topic) => ({ ...topic, wishes: undefined })),
        signal,
      )
  }

  /** Gives each topic's code, of which those that are `expected` are no error. */
  private changeTopics(
    call: Call<TopicErrors>,
    operation: string,
    expected: readonly number[],
    signal?: AbortSignal,
  ): Promise<Map<string, number>> {
    const { cluster } = this
    return cluster.shared.retry(async () => {
      const { controller } = await cluster.metadata([], signal)
      const { topicErrors } = await cluster.shared.send(
        cluster.addressOf(controller) ?? cluster.anyBroker,
        call,
        signal,
      )
      for (const { topic, errorCode, errorMessage } of topicErrors) {
        cluster.leaders.forget(topic)
        const action = `${operation.toLowerCase()} topic "${topic}"`
        if (!expected.includes(errorCode)) check(errorCode, { action, operation, topic }, errorMessage)
      }
      return new Map(topicErrors.map(({ topic, errorCode }) => [topic, errorCode]))
    }, signal)
  }

  private untilSpread(
    names: readonly string[],
    isChanged: (topic: TopicDescription | undefined) => boolean,
    signal?: AbortSignal,
  ): Promise<(TopicDescription | undefined)[]> {
    let deadline: number | undefined
    return this.cluster.shared.retry(async () => {
      const topics = await this.describeTopics(names, signal)
      const unchanged = names.find((_, index) => !isChanged(topics[index]))
      if (unchanged === undefined) return topics
      deadline ??= Date.now() + SPREAD_MS
      const message = `Kafka accepted the change to topic "${unchanged}", but does not show it`
      throw Date.now() < deadline ? new Retry(message, true) : new TidemarkError(`${message}. Try again.`)
    }, signal)
  }
}
