/** A process as one static member of its job's group. It runs on the main thread, so slow user code cannot stop its heartbeats. */
import { hostname } from 'node:os'
import { type Cluster, GroupMember, type Share, type Subscriber } from '../../kafka/index.js'
import type { Job } from '../job/prepare.js'
import { assignTasks, type Candidate } from './assign.js'

export interface Subscription extends Candidate {
  readonly host: string
  readonly pid: number
}

export interface Allotment {
  readonly tasks: readonly number[]
  /** What it was made for. A static member that comes back gets its old one, which may no longer fit. */
  readonly threads: number
  readonly changelogId: string
}

export interface MembershipOptions {
  readonly appId: string
  readonly instanceId: string
  readonly job: Job
  candidate(): Candidate
  /** With no task when the group has gone on without this worker. */
  onTasks(tasks: readonly number[], isMember: boolean): void
}

const toBytes = (value: Subscription | Allotment): Buffer => Buffer.from(JSON.stringify(value))

export function fromBytes<T extends Subscription | Allotment>(bytes: Buffer): T {
  return JSON.parse(bytes.toString())
}

export function joinGroup(
  cluster: Cluster,
  { appId, instanceId, job, candidate, onTasks }: MembershipOptions,
): GroupMember {
  const { taskCount, changelogId } = job.record
  const topics = [...Object.values(job.sources), job.topics.shuffle]

  const assign = (members: readonly Subscriber[]): Share[] => {
    const candidates = members.map(({ userData }) => fromBytes<Subscription>(userData))
    return assignTasks(candidates, taskCount).map((tasks, index) => ({
      partitions: topics.flatMap(({ name, partitions }) =>
        Array.from({ length: partitions }, (_, partition) => ({ topic: name, partition })).filter(({ partition }) =>
          tasks.includes(partition % taskCount),
        ),
      ),
      userData: toBytes({ tasks, threads: candidates[index].threads, changelogId }),
    }))
  }

  const member: GroupMember = new GroupMember(cluster, {
    groupId: appId,
    instanceId,
    topics: topics.map(({ name }) => name),
    userData: () => toBytes({ ...candidate(), host: hostname(), pid: process.pid }),
    assign,
    onAssigned({ userData, inherited }) {
      const allotment = fromBytes<Allotment>(userData)
      const fits = allotment.changelogId === changelogId
      if (inherited && (!fits || allotment.threads !== candidate().threads)) member.rebalance()
      onTasks(fits ? allotment.tasks : [], true)
    },
    onLost: () => onTasks([], false),
  })
  return member
}
