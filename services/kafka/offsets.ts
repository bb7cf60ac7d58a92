import type { Cluster } from './cluster.js'
import { placeOf } from './config.js'
import type { PartitionOf } from './leaders.js'
import { check } from './protocol/codes.js'
import { kafkajsCall } from './protocol/kafkajs.js'
import { byTopic, groupBy } from './protocol/wire.js'

/** `lastStable` is where the first open transaction begins. For a time, it is the first record stamped then or later. */
export type OffsetKind = 'earliest' | 'highWatermark' | 'lastStable' | { readonly time: number }

interface Listed {
  readonly responses: readonly {
    readonly topic: string
    readonly partitions: readonly { readonly partition: number; readonly errorCode: number; readonly offset: string }[]
  }[]
}

/**
 * Repeats a request to the leaders of some partitions until every one of them has accepted it. Who leads is asked afresh, so
 * that no answer is a deposed leader's.
 */
export function askLeaders<P extends PartitionOf, T>(
  cluster: Cluster,
  places: readonly P[],
  ask: (address: string, led: P[]) => Promise<T>,
  signal?: AbortSignal,
): Promise<T[]> {
  return cluster.shared.retry(async () => {
    const since = Date.now()
    try {
      const led = await Promise.all(
        places.map(async (place) => ({ place, leader: await cluster.leaders.of(place, signal, since) })),
      )
      const byLeader = groupBy(led, ({ leader }) => leader.address)
      return await Promise.all(
        byLeader.map(([address, own]) =>
          ask(
            address,
            own.map(({ place }) => place),
          ),
        ),
      )
    } catch (error) {
      for (const { topic } of places) cluster.leaders.forget(topic)
      throw error
    }
  }, signal)
}

/** An offset for each partition, in the order given. A time after the last record gives the last stable offset. */
export async function listOffsets(
  cluster: Cluster,
  places: readonly PartitionOf[],
  kind: OffsetKind,
  signal?: AbortSignal,
): Promise<number[]> {
  // Asked first: a record that arrives between the two questions must not be skipped.
  const ends = typeof kind === 'object' ? await listOffsets(cluster, places, 'lastStable', signal) : []
  // Negative times have special meanings.
  const timestamp = typeof kind === 'object' ? Math.max(kind.time, 0) : kind === 'earliest' ? -2 : -1
  const found = new Map<string, number>()
  const ask = async (address: string, led: PartitionOf[]): Promise<void> => {
    const topics = byTopic(led).map(([topic, own]) => ({
      topic,
      // A partition named twice would be refused.
      partitions: [...new Set(own.map(({ partition }) => partition))].map((partition) => ({ partition, timestamp })),
    }))
    const call = await kafkajsCall<Listed>('ListOffsets', 3, {
      isolationLevel: kind === 'highWatermark' ? 0 : 1,
      topics,
    })
    for (const { topic, partitions } of (await cluster.shared.send(address, call, signal)).responses) {
      for (const { partition, errorCode, offset } of partitions) {
        const place = placeOf({ topic, partition })
        check(errorCode, { action: `list the offsets of ${place}`, operation: 'Describe', topic })
        if (Number(offset) >= 0) found.set(place, Number(offset))
      }
    }
  }
  await askLeaders(cluster, places, ask, signal)
  return places.map((place, index) => found.get(placeOf(place)) ?? ends[index])
}
