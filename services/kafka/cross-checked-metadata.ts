/**
 * Metadata from more than one broker. A broker that is cut off from the controller goes on answering as if it still led its
 * partitions, and nothing in its own answers shows that. Only a second broker can tell that it has been deposed.
 */

import { Notifier } from '../engine/concurrency/abort.js'
import { ErrorCode } from './protocol/codes.js'
import type { Metadata, TopicMetadata } from './protocol/metadata.js'
import { Retry } from './retry.js'

/** After this long with no answer, one more broker is asked. */
const PATIENCE_MS = 300

export interface BrokerMetadata {
  readonly address: string
  readonly metadata: Metadata
}

/** Asks brokers in turn until `wanted` have answered, or all have been tried. Throws the first failure if none has answered. */
export async function gatherMetadata(
  addresses: readonly string[],
  wanted: number,
  ask: (address: string) => Promise<Metadata>,
): Promise<BrokerMetadata[]> {
  const answers: BrokerMetadata[] = []
  const failures: unknown[] = []
  const notifier = new Notifier()
  let asked = 0
  const askNext = (): void => {
    const address = addresses[asked++]
    ask(address)
      .then(
        (metadata) => answers.push({ address, metadata }),
        (error) => failures.push(error),
      )
      .finally(() => notifier.notify())
  }
  const settled = (): number => answers.length + failures.length
  while (answers.length < wanted && settled() < addresses.length) {
    while (asked < addresses.length && asked - failures.length < wanted) askNext()
    const before = settled()
    await notifier.wait(asked < addresses.length ? PATIENCE_MS : Infinity, [])
    const fatal = failures.find((failure) => !(failure instanceof Retry))
    if (fatal) throw fatal
    if (settled() === before) askNext()
  }
  if (answers.length === 0) throw failures[0]
  return [...answers]
}

/** Leaves out a broker that another no longer lists, while it still lists that other: the controller has fenced it. */
export function withoutFenced(answers: readonly BrokerMetadata[]): BrokerMetadata[] {
  const lists = ({ metadata }: BrokerMetadata, { address }: BrokerMetadata): boolean =>
    metadata.brokers.some((broker) => broker.address === address)
  const current = answers.filter((one) => !answers.some((other) => lists(one, other) && !lists(other, one)))
  return current.length > 0 ? current : [...answers]
}

/** Of each partition, what the broker with its latest leader epoch says. */
export function newestOf(answers: readonly BrokerMetadata[]): Metadata {
  const all = answers.map(({ metadata }) => metadata)
  const brokers = new Map(all.flatMap((each) => each.brokers).map((broker) => [broker.id, broker]))
  const topics = new Map<string, TopicMetadata>()
  for (const topic of all.flatMap((each) => each.topics)) {
    const known = topics.get(topic.name)
    topics.set(topic.name, known ? newerTopic(known, topic) : topic)
  }
  return { brokers: [...brokers.values()], controller: all[0].controller, topics: [...topics.values()] }
}

function newerTopic(a: TopicMetadata, b: TopicMetadata): TopicMetadata {
  if (a.code !== ErrorCode.none) return b
  if (b.code !== ErrorCode.none || a.id !== b.id) return a
  const [longer, shorter] = a.partitions.length >= b.partitions.length ? [a, b] : [b, a]
  const partitions = longer.partitions.map((partition, index) =>
    shorter.partitions[index]?.leaderEpoch > partition.leaderEpoch ? shorter.partitions[index] : partition,
  )
  return { ...a, partitions }
}

export interface CheckedMetadata extends Metadata {
  /** Whether two brokers answered. */
  readonly isConfirmed: boolean
}
