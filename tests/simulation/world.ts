/** A cluster, a clock and workers, all in one process and all from one seed. */
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Random } from '../../dev/random.js'
import type { Topology } from '../../services/engine/builder/topology.js'
import { Cluster } from '../../services/kafka/index.js'
import { Clock, Process } from './clock.js'
import { SimulatedKafka } from './kafka/cluster.js'
import { Network } from './network.js'
import { stores } from './stand-ins/lmdb.js'
import { Worker, type WorkerOptions } from './worker.js'

export class World {
  readonly random: Random
  readonly clock: Clock
  readonly kafka: SimulatedKafka
  readonly network: Network
  readonly folder = mkdtempSync(join(tmpdir(), 'tidemark-simulation-'))
  /** All that has happened, with its time. */
  readonly trace: string[] = []
  private workers = 0

  constructor(
    readonly seed: number,
    brokers: number,
  ) {
    this.random = new Random(seed)
    this.clock = new Clock(new Random(~seed))
    this.kafka = new SimulatedKafka(Array.from({ length: brokers }, (_, id) => 9092 + id))
    this.network = new Network(this.clock, this.kafka)
  }

  note(text: string) {
    this.trace.push(`${(this.clock.elapsed / 1000).toFixed(3)} ${text.replaceAll(this.folder, '')}`)
  }

  after(ms: number, run: () => void) {
    this.clock.schedule(ms, run, this.clock.outside)
  }

  sleep(ms: number) {
    return new Promise<void>((resolve) => this.after(ms, resolve))
  }

  /** Gives whether it came true in time. */
  async until(holds: () => unknown, seconds = 120, everyMs = 100): Promise<boolean> {
    for (const end = this.clock.elapsed + seconds * 1000; this.clock.elapsed < end; await this.sleep(everyMs))
      if (await holds()) return true
    return false
  }

  /** Runs work as a process's own, and comes back to the outside with its result. */
  within<T>(process: Process, work: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const back = (settle: (outcome: any) => void) => (outcome: unknown) => this.after(0, () => settle(outcome))
      this.clock.schedule(0, () => work().then(back(resolve), back(reject)), process)
    })
  }

  /** As a command does. */
  command<T>(work: (cluster: Cluster) => Promise<T>, process = new Process('command')): Promise<T> {
    return this.within(process, async () => {
      const cluster = await Cluster.connect({ brokers: this.kafka.addresses })
      return work(cluster).finally(() => cluster.close())
    })
  }

  /** `atFirst` does not hold when it is started again. */
  start(topology: Topology, options: WorkerOptions = {}, atFirst: WorkerOptions = {}): Worker {
    return new Worker(this, `worker-${this.workers++}`, topology, options).start(atFirst)
  }

  /** Writes rows as JSON, in one batch. */
  send(topic: string, partition: number, ...rows: object[]) {
    this.kafka.write(
      topic,
      partition,
      rows.map((row) => ({ value: JSON.stringify(row) })),
    )
  }

  /** What a committed reader of a topic sees. */
  rows(topic: string): any[] {
    return this.kafka.committed(topic).map(({ value }) => JSON.parse(String(value)))
  }
}

export async function simulate<T>(play: (world: World) => Promise<T>, { seed = 1, brokers = 3 } = {}): Promise<T> {
  const world = new World(seed, brokers)
  const uninstall = world.network.install()
  try {
    return await world.clock.run(() => play(world))
  } catch (error) {
    throw Object.assign(error as Error, { trace: world.trace })
  } finally {
    uninstall()
    stores.length = 0
    rmSync(world.folder, { recursive: true, force: true })
  }
}
