import { type Call, WireWriter } from './wire.js'

export interface PartitionMetadata {
  readonly partition: number
  /** -1 while there is none. */
  readonly leader: number
  readonly leaderEpoch: number
  /** How many brokers hold a copy, and how many of those are in sync. */
  readonly replicas: number
  readonly inSync: number
}

export interface TopicMetadata {
  readonly code: number
  readonly name: string
  readonly id: string
  readonly partitions: readonly PartitionMetadata[]
}

export interface Metadata {
  readonly brokers: readonly { readonly id: number; readonly address: string }[]
  readonly controller: number
  readonly topics: readonly TopicMetadata[]
}

export const NO_TOPIC_ID = 'AAAAAAAAAAAAAAAAAAAAAA'

/** Metadata v10, the first with topic ids. It never creates a topic. With null it asks for all. */
export function metadataCall(names: readonly string[] | null): Call<Metadata> {
  const out = new WireWriter(true)
  // A compact array's length is one more than its count, and 0 is null.
  if (names === null) out.int8(0)
  else out.array(names, (name) => out.uuid(NO_TOPIC_ID).string(name).tags())
  out.int8(0).int8(0).int8(0) // no creating; no authorized operations of the cluster or of topics
  return out.call(3, 10, (answer) => {
    const brokers = answer.skip(4).structs(() => {
      const broker = { id: answer.int32(), address: `${answer.string()}:${answer.int32()}` }
      answer.string() // rack
      return broker
    })
    answer.string() // cluster id
    const controller = answer.int32()
    const topics = answer.structs(() => {
      const topic = { code: answer.int16(), name: answer.string(), id: answer.uuid() }
      const partitions = answer.skip(1).structs(() => {
        const partition = { partition: answer.skip(2).int32(), leader: answer.int32(), leaderEpoch: answer.int32() }
        const [replicas, inSync] = ['all', 'in sync', 'offline'].map(() => answer.array(() => answer.skip(4)).length)
        return { ...partition, replicas, inSync }
      })
      answer.skip(4)
      return { ...topic, partitions: partitions.sort((a, b) => a.partition - b.partition) }
    })
    return { brokers, controller, topics }
  })
}
