// The group calls at the first versions that carry an instance id, which kafkajs never sends.
import type { TopicPartition } from '../config.js'
import { byTopic, type Call, WireReader, WireWriter } from './wire.js'

export interface MemberIdentity {
  readonly groupId: string
  readonly generation: number
  readonly memberId: string
  readonly instanceId: string | null
}

export interface JoinResponse {
  readonly code: number
  readonly generation: number
  readonly leader: string
  readonly memberId: string
  readonly members: readonly { readonly memberId: string; readonly instanceId: string; readonly metadata: Buffer }[]
}

export interface GroupOffset extends TopicPartition {
  readonly offset: number
  /** At most 4,096 characters, by the broker's default. */
  readonly metadata?: string
}

/** Stands where Kafka's tools show the assignment strategy. */
const PROTOCOL = 'tidemark'

function asMember({ groupId, generation, memberId, instanceId }: MemberIdentity): WireWriter {
  return new WireWriter().string(groupId).int32(generation).string(memberId).string(instanceId)
}

export function joinCall(
  member: MemberIdentity,
  sessionMs: number,
  rebalanceMs: number,
  metadata: Buffer,
): Call<JoinResponse> {
  const out = new WireWriter().string(member.groupId).int32(sessionMs).int32(rebalanceMs)
  out.string(member.memberId).string(member.instanceId).string('consumer')
  out.array([PROTOCOL], (name) => out.string(name).bytes(metadata))
  return out.call(11, 5, (answer) => {
    const outcome = { code: answer.skip(4).int16(), generation: answer.int32() }
    answer.string() // protocol
    return {
      ...outcome,
      leader: answer.string(),
      memberId: answer.string(),
      members: answer.array(() => ({
        memberId: answer.string(),
        instanceId: answer.string(),
        metadata: answer.bytes(),
      })),
    }
  })
}

export function syncCall(
  member: MemberIdentity,
  assignments: readonly (readonly [memberId: string, assignment: Buffer])[],
): Call<{ readonly code: number; readonly assignment: Buffer }> {
  const out = asMember(member)
  out.array(assignments, ([memberId, assignment]) => out.string(memberId).bytes(assignment))
  return out.call(14, 3, (answer) => ({ code: answer.skip(4).int16(), assignment: answer.bytes() }))
}

export function heartbeatCall(member: MemberIdentity): Call<number> {
  return asMember(member).call(12, 3, (answer) => answer.skip(4).int16())
}

/** Answers with the group's code. The member's own can only say that it had already gone. */
export function leaveCall(member: MemberIdentity): Call<number> {
  const out = new WireWriter().string(member.groupId)
  out.array([member], ({ memberId, instanceId }) => out.string(memberId).string(instanceId))
  return out.call(13, 3, (answer) => answer.skip(4).int16())
}

export function offsetCommitCall(
  member: MemberIdentity,
  offsets: readonly GroupOffset[],
): Call<{ readonly topic: string; readonly code: number }[]> {
  const out = asMember(member)
  out.array(byTopic(offsets), ([topic, partitions]) =>
    out.string(topic).array(partitions, ({ partition, offset, metadata = '' }) => {
      out.int32(partition).int64(offset).int32(-1).string(metadata)
    }),
  )
  return out.call(8, 7, (answer) =>
    answer
      .skip(4)
      .array(() => {
        const topic = answer.string()
        return answer.array(() => ({ topic, code: answer.skip(4).int16() }))
      })
      .flat(),
  )
}

// Subscriptions and assignments are version 0 of the consumer protocol, so that Kafka's tools can show them.
// Its user data holds a tag of ours and then the caller's bytes.

function withUserData(out: WireWriter, tag: string, userData: Uint8Array): Buffer {
  const tagged = Buffer.concat(new WireWriter().string(PROTOCOL).string(tag).bytes(userData).finish())
  return Buffer.concat(out.bytes(tagged).finish())
}

function readUserData(reader: WireReader): { tag: string; userData: Buffer } {
  const tagged = new WireReader(reader.bytes())
  if (tagged.string() !== PROTOCOL) throw new RangeError('the user data is not ours')
  return { tag: tagged.string(), userData: Buffer.from(tagged.bytes()) }
}

export function encodeSubscription(topics: readonly string[], tag: string, userData: Uint8Array): Buffer {
  const out = new WireWriter().int16(0)
  out.array(topics, (topic) => out.string(topic))
  return withUserData(out, tag, userData)
}

export function decodeSubscription(bytes: Buffer): { topics: string[]; userData: Buffer } {
  const reader = new WireReader(bytes).skip(2)
  return { topics: reader.array(() => reader.string()), userData: readUserData(reader).userData }
}

export function encodeAssignment(partitions: readonly TopicPartition[], tag: string, userData: Uint8Array): Buffer {
  const out = new WireWriter().int16(0)
  out.array(byTopic(partitions), ([topic, own]) => out.string(topic).array(own, (each) => out.int32(each.partition)))
  return withUserData(out, tag, userData)
}

export function decodeAssignment(bytes: Buffer): { partitions: TopicPartition[]; tag: string; userData: Buffer } {
  const reader = new WireReader(bytes).skip(2)
  const partitions = reader.array(() => {
    const topic = reader.string()
    return reader.array(() => ({ topic, partition: reader.int32() }))
  })
  return { partitions: partitions.flat(), ...readUserData(reader) }
}

export function isOurProtocol(name: string): boolean {
  return name === PROTOCOL
}
