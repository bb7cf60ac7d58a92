/** The job that a plan would be if it were new. Nothing here changes anything in Kafka. */

import { TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { isReference, type Plan } from '../../engine/plan/plan.js'
import type { SourceStep } from '../../engine/plan/steps.js'
import { type Admin, partitionsOf, type TopicDescription } from '../../kafka/index.js'
import { offsetsFrom } from '../../kafka/offsets-for-time.js'
import { isOneTopic, namedIn, selectedTopics, selects } from '../../kafka/topic-selection.js'
import { knownSource, storedStages } from '../../upgrade/stored-parts.js'
import { type JobSettings, ROUTED } from '../settings.js'
import { isInternalTopic, queryTopic } from './internal-topics.js'
import { JOB_FORMAT, type JobRecord, type StoredSource } from './job-record.js'

/** For several topics, its name and id are their list or pattern, and its partitions those of them all. */
export interface SourceTopics extends TopicDescription {
  readonly members?: readonly TopicDescription[]
}

/** By the name of the source or sink. */
export interface ExternalTopics {
  readonly sources: Readonly<Record<string, SourceTopics>>
  readonly sinks: Readonly<Record<string, TopicDescription>>
}

export interface JobTopics extends ExternalTopics {
  readonly changelog: TopicDescription | undefined
  readonly shuffle: TopicDescription | undefined
}

export async function desiredJobRecord(
  admin: Admin,
  plan: Plan,
  topics: JobTopics,
  { generation, mode, from, topicSet, origin }: Pick<JobRecord, 'generation' | 'mode' | 'from' | 'topicSet' | 'origin'>,
  signal: AbortSignal,
): Promise<JobRecord> {
  const since = generation
  const endsOf = (topic: SourceTopics): Promise<number[]> =>
    admin.listOffsets((topic.members ?? [topic]).flatMap(partitionsOf), 'highWatermark', signal)
  const sources = await mapValues(topics.sources, async (topic, name): Promise<StoredSource> => {
    const step = plan.sources.find((each) => each.name === name) as SourceStep
    return {
      ...{ topic: topic.name, id: topic.id, ...knownSource(plan, step, since) },
      ...(topic.members && { joined: topic.members.map((member) => ({ ...member, at: Date.now() })) }),
      starts: from === undefined ? undefined : await offsetsFrom(admin, topic.members ?? [topic], step, from, signal),
      ends: mode === 'bounded' ? await endsOf(topic) : undefined,
      loaded: isReference(step) ? await endsOf(topic) : undefined,
    }
  })
  const sinks = await mapValues(topics.sinks, async (topic) => ({
    ...{ topic: topic.name, id: topic.id, since },
    starts: await endsOf(topic),
  }))
  return {
    ...{ format: JOB_FORMAT, generation, topology: plan.name, mode, from, topicSet, origin },
    taskCount: topics.changelog?.partitions ?? 0,
    changelogId: topics.changelog?.id ?? '',
    shuffleId: topics.shuffle?.id ?? '',
    ...{ sources, sinks, stages: storedStages(plan, since) },
  }
}

export async function describeExternalTopics(
  admin: Admin,
  settings: JobSettings,
  signal: AbortSignal,
): Promise<ExternalTopics> {
  refuseSharedTopics(settings)
  const missing = (topic: string, role: string, name: string, flag: string): TidemarkError =>
    new TidemarkError(
      `Topic "${topic}" of ${role} "${name}" does not exist. Create it, or name another with ${flag} ${name}=TOPIC.`,
    )
  const sources = await mapValues(settings.inputs, async (selection, name): Promise<SourceTopics> => {
    const members = (await selectedTopics(admin, selection, signal)).filter(
      (topic) => !isInternalTopic(settings.appId, topic.name),
    )
    const absent = namedIn(selection).find((topic) => !members.some((member) => member.name === topic))
    // A check changes nothing, and a worker will make it.
    if (absent === queryTopic(settings.appId, name)) return { name: absent, id: '', partitions: 0 }
    if (absent !== undefined) throw missing(absent, 'source', name, '--in')
    const partitions = members.reduce((sum, member) => sum + member.partitions, 0)
    return isOneTopic(selection) ? members[0] : { name: selection, id: selection, partitions, members }
  })
  const read = Object.values(sources).flatMap((topic) => (topic.members ?? [topic]).map(({ name }) => name))
  refuseTwice(read)
  const sinks = await mapValues(settings.outputs, async (topic, name) => {
    if (topic === ROUTED) return { name: ROUTED, id: ROUTED, partitions: 0 }
    const [described] = await admin.describeTopics([topic], signal)
    if (described) return described
    throw missing(topic, 'sink', name, '--out')
  })
  return { sources, sinks }
}

function refuseSharedTopics({ appId, inputs, outputs }: JobSettings): void {
  const [read, written] = [Object.values(inputs), Object.values(outputs).filter((topic) => topic !== ROUTED)]
  const internal = [...read.flatMap(namedIn), ...written].find((topic) => isInternalTopic(appId, topic))
  if (internal) throw new UsageError(`The job needs the topic name "${internal}" for itself. Choose another --app-id.`)
  const both = written.find((topic) => read.some((selection) => selects(selection, topic)))
  if (both)
    throw new UsageError(`Topic "${both}" is both an input and an output, so the job would read its own results.`)
  refuseTwice(read.flatMap(namedIn))
}

function refuseTwice(read: readonly string[]): void {
  const twice = read.find((topic, index) => read.indexOf(topic) !== index)
  if (twice) throw new UsageError(`Two sources read topic "${twice}". Declare one, and use its stream twice.`)
}

export async function mapValues<A, B>(
  object: Readonly<Record<string, A>>,
  map: (value: A, name: string) => Promise<B>,
): Promise<Record<string, B>> {
  return Object.fromEntries(
    await Promise.all(Object.entries(object).map(async ([name, value]) => [name, await map(value, name)])),
  )
}
