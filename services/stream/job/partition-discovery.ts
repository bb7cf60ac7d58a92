/** Follows which partitions a running job's sources have. A new topic is recorded in the job's topic before anyone reads it. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { Admin, type Cluster, type TopicDescription } from '../../kafka/index.js'
import { namedIn, selectedTopics, selects } from '../../kafka/topic-selection.js'
import { named } from '../../upgrade/stored-parts.js'
import { isInternalTopic } from './internal-topics.js'
import { type JobRecord, proposeTopicChanges, readJobHistory, type StoredSource } from './job-record.js'
import type { PreparedJob } from './prepared-job.js'
import { type NumberedPartition, numberedPartitionsOf, presentTopics, type TopicChange } from './source-partitions.js'

/** Far longer than a broker takes to hear of a new topic. */
const SPREAD_MS = 30_000

export interface DiscoveredPartitions {
  readonly source: StoredSource
  readonly places: readonly NumberedPartition[]
  /** It goes up with every change. */
  readonly version: number
}

function discoveredOf(source: StoredSource, partitions: number): DiscoveredPartitions {
  return { source, places: numberedPartitionsOf(source, partitions), version: source.joined?.length ?? partitions }
}

export class PartitionDiscovery {
  private readonly discovered: Map<string, DiscoveredPartitions>
  private readonly admin: Admin
  private recording: Promise<unknown> = Promise.resolve()

  constructor(
    private readonly cluster: Cluster,
    private readonly appId: string,
    private readonly job: PreparedJob,
  ) {
    this.admin = new Admin(cluster)
    const sources = Object.entries(job.record.sources)
    this.discovered = new Map(
      sources.map(([name, source]) => [name, discoveredOf(source, job.sources[name].partitions)]),
    )
  }

  of(source: string): DiscoveredPartitions {
    return this.discovered.get(source) as DiscoveredPartitions
  }

  /** The job's, with the topics that have joined since. */
  get record(): JobRecord {
    return {
      ...this.job.record,
      sources: Object.fromEntries([...this.discovered].map(([name, { source }]) => [name, source])),
    }
  }

  get all(): NumberedPartition[] {
    return [...this.discovered.values()].flatMap(({ places }) => places)
  }

  /** Whether only a pattern takes the topic in, so that the job goes on without it once it is deleted. */
  mayGo(topic: string): boolean {
    return [...this.discovered.values()].some(
      ({ source }) => selects(source.topic, topic) && !namedIn(source.topic).includes(topic),
    )
  }

  /** For a source with one topic: it is known to have so many partitions. */
  grow(name: string, partitions: number): void {
    const { source, version } = this.of(name)
    if (source.joined === undefined && partitions > version) this.discovered.set(name, discoveredOf(source, partitions))
  }

  /** Asks Kafka. When it resolves, every partition that was there when it was called is known. */
  async refresh(signal: AbortSignal): Promise<void> {
    const discovered = [...this.discovered]
    const single = discovered.filter(([, { source }]) => source.joined === undefined)
    const names = single.map(([, { source }]) => source.topic)
    const described = names.length === 0 ? [] : await this.admin.describeTopics(names, signal)
    // A topic that was made anew is for its readers to report.
    for (const [at, [name, { source }]] of single.entries())
      if (described[at]?.id === source.id) this.grow(name, described[at].partitions)
    if (this.job.record.mode === 'bounded') return
    for (const [name, { source }] of discovered) {
      if (source.joined === undefined) continue
      const selected = await selectedTopics(this.admin, source.topic, signal)
      const found = selected.filter((topic) => !isInternalTopic(this.appId, topic.name))
      if (this.changesIn(name, found).length === 0) continue
      const recorded = this.recording.then(() => this.recordChanges(name, found, signal))
      this.recording = recorded.catch(() => {})
      await recorded
    }
  }

  /** Learns what other workers have recorded. */
  async catchUp(signal: AbortSignal): Promise<void> {
    if ([...this.discovered.values()].every(({ source }) => source.joined === undefined)) return
    const history = await readJobHistory(this.cluster, this.job.topics.job.name, signal)
    const { sources } = history.find(({ generation }) => generation === this.job.record.generation) ?? this.job.record
    for (const [name, { version }] of this.discovered) {
      const source = named(sources, name)
      if (source?.joined && source.joined.length > version) this.discovered.set(name, discoveredOf(source, 0))
    }
  }

  private changesIn(name: string, found: readonly TopicDescription[]): TopicChange[] {
    const { topic: selection, joined = [] } = this.of(name).source
    const at = Date.now()
    const required = namedIn(selection)
    const present = new Map(presentTopics(joined).map((each) => [each.name, each]))
    const [ids, listed] = [new Set(joined.map(({ id }) => id)), new Set(found.map((topic) => topic.name))]
    const missing = [...present.values()].filter(
      (each) => !listed.has(each.name) && !required.includes(each.name) && at - each.at > SPREAD_MS,
    )
    const changes = found.flatMap((topic): TopicChange[] => {
      const known = present.get(topic.name)
      if (known?.id === topic.id) return topic.partitions > known.partitions ? [{ ...topic, at }] : []
      if (ids.has(topic.id) || (known && required.includes(topic.name))) return []
      return [...(known ? [{ ...known, at, isGone: true }] : []), { ...topic, at }]
    })
    return [...missing.map((each) => ({ ...each, at, isGone: true })), ...changes]
  }

  private async recordChanges(name: string, found: readonly TopicDescription[], signal: AbortSignal): Promise<void> {
    if (this.changesIn(name, found).length > 0) await this.catchUp(signal)
    const changes = this.changesIn(name, found)
    // A topic that the login may no longer see is not listed either, and asking for it by name tells which.
    const gone = changes.filter(({ isGone }) => isGone)
    const still = await this.admin.describeTopics(
      gone.map((each) => each.name),
      signal,
    )
    const certain = changes.filter(({ id, isGone }) => !isGone || !still.some((topic) => topic?.id === id))
    if (certain.length === 0) return
    for (const { name: topic } of certain) {
      const [other] =
        [...this.discovered].find(([each, { source }]) => each !== name && selects(source.topic, topic)) ?? []
      if (other !== undefined)
        throw new TidemarkError(
          `Sources "${name}" and "${other}" both take in topic "${topic}". Narrow one of their patterns.`,
        )
    }
    const { version, source } = this.of(name)
    await proposeTopicChanges(
      this.cluster,
      this.job.topics.job,
      { source: name, since: source.since, joined: certain },
      signal,
    )
    while (this.of(name).version === version) await this.catchUp(signal)
    for (const { name: topic, partitions, isGone } of certain) {
      if (isGone)
        this.cluster.log.warn(
          { source: name, topic },
          `Topic "${topic}" was deleted, and source "${name}" goes on without it`,
        )
      else
        this.cluster.log.info(
          { source: name, topic, partitions },
          `Source "${name}" has new partitions, in topic "${topic}"`,
        )
    }
  }
}
