import type { Broker, Partition, SimulatedKafka, View } from './cluster.js'
import { Errors, type Reader, type Writer } from './wire.js'

export interface Request {
  kafka: SimulatedKafka
  broker: Broker
  view: View
  clientId: string
  input: Reader
  out: Writer
  /** To be given in place of carrying it out, where the answer has room for a code. */
  refusal?: number
  /** Set by the handler: for how long the connection is then barred. */
  throttleMs?: number
}

export type Handler = (request: Request) => unknown

export const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms))

/** The partition if this broker believes that it leads it, and otherwise the code that says why not. */
export function led({ view, broker, refusal }: Request, topic: string, partition: number): Partition | number {
  const found = view.topics.get(topic)?.partitions[partition]
  return refusal ?? (!found ? Errors.unknownTopicOrPartition : found.leader === broker.id ? found : Errors.notLeader)
}

/** Reads a list of topics, each with a list of partitions. */
export function readTopics<T>(input: Reader, read: () => T) {
  return input.array(() => ({
    topic: input.string(),
    partitions: input.array(() => ({ partition: input.int32(), ...read() })),
  }))
}

export function writeTopics<T extends { partition: number }>(
  out: Writer,
  topics: readonly { topic: string; partitions: readonly T[] }[],
  write: (partition: T, topic: string) => unknown,
) {
  return out.array(topics, ({ topic, partitions }) =>
    out.string(topic).array(partitions, (each) => [out.int32(each.partition), write(each, topic)]),
  )
}
