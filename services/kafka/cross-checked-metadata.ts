/**
 * Metadata from more than one broker. A broker that is cut off from the controller goes on answering as if it still led its
 * partitions, and nothing in its own answers shows that. Only a second broker can tell that it has been deposed.
 */
import { Code } from './protocol/codes.js'
import type { Metadata, TopicMetadata } from './protocol/metadata.js'
import { Bell, Retry } from './retry.js'

/** After this long with no answer, one more broker is asked. */
const PATIENCE_MS = 300

export interface Opinion {
  readonly address: string
  readonly metadata: Metadata
}

/** Asks brokers in turn until `wanted` have answered, or all have been tried. Throws the first failure if none has answered. */
export async function gatherOpinions(
  addresses: readonly string[],
  wanted: number,
  ask: (address: string) => Promise<Metadata>,
): Promise<Opinion[]> {
  const opinions: Opinion[] = []
  const failures: unknown[] = []
  const bell = new Bell()
  let asked = 0
  const askNext = (): void => {
    const address = addresses[asked++]
    ask(address)
      .then(
        (metadata) => opinions.push({ address, metadata }),
        (error) => failures.push(error),
      )
      .finally(() => bell.ring())
  }
  const settled = (): number => opinions.length + failures.length
  while (opinions.length < wanted && settled() < addresses.length) {
    while (asked < addresses.length && asked - failures.length < wanted) askNext()
    const before = settled()
    await bell.wait(asked < addresses.length ? PATIENCE_MS : Infinity, [])
    const fatal = failures.find((failure) => !(failure instanceof Retry))
    if (fatal) throw fatal
    if (settled() === before) askNext()
  }
  if (opinions.length === 0) throw failures[0]
  return [...opinions]
}

/** Leaves out a broker that another no longer lists, while it still lists that other: the controller has fenced it. */
export function withoutFenced(opinions: readonly Opinion[]): Opinion[] {
  const lists = ({ metadata }: Opinion, { address }: Opinion): boolean =>
    metadata.brokers.some((broker) => broker.address === address)
  const current = opinions.filter((one) => !opinions.some((other) => lists(one, other) && !lists(other, one)))
  return current.length > 0 ? current : [...opinions]
}

/** Of each partition, what the broker with its latest leader epoch says. */
export function newestOf(opinions: readonly Opinion[]): Metadata {
  const all = opinions.map(({ metadata }) => metadata)
  const brokers = new Map(all.flatMap((each) => each.brokers).map((broker) => [broker.id, broker]))
  const topics = new Map<string, TopicMetadata>()
  for (const topic of all.flatMap((each) => each.topics)) {
    const known = topics.get(topic.name)
    topics.set(topic.name, known ? newerTopic(known, topic) : topic)
  }
  return { brokers: [...brokers.values()], controller: all[0].controller, topics: [...topics.values()] }
}

function newerTopic(a: TopicMetadata, b: TopicMetadata): TopicMetadata {
  if (a.code !== Code.none) return b
  if (b.code !== Code.none || a.id !== b.id) return a
  const [longer, shorter] = a.partitions.length >= b.partitions.length ? [a, b] : [b, a]
  const partitions = longer.partitions.map((partition, index) =>
    shorter.partitions[index]?.leaderEpoch > partition.leaderEpoch ? shorter.partitions[index] : partition,
  )
  return { ...a, partitions }
}
