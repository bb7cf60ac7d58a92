/** A process as one static member of its job's group. It runs on the main thread, so slow user code cannot stop its heartbeats. */
import { hostname } from 'node:os'
import { isDeepStrictEqual } from 'node:util'
import { type Cluster, GroupMember, type Share, type Subscriber } from '../../kafka/index.js'
import type { PreparedJob } from '../job/prepared-job.js'
import { numberedPartitionsOf } from '../job/source-partitions.js'
import { assignmentsOf, type GroupWorker, type TaskAssignment } from './assignment.js'

export interface Subscription extends GroupWorker {
  readonly host: string
  readonly pid: number
}

/** A leader of an earlier release gives only `tasks` of the assignment. */
export interface MemberAssignment extends Partial<TaskAssignment> {
  readonly tasks: number[]
  /** Whether some worker is not leaving. */
  readonly hasHeirs?: boolean
  /** What it was made for. A static member that comes back gets its old one, which may no longer fit. */
  readonly threads: number
  readonly standbys?: number
  readonly isLeaving?: boolean
  readonly changelogId: string
}

export interface MembershipOptions {
  readonly appId: string
  readonly instanceId: string
  readonly job: PreparedJob
  candidate(): GroupWorker
  /** Undefined when the group has gone on without this worker. */
  onAssignment(assigned: MemberAssignment | undefined): void
}

const toBytes = (value: Subscription | MemberAssignment): Buffer => Buffer.from(JSON.stringify(value))

type Terms = Pick<GroupWorker, 'threads' | 'standbys' | 'isLeaving'>

const termsOf = ({ threads, standbys = 0, isLeaving = false }: Terms): Terms => ({ threads, standbys, isLeaving })

export function fromBytes<T extends Subscription | MemberAssignment>(bytes: Buffer): T {
  return JSON.parse(bytes.toString())
}

export function joinGroup(
  cluster: Cluster,
  { appId, instanceId, job, candidate, onAssignment }: MembershipOptions,
): GroupMember {
  const { taskCount, changelogId } = job.record
  const { shuffle } = job.topics
  const places = [
    ...Object.entries(job.record.sources).flatMap(([name, source]) =>
      numberedPartitionsOf(source, job.sources[name].partitions),
    ),
    ...numberedPartitionsOf({ topic: shuffle.name, id: shuffle.id }, shuffle.partitions),
  ]

  const assign = (members: readonly Subscriber[]): Share[] => {
    const candidates = members.map(({ userData }) => fromBytes<Subscription>(userData))
    const hasHeirs = candidates.some(({ isLeaving }) => !isLeaving)
    return assignmentsOf(candidates, taskCount).map((assignments, index) => ({
      partitions: places.flatMap(({ topic, partition, number }) =>
        assignments.tasks.includes(number % taskCount) ? { topic, partition } : [],
      ),
      userData: toBytes({ ...assignments, ...termsOf(candidates[index]), hasHeirs, changelogId }),
    }))
  }

  const member: GroupMember = new GroupMember(cluster, {
    groupId: appId,
    instanceId,
    topics: [...new Set(places.map(({ topic }) => topic))],
    userData: () => toBytes({ ...candidate(), host: hostname(), pid: process.pid }),
    assign,
    onAssigned({ userData, inherited }) {
      const assigned = fromBytes<MemberAssignment>(userData)
      const fits = assigned.changelogId === changelogId
      if (inherited && (!fits || !isDeepStrictEqual(termsOf(assigned), termsOf(candidate())))) member.rebalance()
      onAssignment(fits ? assigned : { ...termsOf(assigned), tasks: [], changelogId })
    },
    onLost: () => onAssignment(undefined),
  })
  return member
}
