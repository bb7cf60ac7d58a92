/** A consumer group of static members, under the classic protocol. */
import { Errors } from './wire.js'

export interface Identity {
  memberId: string
  instanceId: string
  generation: number
}

export interface Joined {
  code: number
  generation: number
  leader: string
  memberId: string
  members: Member[]
}

interface Synced {
  code: number
  assignment: Buffer
}

export interface Member {
  memberId: string
  instanceId: string
  metadata: Buffer
  assignment: Buffer
  sessionMs: number
  timer?: NodeJS.Timeout
  joining?: (joined: Joined) => void
  syncing?: (synced: Synced) => void
}

export interface StoredOffset {
  topic: string
  partition: number
  offset: number
  metadata: string
}

const NOTHING = Buffer.alloc(0)
const refused = (code: number): Joined => ({ code, generation: -1, leader: '', memberId: '', members: [] })

export class Group {
  state: 'Empty' | 'PreparingRebalance' | 'CompletingRebalance' | 'Stable' = 'Empty'
  protocol = ''
  /** By instance id. */
  readonly members = new Map<string, Member>()
  readonly offsets = new Map<string, StoredOffset>()
  private generation = 0
  private leader = ''
  private ids = 0
  private rebalanceMs = 0
  private timer?: NodeJS.Timeout

  async join(
    { memberId, instanceId }: Identity,
    sessionMs: number,
    rebalanceMs: number,
    metadata: Buffer,
  ): Promise<Joined> {
    const code = memberId === '' ? Errors.none : this.check({ memberId, instanceId, generation: this.generation })
    if (code !== Errors.none) return refused(code)
    const known = this.members.get(instanceId)
    const member = known ?? { memberId, instanceId, metadata, assignment: NOTHING, sessionMs }
    const { leader, state } = this
    const isSame = member.metadata.equals(metadata)
    this.members.set(instanceId, member)
    this.rebalanceMs = rebalanceMs
    member.metadata = metadata
    if (memberId === '') {
      this.turnAway(member, Errors.fencedInstanceId)
      const isLeader = known?.memberId === leader
      member.memberId = `${instanceId}-${++this.ids}`
      if (isLeader) this.leader = member.memberId
    }
    this.heard(member)
    // A static member that comes back gets its old share, with no rebalance.
    const isBack = memberId === '' && known !== undefined && state === 'Stable'
    const isRepeat =
      memberId !== '' && isSame && (state === 'CompletingRebalance' || (state === 'Stable' && memberId !== leader))
    if (isBack) return { ...this.joined(member), leader, members: [] }
    if (isRepeat) return this.joined(member)
    const joined = new Promise<Joined>((resolve) => {
      member.joining = resolve
    })
    this.rebalance()
    return joined
  }

  async sync(identity: Identity, shares: Map<string, Buffer>): Promise<Synced> {
    const code = this.heartbeat(identity)
    if (code !== Errors.none) return { code, assignment: NOTHING }
    const member = this.members.get(identity.instanceId)!
    if (this.state === 'Stable') return { code, assignment: member.assignment }
    const synced = new Promise<Synced>((resolve) => {
      member.syncing = resolve
    })
    if (identity.memberId !== this.leader) return synced
    this.state = 'Stable'
    for (const each of this.members.values()) {
      each.assignment = shares.get(each.memberId) ?? NOTHING
      if (each.syncing) this.heard(each)
      each.syncing?.({ code, assignment: each.assignment })
      each.syncing = undefined
    }
    return synced
  }

  heartbeat(identity: Identity): number {
    const code = this.check(identity)
    if (code !== Errors.none) return code
    this.heard(this.members.get(identity.instanceId)!)
    return this.state === 'PreparingRebalance' ? Errors.rebalanceInProgress : code
  }

  leave(identity: Identity) {
    if (this.check({ ...identity, generation: this.generation }) === Errors.none)
      this.remove(this.members.get(identity.instanceId)!)
  }

  commit(identity: Identity, offsets: StoredOffset[]): number {
    const code = identity.generation < 0 && this.state === 'Empty' ? Errors.none : this.check(identity)
    if (code !== Errors.none) return code
    if (this.state === 'CompletingRebalance') return Errors.rebalanceInProgress
    for (const each of offsets) this.offsets.set(`${each.topic} ${each.partition}`, each)
    return code
  }

  private check({ memberId, instanceId, generation }: Identity): number {
    const member = this.members.get(instanceId)
    if (!member) return Errors.unknownMemberId
    if (member.memberId !== memberId) return Errors.fencedInstanceId
    return generation === this.generation ? Errors.none : Errors.illegalGeneration
  }

  private heard(member: Member) {
    clearTimeout(member.timer)
    const expire = () => (member.joining || member.syncing ? this.heard(member) : this.remove(member))
    member.timer = setTimeout(expire, member.sessionMs).unref()
  }

  private turnAway(member: Member, code: number) {
    member.joining?.(refused(code))
    member.syncing?.({ code, assignment: NOTHING })
    member.joining = member.syncing = undefined
  }

  private remove(member: Member) {
    clearTimeout(member.timer)
    this.turnAway(member, Errors.unknownMemberId)
    this.members.delete(member.instanceId)
    this.rebalance()
  }

  private rebalance() {
    const members = [...this.members.values()]
    if (this.state !== 'PreparingRebalance') {
      for (const member of members.filter(({ syncing }) => syncing)) {
        member.syncing!({ code: Errors.rebalanceInProgress, assignment: NOTHING })
        member.syncing = undefined
      }
      this.state = 'PreparingRebalance'
      this.timer = setTimeout(() => this.complete(), this.rebalanceMs).unref()
    }
    if (members.every(({ joining }) => joining)) this.complete()
  }

  /** A static member that has not joined stays in until its session ends. */
  private complete() {
    clearTimeout(this.timer)
    const present = [...this.members.values()].filter(({ joining }) => joining)
    if (present.length === 0 && this.members.size > 0) {
      this.timer = setTimeout(() => this.complete(), this.rebalanceMs).unref()
      return
    }
    this.generation++
    this.state = present.length > 0 ? 'CompletingRebalance' : 'Empty'
    if (!present.some(({ memberId }) => memberId === this.leader)) this.leader = present[0]?.memberId ?? ''
    for (const member of present) {
      member.joining!(this.joined(member))
      member.joining = undefined
      this.heard(member)
    }
  }

  private joined({ memberId }: Member): Joined {
    const { generation, leader } = this
    return {
      code: Errors.none,
      generation,
      leader,
      memberId,
      members: memberId === leader ? [...this.members.values()] : [],
    }
  }
}
