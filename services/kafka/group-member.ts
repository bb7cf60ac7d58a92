import { randomUUID } from 'node:crypto'
import { Notifier, unlessAborted } from '../engine/concurrency/abort.js'
import { TidemarkError } from '../engine/diagnostics/errors.js'
import type { BrokerConnections } from './broker-connections.js'
import type { Cluster } from './cluster.js'
import type { TopicPartition } from './config.js'
import { Coordinator, type Send } from './coordinator.js'
import { InstanceFencedError } from './errors.js'
import { commitOffsets, groupPurpose } from './group-admin.js'
import { check, ErrorCode } from './protocol/codes.js'
import {
  decodeAssignment,
  decodeSubscription,
  encodeAssignment,
  encodeSubscription,
  type GroupOffset,
  heartbeatCall,
  type JoinResponse,
  joinCall,
  leaveCall,
  type MemberIdentity,
  syncCall,
} from './protocol/group.js'

export interface Subscriber {
  readonly memberId: string
  readonly instanceId: string
  readonly userData: Buffer
}

export interface Share {
  /** What Kafka's tools show as this member's. */
  readonly partitions: readonly TopicPartition[]
  readonly userData: Uint8Array
}

export interface Assignment extends Share {
  readonly userData: Buffer
  readonly generation: number
  /**
   * It was made for an earlier run under this instance id: a static member that comes back gets its old share, and
   * no leader sees its new user data. Call `rebalance` if the share no longer fits.
   */
  readonly inherited: boolean
}

export interface MemberOptions {
  readonly groupId: string
  readonly instanceId: string
  readonly topics: readonly string[]
  readonly sessionTimeoutMs?: number
  readonly heartbeatIntervalMs?: number
  /** Asked at each join. */
  userData(): Uint8Array
  /** Runs on the leader, and must end within the session timeout. Gives a share for each member, in their order. */
  assign(members: readonly Subscriber[], generation: number): readonly Share[] | Promise<readonly Share[]>
  /** The earlier assignment holds until this is called: a rebalance takes nothing away by itself. */
  onAssigned(assignment: Assignment): void
  /** The group went on without this member, so others may own its share. It joins again by itself. */
  onLost(): void
}

export const SESSION_TIMEOUT_MS = 10_000
const HEARTBEAT_INTERVAL_MS = 500
const LEAVE_TIMEOUT_MS = 3000

/** A static member of a consumer group, on connections of its own. */
export class GroupMember {
  private readonly channel: BrokerConnections
  private readonly coordinator: Coordinator
  /** For offsets and leaving, which must not queue behind a join. */
  private readonly sideChannel: BrokerConnections
  private readonly sideCoordinator: Coordinator
  private readonly sessionMs: number
  private identity: MemberIdentity
  private assignment?: Assignment
  /** Part of the subscription. The broker starts a rebalance for a follower's join only if its subscription changed. */
  private nonce = ''
  private joinedNonce?: string
  private readonly notifier = new Notifier()
  private unconfirmed: ((assignment: Assignment) => void)[] = []
  private readonly ended = new AbortController()

  constructor(
    cluster: Cluster,
    private readonly options: MemberOptions,
  ) {
    const { groupId, instanceId } = options
    this.channel = cluster.channel()
    this.coordinator = new Coordinator(cluster, this.channel, 'group', groupId, 'Read')
    this.sideChannel = cluster.channel()
    this.sideCoordinator = new Coordinator(cluster, this.sideChannel, 'group', groupId, 'Read')
    this.sessionMs = options.sessionTimeoutMs ?? SESSION_TIMEOUT_MS
    this.identity = { groupId, instanceId, memberId: '', generation: -1 }
  }

  /**
   * Joins, and stays a member until `leave`, `close` or the signal, when it resolves. Only `leave` tells the group.
   * Rejects with `InstanceFencedError`, a `PermissionError`, or what a callback threw.
   */
  async run(signal?: AbortSignal): Promise<void> {
    const { heartbeatIntervalMs = HEARTBEAT_INTERVAL_MS } = this.options
    try {
      for (;;) {
        await this.coordinator.retry((send) => (this.mustJoin ? this.join(send) : this.heartbeat(send)), signal)
        if (this.mustJoin || this.unconfirmed.length > 0) continue
        await this.notifier.wait(heartbeatIntervalMs, [signal, this.channel.closed])
      }
    } catch (error) {
      this.ended.abort(error)
      if (!signal?.aborted && !this.channel.closed.aborted) throw error
    } finally {
      this.channel.close()
    }
  }

  /** Makes the whole group join again, with fresh user data, and its leader assign anew. */
  rebalance(): void {
    this.nonce = randomUUID()
    this.notifier.notify()
  }

  /**
   * Resolves to the assignment that a heartbeat, sent after this call, has proved to stand. It waits through outages
   * and rebalances, so check that what you care about is still in it.
   */
  confirm(signal?: AbortSignal): Promise<Assignment> {
    // A deposed coordinator goes on answering heartbeats.
    this.coordinator.forget()
    const confirmed = new Promise<Assignment>((resolve) => this.unconfirmed.push(resolve))
    this.notifier.notify()
    return unlessAborted(confirmed, [signal, this.ended.signal])
  }

  /** False, with nothing stored, when the group has moved past this member's generation. */
  async commitOffsets(offsets: readonly GroupOffset[], signal?: AbortSignal): Promise<boolean> {
    const { identity, assignment } = this
    if (assignment?.generation !== identity.generation) return false
    const stored = await this.sideCoordinator.retry((send) => commitOffsets(send, identity, offsets), signal)
    // Only the real coordinator can store offsets, and the heartbeats may be going to a deposed one.
    if (!stored) this.coordinator.forget()
    return stored
  }

  /** Leaves, so that the others take over at once, and closes. If Kafka is away it gives up: the session will expire. */
  async leave(): Promise<void> {
    this.channel.close()
    const signal = AbortSignal.timeout(LEAVE_TIMEOUT_MS)
    const purpose = groupPurpose('let this worker leave', 'Read', this.identity.groupId)
    try {
      await this.sideCoordinator.retry(async (send) => {
        const code = await send(leaveCall(this.identity))
        if (code !== ErrorCode.unknownMemberId) check(code, purpose)
      }, signal)
    } catch (error) {
      if (!signal.aborted && !this.sideChannel.closed.aborted) throw error
    } finally {
      this.close()
    }
  }

  /** Goes silent. The group keeps this instance's share for the session timeout. */
  close(): void {
    this.channel.close()
    this.sideChannel.close()
  }

  private get mustJoin(): boolean {
    return this.joinedNonce !== this.nonce
  }

  private async join(send: Send): Promise<void> {
    const { nonce, options } = this
    this.joinedNonce = undefined
    // Longer than a session, so that a dead member expires before the rebalance gives up on it and keeps it in.
    const rebalanceMs = this.sessionMs * 1.5
    const subscription = encodeSubscription(options.topics, nonce, options.userData())
    const joined = await send(joinCall(this.identity, this.sessionMs, rebalanceMs, subscription), rebalanceMs + 5000)
    if (joined.code === ErrorCode.none || joined.code === ErrorCode.memberIdRequired) {
      this.identity = { ...this.identity, memberId: joined.memberId, generation: joined.generation }
    }
    if (!this.stands(joined.code)) return
    const shares = joined.leader === joined.memberId ? await this.lead(joined) : []
    const synced = await send(syncCall(this.identity, shares), rebalanceMs + 5000)
    if (!this.stands(synced.code)) return
    // The group has no share on record for this instance, so the leader must run.
    if (synced.assignment.length === 0) return this.rebalance()
    const { tag, ...share } = decodeAssignment(synced.assignment)
    this.joinedNonce = nonce
    this.assignment = { ...share, generation: joined.generation, inherited: tag !== joined.memberId }
    options.onAssigned(this.assignment)
  }

  private async lead({ members, generation }: JoinResponse): Promise<[string, Buffer][]> {
    const subscribers = members.map(({ metadata, ...ids }) => ({
      ...ids,
      userData: decodeSubscription(metadata).userData,
    }))
    const shares = await this.options.assign(subscribers, generation)
    return members.map(({ memberId }, index) => {
      const { partitions, userData } = shares[index]
      return [memberId, encodeAssignment(partitions, memberId, userData)]
    })
  }

  private async heartbeat(send: Send): Promise<void> {
    const asked = this.unconfirmed.length
    // Gives up in time to try another connection within the session.
    const code = await send(heartbeatCall(this.identity), this.sessionMs / 3)
    if (!this.stands(code) || !this.assignment) return
    for (const resolve of this.unconfirmed.splice(0, asked)) resolve(this.assignment)
  }

  /** Whether the generation stands. If not, the next step is a join. */
  private stands(code: number): boolean {
    const { groupId, instanceId } = this.identity
    switch (code) {
      case ErrorCode.none:
        return true
      case ErrorCode.fencedInstanceId:
        throw new InstanceFencedError(
          `Another worker joined group "${groupId}" with this one's id, ${instanceId}. ` +
            'Give each worker a state directory of its own, and never a copy of one.',
        )
      case ErrorCode.inconsistentGroupProtocol:
        throw new TidemarkError(
          `Group "${groupId}" is in use by consumers that are not Tidemark. Choose another --app-id.`,
        )
      case ErrorCode.unknownMemberId:
        this.identity = { ...this.identity, memberId: '', generation: -1 }
        this.lose()
        break
      case ErrorCode.illegalGeneration:
        this.lose()
        break
      case ErrorCode.rebalanceInProgress:
      case ErrorCode.memberIdRequired:
        break
      default:
        check(code, groupPurpose('keep this worker in', 'Read', groupId))
    }
    this.joinedNonce = undefined
    return false
  }

  private lose(): void {
    if (!this.assignment) return
    this.assignment = undefined
    this.options.onLost()
  }
}
