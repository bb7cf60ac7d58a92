/** A process as one static member of its job's group. It runs on the main thread, so slow user code cannot stop its heartbeats. */
import { hostname } from 'node:os'
import { isDeepStrictEqual } from 'node:util'
import { type Cluster, GroupMember, type Share, type Subscriber } from '../../kafka/index.js'
import type { Job } from '../job/prepare.js'
import { placesOf } from '../job/source-partitions.js'
import { type Duties, dutiesOf, type Member } from './assignment.js'

export interface Subscription extends Member {
  readonly host: string
  readonly pid: number
}

/** A leader of an earlier release gives only `tasks` of the duties. */
export interface Allotment extends Partial<Duties> {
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
  readonly job: Job
  candidate(): Member
  /** Undefined when the group has gone on without this worker. */
  onAllotment(allotment: Allotment | undefined): void
}

const toBytes = (value: Subscription | Allotment): Buffer => Buffer.from(JSON.stringify(value))

type Terms = Pick<Member, 'threads' | 'standbys' | 'isLeaving'>

const termsOf = ({ threads, standbys = 0, isLeaving = false }: Terms): Terms => ({ threads, standbys, isLeaving })

export function fromBytes<T extends Subscription | Allotment>(bytes: Buffer): T {
  return JSON.parse(bytes.toString())
}

export function joinGroup(
  cluster: Cluster,
  { appId, instanceId, job, candidate, onAllotment }: MembershipOptions,
): GroupMember {
  const { taskCount, changelogId } = job.record
  const { shuffle } = job.topics
  const places = [
    ...Object.entries(job.record.sources).flatMap(([name, source]) => placesOf(source, job.sources[name].partitions)),
    ...placesOf({ topic: shuffle.name, id: shuffle.id }, shuffle.partitions),
  ]

  const assign = (members: readonly Subscriber[]): Share[] => {
    const candidates = members.map(({ userData }) => fromBytes<Subscription>(userData))
    const hasHeirs = candidates.some(({ isLeaving }) => !isLeaving)
    return dutiesOf(candidates, taskCount).map((duties, index) => ({
      partitions: places.flatMap(({ topic, partition, number }) =>
        duties.tasks.includes(number % taskCount) ? { topic, partition } : [],
      ),
      userData: toBytes({ ...duties, ...termsOf(candidates[index]), hasHeirs, changelogId }),
    }))
  }

  const member: GroupMember = new GroupMember(cluster, {
    groupId: appId,
    instanceId,
    topics: [...new Set(places.map(({ topic }) => topic))],
    userData: () => toBytes({ ...candidate(), host: hostname(), pid: process.pid }),
    assign,
    onAssigned({ userData, inherited }) {
      const allotment = fromBytes<Allotment>(userData)
      const fits = allotment.changelogId === changelogId
      if (inherited && (!fits || !isDeepStrictEqual(termsOf(allotment), termsOf(candidate())))) member.rebalance()
      onAllotment(fits ? allotment : { ...termsOf(allotment), tasks: [], changelogId })
    },
    onLost: () => onAllotment(undefined),
  })
  return member
}
