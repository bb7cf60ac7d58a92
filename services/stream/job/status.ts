import type { JobStatus } from '../../engine/reports/job.js'
import type { Admin } from '../../kafka/index.js'
import { fromBytes, type MemberAssignment, type Subscription } from '../group/membership.js'
import { fromGroupOffset, partitionId, slowestPartition, unknownStatus } from '../group/partition-status.js'
import { type Checkpoint, recordTotalsOf } from '../task/checkpoint-record.js'
import { internalTopic } from './internal-topics.js'
import type { JobRecord, StoredSource } from './job-record.js'
import { type NumberedPartition, numberedPartitionsOf, presentTopics } from './source-partitions.js'

/** The job as its group and its sources' ends show it. It needs no running worker. Group offsets expire, and checkpoints do not. */
export async function jobStatus(
  admin: Admin,
  appId: string,
  record: JobRecord,
  signal?: AbortSignal,
  checkpoints: readonly (Checkpoint | undefined)[] = [],
): Promise<JobStatus> {
  const sources = Object.entries(record.sources)
  const partitionsNow = async (source: StoredSource): Promise<NumberedPartition[]> => {
    if (source.joined === undefined) {
      const { id, partitions } = await admin.describeTopic(source.topic, signal)
      return numberedPartitionsOf({ ...source, id }, partitions)
    }
    const present = await admin.describeTopics(
      presentTopics(source.joined).map(({ name }) => name),
      signal,
    )
    return numberedPartitionsOf(source).filter(({ topicId }) => present.some((topic) => topic?.id === topicId))
  }
  const [group, offsets, discovered] = await Promise.all([
    admin.describeGroup(appId, signal),
    admin.fetchGroupOffsets(appId, signal),
    Promise.all(sources.map(([, source]) => partitionsNow(source))),
  ])
  const known = new Map(offsets.map((offset) => [partitionId(offset), fromGroupOffset(offset, record.changelogId)]))
  const places = discovered.flatMap((partitions, index) =>
    partitions.map((place) => ({ ...place, stored: sources[index] })),
  )
  const [earliest, stable] = await Promise.all([
    admin.listOffsets(places, 'earliest', signal),
    admin.listOffsets(places, 'lastStable', signal),
  ])
  const statuses = places.map(({ topic, partition, number, stored: [source] }) => {
    const copy = known.get(partitionId({ topic, partition })) ?? unknownStatus(topic, partition)
    const { positions, snapshot } = checkpoints[number % record.taskCount] ?? {}
    const position = positions?.find((each) => each.source === source && each.partition === number)
    const clock = snapshot?.sources.get(source)?.partitions.find(([each]) => each === number)
    return {
      ...copy,
      offset: position?.offset ?? copy.offset,
      counts: position ? recordTotalsOf(position) : copy.counts,
      watermark: Math.max(copy.watermark, clock?.[2] ?? -Infinity),
    }
  })
  const holder = slowestPartition(statuses.filter((_, index) => places[index].stored[1].timed))

  const members = group.members.map(({ memberId, host, subscriptionData, assignmentData }) => ({
    id: memberId.slice(0, 36),
    ...{ host, pid: 0, ...(subscriptionData && fromBytes<Subscription>(subscriptionData)) },
    tasks: assignmentData ? fromBytes<MemberAssignment>(assignmentData).tasks : [],
  }))

  return {
    appId,
    taskCount: record.taskCount,
    workers: members.map(({ id, host, pid, tasks }) => {
      const isShared = members.some((other) => other.id !== id && other.host === host)
      return { id, host, name: isShared ? `${host}, process ${pid || id.slice(0, 8)}` : host, tasks }
    }),
    tasks: Array.from({ length: record.taskCount }, (_, task) => {
      const told = known.get(
        partitionId({ topic: internalTopic(appId, 'shuffle', record.topicSet), partition: task }),
      )?.task
      const { paused = false, throttled = false, blocked = null, slowStep = null, written = 0 } = told ?? {}
      return { task, written: checkpoints[task]?.written ?? written, paused, throttled, blocked, slowStep }
    }),
    partitions: statuses.map((partitionStatus, index) => {
      const { topic, partition, offset, watermark, quiet } = partitionStatus
      const [source, { ends, starts, loaded, timed }] = places[index].stored
      const { number } = places[index]
      const position = offset < 0 ? Math.max(earliest[index], starts?.[number] ?? 0) : offset
      return {
        source,
        topic,
        partition,
        task: number % record.taskCount,
        position,
        lag: Math.max(0, (ends ? (ends[number] ?? 0) : stable[index]) - position),
        watermark: Number.isFinite(watermark) ? watermark : null,
        quiet,
        holdsTimeBack: partitionStatus === holder,
        timed,
        loading: position < (loaded?.[number] ?? 0),
        totals: { read: 0, late: 0, bad: 0, null: 0, otherType: 0, ...partitionStatus.counts },
      }
    }),
  }
}
