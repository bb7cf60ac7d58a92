// For tests of services/kafka itself.
import { afterAll, beforeAll, onTestFinished } from 'vitest'
import {
  Admin,
  type Assignment,
  Cluster,
  type ConnectOptions,
  GroupMember,
  type MemberOptions,
  Outbox,
  type OutputTopic,
  readPartition,
  TransactionalProducer,
} from '../../services/kafka/index.js'
import { sharedKafka, uniqueName } from './kafka.js'
import type { ReadRecord } from './kafka-clients.js'
import { startProxy } from './kafka-proxy.js'

export const PATIENTLY = { timeout: 60_000, interval: 20 }

/** Connects before a suite's tests, and closes after them. */
export function useKafka(start: () => Promise<string> = sharedKafka) {
  const kafka = {
    brokers: '',
    cluster: undefined as unknown as Cluster,
    admin: undefined as unknown as Admin,

    async topic(partitions = 1, configs: Record<string, string> = {}): Promise<OutputTopic> {
      const [{ name }] = await kafka.admin.createTopics([{ name: uniqueName(), partitions, configs }])
      return kafka.admin.outputTopic(name)
    },

    async producer(transactionalId = uniqueName(), cluster?: Cluster): Promise<TransactionalProducer> {
      const producer = new TransactionalProducer(cluster ?? kafka.cluster, { transactionalId })
      await producer.fence()
      return producer
    },

    /** Writes, and leaves the transaction open. */
    async openTransaction(outbox: Outbox) {
      const written = deferred()
      const verdict = deferred()
      const onStep = (step: string) => {
        if (step !== 'endTransaction') return
        written.resolve()
        return verdict.promise
      }
      const transactionalId = uniqueName()
      const producer = new TransactionalProducer(kafka.cluster, {
        transactionalId,
        onStep,
        transactionTimeoutMs: 300_000,
      })
      await producer.fence()
      const committing = producer.commit(outbox)
      await Promise.race([written.promise, committing])
      return {
        abort: () => kafka.producer(transactionalId),
        commit: () => {
          verdict.resolve()
          return committing
        },
      }
    },

    async read(topic: OutputTopic, offset = 0, cluster?: Cluster): Promise<ReadRecord[]> {
      const all: ReadRecord[] = []
      for (let partition = 0; partition < topic.partitions; partition++) {
        for await (const { records } of readPartition(cluster ?? kafka.cluster, {
          topic: topic.name,
          partition,
          offset,
        })) {
          while (records.next()) {
            const { offset, timestamp } = records
            all.push({
              partition,
              offset,
              timestamp,
              key: records.key(),
              value: records.value(),
              headers: records.headers(),
            })
          }
        }
      }
      return all
    },

    /** A second cluster object, whose every request passes a proxy that can break it. */
    async proxied(options?: ConnectOptions) {
      const proxy = await startProxy(kafka.brokers)
      const cluster = await Cluster.connect({ brokers: [proxy.brokers] }, options)
      onTestFinished(() => {
        cluster.close()
        proxy.close()
      })
      return { proxy, cluster }
    },
  }
  beforeAll(async () => {
    kafka.brokers = await start()
    kafka.cluster = await Cluster.connect({ brokers: kafka.brokers.split(',') })
    kafka.admin = new Admin(kafka.cluster)
  })
  afterAll(() => kafka.cluster?.close())
  return kafka
}

function deferred() {
  let resolve = () => {}
  const promise = new Promise<void>((done) => {
    resolve = done
  })
  return { promise, resolve }
}

/** Each value goes to the next partition in turn. */
export function outboxOf(topic: OutputTopic, ...values: (string | Buffer)[]): Outbox {
  const outbox = new Outbox()
  for (const [index, value] of values.entries()) outbox.partition(topic, index % topic.partitions).add({ value })
  return outbox
}

export const valuesOf = (records: readonly ReadRecord[]) => records.map((record) => String(record.value))

/** A running member. The leader deals out four partitions, and gives everyone the user data of all. */
export function startMember(cluster: Cluster, groupId: string, instanceId: string, more: Partial<MemberOptions> = {}) {
  const seen = { assignments: [] as Assignment[], lost: 0, userData: instanceId }
  const [topic = 'input'] = more.topics ?? []
  const member = new GroupMember(cluster, {
    groupId,
    instanceId,
    topics: [topic],
    sessionTimeoutMs: 30_000,
    heartbeatIntervalMs: 50,
    userData: () => Buffer.from(seen.userData),
    assign: (members) => {
      const ids = members.map((each) => each.instanceId).sort()
      const userData = Buffer.from(
        members
          .map((each) => String(each.userData))
          .sort()
          .join(),
      )
      return members.map((each) => ({
        userData,
        partitions: [0, 1, 2, 3]
          .filter((partition) => ids[partition % ids.length] === each.instanceId)
          .map((partition) => ({ topic, partition })),
      }))
    },
    onAssigned: (assignment) => seen.assignments.push(assignment),
    onLost: () => seen.lost++,
    ...more,
  })
  const outcome = member.run().catch((error) => error)
  onTestFinished(() => member.close())
  const owned = () => seen.assignments.at(-1)?.partitions.map(({ partition }) => partition)
  return { member, seen, outcome, owned, heard: () => String(seen.assignments.at(-1)?.userData) }
}
