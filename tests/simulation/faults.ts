/** The faults. Each strikes as a broker takes up a request, and the worker that sent it is the one that suffers. */
import { rmSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { decodeCheckpoint } from '../../services/stream/task/checkpoint-codec.js'
import { CHECKPOINT_KEY } from '../../services/stream/task/checkpoint-record.js'
import type { StoredRecord } from './kafka/batches.js'
import type { Fate } from './kafka/connection.js'
import { Errors } from './kafka/wire.js'
import type { Arrival } from './network.js'
import { type Entries, entriesIn } from './stand-ins/lmdb.js'
import type { Worker } from './worker.js'
import { APP, type Workload } from './workload.js'
import type { World } from './world.js'

export interface Scene extends Arrival {
  world: World
  workload: Workload
  worker: Worker
  /** Copies of task folders from earlier in the run. */
  backups: Map<string, Entries>
  /** Undoes something after a while, or at the end of the faults if that is sooner. */
  mendWithin(ms: number, mend: () => void): void
}

/** False if it cannot strike now. */
type Fault = (scene: Scene) => Fate | boolean

function crashWith(harm: (folder: string, scene: Scene) => unknown): Fault {
  return (scene) => {
    const folders = scene.worker.taskFolders
    if (folders.length === 0) return false
    scene.worker.kill()
    for (const folder of folders) harm(folder, scene)
    return true
  }
}

function brokerFault(strike: 'kill' | 'cutOff', longestMs: number): Fault {
  return ({ world: { kafka, random }, broker: { id }, mendWithin }) => {
    if (kafka.view.live.length < Math.max(2, kafka.brokers.length)) return false
    kafka[strike](id)
    mendWithin(random.int(200, longestMs), () => kafka.mend(id))
    return true
  }
}

/** After none of these may anything be lost, doubled or stuck. */
export const FAULTS = {
  crash: ({ worker }) => {
    worker.kill()
    return true
  },
  emptyDisk: crashWith((folder) => rmSync(folder, { recursive: true })),
  staleDisk: crashWith((folder, { backups }) => {
    const entries = entriesIn(folder)
    entries.clear()
    for (const [key, value] of backups.get(folder) ?? []) entries.set(key, value)
  }),
  tornDisk: crashWith((folder, { world: { random } }) => {
    const entries = entriesIn(folder)
    if (entries.size === 0 || random.chance(0.2)) return truncateSync(join(folder, 'data.mdb'), 100)
    const [key, value] = random.pick([...entries])
    return entries.set(key, Buffer.from(value).fill(0, value.length >> 1))
  }),
  freeze: ({ worker, world }) => {
    worker.freeze(world.random.pick([300, 3000, 12_000, 25_000]))
    return true
  },
  stop: ({ worker }) => {
    worker.stop()
    return true
  },
  brokerCrash: brokerFault('kill', 8000),
  deposedLeader: brokerFault('cutOff', 40_000),
  leaderMove: ({ world: { kafka }, broker }) => {
    for (const partition of kafka.partitions) if (partition.leader === broker.id) kafka.moveLeader(partition)
    return true
  },
  compaction: ({ world: { kafka, random } }) => {
    for (const { log } of kafka.topic(`${APP}-changelog`)?.partitions ?? [])
      log.compact(random.pick([log.end, random.int(0, log.end)]))
    return kafka.topic(`${APP}-changelog`) !== undefined
  },
  quota: ({ world: { kafka, random }, mendWithin }) => {
    kafka.quota = random.pick([300, 1000, 3000])
    mendWithin(random.int(2000, 15_000), () => Object.assign(kafka, { quota: Infinity }))
    return true
  },
  lateMarkers: ({ world: { kafka, random }, mendWithin }) => {
    const { transactions } = kafka
    transactions.markerDelayMs = () => random.pick([2, 200, 3000])
    mendWithin(random.int(50, 1000), () => Object.assign(transactions, { markerDelayMs: () => random.next() * 3 }))
    return true
  },
  lostRequest: ({ world }) => ({ kind: 'lostRequest', isSilent: world.random.chance(0.2) }),
  lostAnswer: ({ world }) => ({ kind: 'lostAnswer', isSilent: world.random.chance(0.2) }),
  repeatedAnswer: () => ({ kind: 'repeatedAnswer' }),
  lateRequest: ({ world }) => ({ kind: 'held', ms: world.random.pick([5, 100, 150, 1000, 10_000]) }),
  serverError: () => ({ kind: 'refused', code: Errors.unknownServerError }),
} satisfies Record<string, Fault>

/** What the group has been told of a partition. */
function published({ world }: Scene, topic: string, partition: number) {
  return world.kafka.group(APP).offsets.get(`${topic} ${partition}`)
}

type Cut = [topic: string, partition: number, below: number]

/** Here Kafka itself loses what was committed. The job must then stop and say so, unless its answer is right all the same. */
export const LOSSES = {
  truncation: (scene) => {
    const { kafka, random } = scene.world
    const cuts = scene.workload.feeds.map(
      ({ source: { name }, partition }): Cut => [name, partition, published(scene, name, partition)?.offset ?? 0],
    )
    for (const [task, { log }] of kafka.topic(`${APP}-changelog`)?.partitions.entries() ?? []) {
      cuts.push([`${APP}-shuffle`, task, kafka.topic(`${APP}-shuffle`)?.partitions[task].log.end ?? 0])
      // Nobody can miss a checkpoint that nobody has heard of, so the loss reaches back past one that was published.
      const heardOf = JSON.parse(published(scene, `${APP}-shuffle`, task)?.metadata ?? '{}').task?.checkpoint
      const isHeardOf = ({ key, value }: StoredRecord) =>
        String(key) === CHECKPOINT_KEY && decodeCheckpoint(value!, task).number === heardOf
      cuts.push([`${APP}-changelog`, task, log.committed().find(isHeardOf)?.offset ?? 0])
    }
    const possible = cuts.filter(([topic, partition, below]) => below > 0 && below > kafka.log(topic, partition).start)
    if (possible.length === 0) return false
    const [topic, partition, below] = random.pick(possible)
    kafka.truncate(topic, partition, random.int(Math.max(kafka.log(topic, partition).start, below - 20), below - 1))
    return true
  },
  lostCommit: ({ world: { kafka, random } }) => {
    const partitions = kafka.topic(`${APP}-${random.pick(['shuffle', 'changelog'])}`)?.partitions
    if (!partitions) return false
    // As when a broker shuts down between logging a commit and writing its markers.
    kafka.transactions.losesCommit = (log) => {
      const partition = partitions.find((each) => each.log === log)
      if (!partition) return false
      kafka.transactions.losesCommit = () => false
      kafka.moveLeader(partition)
      return true
    }
    return true
  },
} satisfies Record<string, Fault>

export type FaultName = keyof typeof FAULTS | keyof typeof LOSSES
export const FAULT_NAMES = Object.keys({ ...FAULTS, ...LOSSES }) as FaultName[]
