import { TidemarkError } from '../engine/diagnostics/errors.js'
import type { Cluster } from './cluster.js'
import type { TopicPartition } from './config.js'
import { Coordinator, type Send } from './coordinator.js'
import { check, ErrorCode, type Purpose } from './protocol/codes.js'
import {
  decodeAssignment,
  decodeSubscription,
  type GroupOffset,
  isOurProtocol,
  type MemberIdentity,
  offsetCommitCall,
} from './protocol/group.js'
import { kafkajsCall } from './protocol/kafkajs.js'

export interface MemberDescription {
  /** A static member's begins with its instance id. */
  readonly memberId: string
  readonly clientId: string
  readonly host: string
  // These three are missing during a rebalance, and for a group of other clients.
  readonly partitions?: readonly TopicPartition[]
  readonly subscriptionData?: Buffer
  readonly assignmentData?: Buffer
}

export interface GroupDescription {
  /** `Dead` if there is no such group; else `Empty`, `Stable`, `PreparingRebalance` or `CompletingRebalance`. */
  readonly state: string
  readonly members: readonly MemberDescription[]
}

interface Described {
  readonly groups: readonly {
    readonly errorCode: number
    readonly state: string
    readonly protocol: string
    readonly members: readonly {
      readonly memberId: string
      readonly clientId: string
      readonly clientHost: string
      readonly memberMetadata: Buffer | null
      readonly memberAssignment: Buffer | null
    }[]
  }[]
}

interface Committed {
  readonly errorCode: number
  readonly responses: readonly {
    readonly topic: string
    readonly partitions: readonly { partition: number; offset: string; metadata: string | null; errorCode: number }[]
  }[]
}

const NOT_A_MEMBER_NOW: readonly number[] = [
  ErrorCode.illegalGeneration,
  ErrorCode.unknownMemberId,
  ErrorCode.rebalanceInProgress,
  ErrorCode.fencedInstanceId,
]

export function groupPurpose(verb: string, operation: string, group: string): Purpose {
  return { action: `${verb} group "${group}"`, operation, group }
}

/** One attempt. False if the group does not take offsets from this member and generation. */
export async function commitOffsets(
  send: Send,
  member: MemberIdentity,
  offsets: readonly GroupOffset[],
): Promise<boolean> {
  for (const { topic, code } of await send(offsetCommitCall(member, offsets))) {
    if (NOT_A_MEMBER_NOW.includes(code)) return false
    // Waiting for a deleted topic would never end, and whoever reads it reports the loss.
    if (code === ErrorCode.unknownTopicOrPartition) continue
    check(code, { ...groupPurpose('store the offsets of', 'Read', member.groupId), topic })
  }
  return true
}

/** The half of `Admin` that deals with groups. */
export class GroupAdmin {
  private readonly coordinators = new Map<string, Coordinator>()

  constructor(protected readonly cluster: Cluster) {}

  async describeGroup(groupId: string, signal?: AbortSignal): Promise<GroupDescription> {
    const call = await kafkajsCall<Described>('DescribeGroups', 2, { groupIds: [groupId] })
    return this.coordinator(groupId).retry(async (send) => {
      const [{ errorCode, state, protocol, members }] = (await send(call)).groups
      check(errorCode, groupPurpose('describe', 'Describe', groupId))
      return {
        state,
        members: members.map(({ memberId, clientId, clientHost: host, memberMetadata, memberAssignment }) => {
          const member = { memberId, clientId, host }
          if (!isOurProtocol(protocol) || !memberMetadata?.length || !memberAssignment?.length) return member
          const { partitions, userData: assignmentData } = decodeAssignment(memberAssignment)
          return {
            ...member,
            partitions,
            assignmentData,
            subscriptionData: decodeSubscription(memberMetadata).userData,
          }
        }),
      }
    }, signal)
  }

  /** A group that does not exist is no error. One with members is. */
  async deleteGroup(groupId: string, signal?: AbortSignal): Promise<void> {
    const call = await kafkajsCall<{ results: { errorCode: number }[] }>('DeleteGroups', 1, [groupId])
    await this.coordinator(groupId).retry(async (send) => {
      const [{ errorCode }] = (await send(call)).results
      if (errorCode === ErrorCode.nonEmptyGroup) throw stillRunning(groupId)
      if (errorCode !== ErrorCode.groupIdNotFound) check(errorCode, groupPurpose('delete', 'Delete', groupId))
    }, signal)
  }

  /** Every offset that the group has stored. */
  async fetchGroupOffsets(groupId: string, signal?: AbortSignal): Promise<Required<GroupOffset>[]> {
    const call = await kafkajsCall<Committed>('OffsetFetch', 4, { groupId, topics: [] })
    const purpose = groupPurpose('give the offsets of', 'Describe', groupId)
    return this.coordinator(groupId).retry(async (send) => {
      const { errorCode, responses } = await send(call)
      check(errorCode, purpose)
      return responses.flatMap(({ topic, partitions }) =>
        partitions.map(({ partition, offset, metadata, errorCode }) => {
          check(errorCode, { ...purpose, topic })
          return { topic, partition, offset: Number(offset), metadata: metadata ?? '' }
        }),
      )
    }, signal)
  }

  /** From outside the group, which must have no members. */
  async commitGroupOffsets(groupId: string, offsets: readonly GroupOffset[], signal?: AbortSignal): Promise<void> {
    const outsider = { groupId, generation: -1, memberId: '', instanceId: null }
    const stored = await this.coordinator(groupId).retry((send) => commitOffsets(send, outsider, offsets), signal)
    if (!stored) throw stillRunning(groupId)
  }

  private coordinator(groupId: string): Coordinator {
    const coordinator =
      this.coordinators.get(groupId) ?? new Coordinator(this.cluster, this.cluster.shared, 'group', groupId, 'Describe')
    this.coordinators.set(groupId, coordinator)
    return coordinator
  }
}

function stillRunning(groupId: string): Error {
  return new TidemarkError(`Group "${groupId}" still has members. Stop its workers first.`)
}
