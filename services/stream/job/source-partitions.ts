/**
 * A source's partitions, by number. The number orders records of equal time and picks the task. With one topic it is the partition's
 * own. With several it counts them in the order in which they joined the source, which the job's topic records.
 */
import type { PartitionOf, TopicDescription } from '../../kafka/index.js'

/** A topic has joined a source, has grown to so many partitions, or is gone. */
export interface TopicChange extends TopicDescription {
  /** When it was noticed. */
  readonly at: number
  readonly isGone?: boolean
}

export interface NumberedPartition extends PartitionOf {
  readonly topicId: string
  readonly number: number
}

interface Topics {
  readonly topic: string
  readonly id: string
  readonly joined?: readonly TopicChange[]
}

/** Each topic that the source still has, as it was last noticed. */
export function presentTopics(joined: readonly TopicChange[]): TopicChange[] {
  return [...new Map(joined.map((each) => [each.id, each])).values()].filter(({ isGone }) => !isGone)
}

/** Workers that notice the same change each record it, and only the first counts. */
export function withTopicChanges(joined: readonly TopicChange[], more: readonly TopicChange[]): TopicChange[] {
  const all = [...joined]
  const latest = new Map(joined.map((each) => [each.id, each]))
  for (const each of more) {
    const known = latest.get(each.id)
    if (known && (known.isGone || (!each.isGone && each.partitions <= known.partitions))) continue
    all.push(each)
    latest.set(each.id, each)
  }
  return all
}

/** In the order of their numbers, without those of topics that are gone. `partitions` is for a source with one topic. */
export function numberedPartitionsOf({ topic, id, joined }: Topics, partitions = 0): NumberedPartition[] {
  const places: NumberedPartition[] = []
  const counts = new Map<string, number>()
  for (const each of joined ?? [{ name: topic, id, partitions }]) {
    for (let partition = counts.get(each.id) ?? 0; partition < each.partitions; partition++) {
      places.push({ topic: each.name, topicId: each.id, partition, number: places.length })
      counts.set(each.id, partition + 1)
    }
  }
  const gone = new Set(joined?.flatMap((each) => (each.isGone ? each.id : [])))
  return places.filter(({ topicId }) => !gone.has(topicId))
}

/** Undefined if its topic is gone. */
export function partitionNumbered(source: Topics, number: number): NumberedPartition | undefined {
  if (source.joined === undefined) return { topic: source.topic, topicId: source.id, partition: number, number }
  return numberedPartitionsOf(source).find((place) => place.number === number)
}

export function numberOfPartition(source: Topics, { topic, partition }: PartitionOf): number | undefined {
  if (source.joined === undefined) return partition
  return numberedPartitionsOf(source).find((place) => place.topic === topic && place.partition === partition)?.number
}
