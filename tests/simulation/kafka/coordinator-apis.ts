/** Transactions and groups. A deposed coordinator can store nothing, and still answers heartbeats. */
import type { Identity, StoredOffset } from './group.js'
import { type Handler, type Request, readTopics, writeTopics } from './request.js'
import { Errors, type Reader } from './wire.js'

const NOTHING = Buffer.alloc(0)

/** Undefined if this broker can carry it out. */
function refusalFor({ kafka, broker, view, refusal }: Request, kind: 'group' | 'transaction', id: string) {
  if (kafka.coordinatorOf(`${kind} ${id}`, view) !== broker.id) return Errors.notCoordinator
  return refusal ?? (broker.stale && Errors.coordinatorNotAvailable)
}

const readProducer = (input: Reader) => ({ producerId: input.int64(), producerEpoch: input.int16() })
const readIdentity = (input: Reader): Identity => ({
  generation: input.int32(),
  memberId: input.string(),
  instanceId: input.string(),
})

export const findCoordinator: Handler = ({ kafka, view, input, out }) => {
  const [id, type] = [input.string(), input.int8()]
  const broker = kafka.brokers[kafka.coordinatorOf(`${type === 0 ? 'group' : 'transaction'} ${id}`, view)]
  out.int32(0).int16(Errors.none).string(null).int32(broker.id).string('127.0.0.1').int32(broker.port)
}

export const initProducerId: Handler = (request) => {
  const { kafka, input, out } = request
  const [id, timeoutMs, current] = [input.string(), input.int32(), readProducer(input)]
  const result =
    id === ''
      ? kafka.transactions.newProducer()
      : (refusalFor(request, 'transaction', id) ?? kafka.transactions.init(id, timeoutMs, current))
  if (typeof result === 'number') out.int32(0).int16(result).int64(-1).int16(-1)
  else out.int32(0).int16(Errors.none).int64(result.producerId).int16(result.producerEpoch)
}

export const addPartitions: Handler = (request) => {
  const { kafka, input, out } = request
  const [id, producer, topics] = [input.string(), readProducer(input), readTopics(input, () => ({}))]
  const logs = topics.flatMap(({ topic, partitions }) =>
    partitions.map(({ partition }) => kafka.topic(topic)?.partitions[partition]?.log),
  )
  const code =
    refusalFor(request, 'transaction', id) ??
    (logs.every(Boolean) ? kafka.transactions.add(id, producer, logs) : Errors.unknownTopicOrPartition)
  writeTopics(out.int32(0), topics, () => out.int16(code))
}

export const endTxn: Handler = (request) => {
  const { kafka, input, out } = request
  const [id, producer, commits] = [input.string(), readProducer(input), input.int8()]
  out.int32(0).int16(refusalFor(request, 'transaction', id) ?? kafka.transactions.end(id, producer, commits === 1))
}

export const joinGroup: Handler = async (request) => {
  const { kafka, input, out } = request
  const [id, sessionMs, rebalanceMs] = [input.string(), input.int32(), input.int32()]
  const identity = { generation: -1, memberId: input.string(), instanceId: input.string() }
  input.string()
  const [[protocol, metadata]] = input.array(() => [input.string(), input.bytes()] as const)
  const code = refusalFor(request, 'group', id)
  kafka.group(id).protocol = protocol
  const joined = code
    ? { code, generation: -1, leader: '', memberId: '', members: [] }
    : await kafka.group(id).join(identity, sessionMs, rebalanceMs, metadata)
  out
    .int32(0)
    .int16(joined.code)
    .int32(joined.generation)
    .string(protocol)
    .string(joined.leader)
    .string(joined.memberId)
  out.array(joined.members, (member) => out.string(member.memberId).string(member.instanceId).bytes(member.metadata))
}

export const syncGroup: Handler = async (request) => {
  const { kafka, input, out } = request
  const [id, identity] = [input.string(), readIdentity(input)]
  const shares = new Map(input.array(() => [input.string(), input.bytes()] as const))
  const code = refusalFor(request, 'group', id)
  const synced = code ? { code, assignment: NOTHING } : await kafka.group(id).sync(identity, shares)
  out.int32(0).int16(synced.code).bytes(synced.assignment)
}

export const heartbeat: Handler = (request) => {
  const { kafka, input, out } = request
  const id = input.string()
  const code = refusalFor(request, 'group', id)
  out
    .int32(0)
    .int16(
      code === Errors.coordinatorNotAvailable ? Errors.none : (code ?? kafka.group(id).heartbeat(readIdentity(input))),
    )
}

export const leaveGroup: Handler = (request) => {
  const { kafka, input, out } = request
  const id = input.string()
  const code = refusalFor(request, 'group', id) ?? Errors.none
  const members = input.array(() => ({ generation: -1, memberId: input.string(), instanceId: input.string() }))
  for (const member of code === Errors.none ? members : []) kafka.group(id).leave(member)
  out.int32(0).int16(code).int32(0)
}

export const offsetCommit: Handler = (request) => {
  const { kafka, input, out } = request
  const [id, identity] = [input.string(), readIdentity(input)]
  const topics = readTopics(input, () => ({ offset: input.int64(), epoch: input.int32(), metadata: input.string() }))
  const offsets = topics.flatMap(({ topic, partitions }) =>
    partitions.map((each): StoredOffset => ({ ...each, topic })),
  )
  const code = refusalFor(request, 'group', id) ?? kafka.group(id).commit(identity, offsets)
  writeTopics(out.int32(0), topics, () => out.int16(code))
}

export const offsetFetch: Handler = (request) => {
  const { kafka, input, out } = request
  const id = input.string()
  const code = refusalFor(request, 'group', id) ?? Errors.none
  const offsets = code === Errors.none ? [...kafka.group(id).offsets.values()] : []
  const topics = [...new Set(offsets.map(({ topic }) => topic))].map((topic) => ({
    topic,
    partitions: offsets.filter((each) => each.topic === topic),
  }))
  writeTopics(out.int32(0), topics, ({ offset, metadata }) =>
    out.int64(offset).string(metadata).int16(Errors.none),
  ).int16(code)
}

export const describeGroups: Handler = (request) => {
  const { kafka, input, out } = request
  out.int32(0).array(
    input.array(() => input.string()),
    (id) => {
      const group = kafka.groups.get(id)
      const isStable = group?.state === 'Stable'
      out
        .int16(refusalFor(request, 'group', id) ?? Errors.none)
        .string(id)
        .string(group?.state ?? 'Dead')
      out.string('consumer').string(isStable ? group.protocol : '')
      out.array([...(group?.members.values() ?? [])], ({ memberId, metadata, assignment }) => {
        out.string(memberId).string('').string('/127.0.0.1')
        out.bytes(isStable ? metadata : NOTHING).bytes(isStable ? assignment : NOTHING)
      })
    },
  )
}

export const deleteGroups: Handler = ({ kafka, input, out }) =>
  out.int32(0).array(
    input.array(() => input.string()),
    (id) => {
      const isEmpty = kafka.group(id).members.size === 0
      if (isEmpty) kafka.groups.delete(id)
      out.string(id).int16(isEmpty ? Errors.none : Errors.nonEmptyGroup)
    },
  )
