/**
 * A simulated Kafka cluster. Each partition has one true log, which its leader serves. A broker that is cut off from the
 * controller keeps a copy of everything as it was, and goes on answering from that.
 */
import { createHash } from 'node:crypto'
import { makeBatch, markerBatch, type Producer, type StoredRecord } from './batches.js'
import { Group } from './group.js'
import { Log } from './log.js'
import { Transactions } from './transactions.js'

export interface Partition {
  log: Log
  leader: number
}

export interface Topic {
  name: string
  id: string
  partitions: Partition[]
  configs: Record<string, string>
}

/** What a broker believes. */
export interface View {
  live: number[]
  topics: Map<string, Topic>
  coordinators: Map<string, number>
}

export interface Broker {
  id: number
  port: number
  isDown: boolean
  /** Present while it is cut off. */
  stale?: View
  connections: Set<{ close(): void }>
}

export interface NewRecord {
  key?: string | Buffer | null
  value: string | Buffer | null
  timestamp?: number
  headers?: Record<string, string>
}

const DEFAULTS = {
  'cleanup.policy': 'delete',
  'retention.ms': '604800000',
  'retention.bytes': '-1',
  'max.message.bytes': '1048588',
  'delete.retention.ms': '86400000',
  'message.timestamp.after.max.ms': '3600000',
  'message.timestamp.before.max.ms': '9223372036854775807',
}
const QUOTA_WINDOW_MS = 10_000

export class SimulatedKafka {
  readonly brokers: Broker[]
  readonly view: View
  readonly transactions = new Transactions()
  readonly groups = new Map<string, Group>()
  /** Bytes a second that a client id may write, on each broker. */
  quota = Infinity
  /** The most that a fetch gives of a partition, where that is less than it asks for. */
  fetchBytes = Infinity
  private readonly written = new Map<string, { at: number; bytes: number }[]>()
  private made = 0

  constructor(ports: readonly number[]) {
    this.brokers = ports.map((port, id) => ({ id, port, isDown: false, connections: new Set() }))
    this.view = { live: this.brokers.map(({ id }) => id), topics: new Map(), coordinators: new Map() }
  }

  get addresses() {
    return this.brokers.map(({ port }) => `127.0.0.1:${port}`)
  }

  createTopic(name: string, partitions = 1, configs: Record<string, string> = {}): Topic {
    const id = createHash('md5').update(`${name} ${this.made}`).digest('base64url')
    this.view.topics.set(name, { name, id, partitions: [], configs: { ...DEFAULTS, ...configs } })
    return this.grow(name, partitions)
  }

  grow(name: string, partitions: number): Topic {
    const topic = this.topic(name)
    while (topic.partitions.length < partitions) topic.partitions.push({ log: new Log(), leader: this.nextLive() })
    return topic
  }

  topic(name: string): Topic {
    return this.view.topics.get(name)!
  }

  log(topic: string, partition = 0): Log {
    return this.topic(topic).partitions[partition].log
  }

  group(id: string): Group {
    if (!this.groups.has(id)) this.groups.set(id, new Group())
    return this.groups.get(id)!
  }

  coordinatorOf(key: string, view = this.view): number {
    if (!view.coordinators.has(key)) view.coordinators.set(key, view === this.view ? this.nextLive() : view.live[0])
    return view.coordinators.get(key)!
  }

  private nextLive(except?: number) {
    const others = this.view.live.filter((id) => id !== except)
    return others[this.made++ % others.length] ?? -1
  }

  /** Writes one batch as another client would, and gives its first offset. With a producer it is part of a transaction. */
  write(topic: string, partition: number, records: readonly NewRecord[], producer?: Producer): number {
    const bytes = (given: NewRecord['key'] = null) => (given === null ? null : Buffer.from(given as Buffer))
    const stored = records.map(
      ({ key, value, timestamp = Date.now(), headers = {} }, offset): StoredRecord => ({
        ...{ offset, timestamp, key: bytes(key), value: bytes(value) },
        headers: Object.entries(headers).map(([name, text]) => [name, bytes(text)]),
      }),
    )
    const head = {
      producerId: -1,
      producerEpoch: -1,
      ...producer,
      baseOffset: 0,
      lastOffset: records.length - 1,
      leaderEpoch: 0,
      sequence: -1,
    }
    return this.log(topic, partition).append(makeBatch({ ...head, kind: producer ? 'transactional' : 'plain' }, stored))
  }

  endTransaction(topic: string, partition: number, producer: Producer, commits: boolean) {
    this.log(topic, partition).append(markerBatch(producer, commits))
  }

  committed(topic: string): (StoredRecord & { partition: number })[] {
    return this.topic(topic).partitions.flatMap(({ log }, partition) =>
      log.committed().map((record) => ({ ...record, partition })),
    )
  }

  /** For how long a write bars its connection. */
  charge(broker: Broker, clientId: string, bytes: number): number {
    if (this.quota === Infinity) return 0
    const key = `${broker.id} ${clientId}`
    const recent = [...(this.written.get(key) ?? []), { at: Date.now(), bytes }].filter(
      ({ at }) => at > Date.now() - QUOTA_WINDOW_MS,
    )
    this.written.set(key, recent)
    return Math.max(
      0,
      Math.round((1000 * recent.reduce((sum, each) => sum + each.bytes, 0)) / this.quota - QUOTA_WINDOW_MS),
    )
  }

  moveLeader(partition: Partition) {
    const next = this.nextLive(partition.leader)
    partition.leader = next < 0 && this.view.live.includes(partition.leader) ? partition.leader : next
    partition.log.newEpoch()
  }

  /** An unclean election: the new leader lacks the log from this offset on. */
  truncate(topic: string, partition: number, offset: number) {
    this.log(topic, partition).truncate(offset)
    this.moveLeader(this.topic(topic).partitions[partition])
  }

  kill(id: number) {
    const broker = this.brokers[id]
    broker.isDown = true
    broker.stale = undefined
    for (const connection of broker.connections) connection.close()
    this.fence(id)
  }

  /** It loses its link to the controller, which gives its partitions to others. Clients still reach it. */
  cutOff(id: number) {
    const { live, topics, coordinators } = this.view
    const frozen = [...topics.values()].map((topic) => ({
      ...topic,
      partitions: topic.partitions.map(({ log, leader }) => ({ log: log.frozen(), leader })),
    }))
    this.brokers[id].stale = {
      live: [...live],
      topics: new Map(frozen.map((topic) => [topic.name, topic])),
      coordinators: new Map(coordinators),
    }
    this.fence(id)
  }

  mend(id: number) {
    const { live } = this.view
    Object.assign(this.brokers[id], { isDown: false, stale: undefined })
    if (!live.includes(id)) live.push(id)
    for (const partition of this.partitions) if (partition.leader < 0) this.moveLeader(partition)
  }

  get partitions(): Partition[] {
    return [...this.view.topics.values()].flatMap(({ partitions }) => partitions)
  }

  /** The controller takes its partitions from it. */
  fence(id: number) {
    const { view } = this
    view.live = view.live.filter((each) => each !== id)
    for (const partition of this.partitions) if (partition.leader === id) this.moveLeader(partition)
    for (const [key, coordinator] of view.coordinators) if (coordinator === id) view.coordinators.delete(key)
  }
}
