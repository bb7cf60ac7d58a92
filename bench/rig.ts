/** The broker and the scratch folder of one benchmark, and the Tidemark command. */
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import type { KafkaBroker } from '../dev/kafka-broker.js'
import { Admin, Cluster } from '../services/kafka/index.js'
import { startBroker, stockClient } from './broker.js'
import type { Measured } from './process.js'
import type { Workload } from './workload.js'

const NODE_FLAGS = process.env.NODE_FLAGS?.split(/\s+/).filter(Boolean) ?? []

export const TIDEMARK = [process.execPath, ...NODE_FLAGS, 'dist/services/cli/main.js']

export interface Kafka {
  readonly brokers: string
  /** Of the broker's process, if it is known. */
  readonly pid: number | undefined
  readonly cluster: Cluster
  readonly admin: Admin
}

/** One run's name, and its topics. */
export interface Wiring {
  readonly appId: string
  readonly sources: Readonly<Record<string, string>>
  readonly sink: string
}

export class Rig {
  readonly scratch = mkdtempSync(join(tmpdir(), 'tidemark-bench-'))
  private own: KafkaBroker | undefined
  private connected: Kafka | undefined

  /** The broker that BROKERS names, or else one that is started when it is first needed. */
  async kafka(): Promise<Kafka> {
    if (this.connected === undefined) {
      if (!process.env.BROKERS) this.own ??= await startBroker()
      const brokers = this.own?.brokers ?? process.env.BROKERS!
      const pid = this.own?.nodes[0].pid ?? (Number(process.env.BROKER_PID) || undefined)
      const cluster = await Cluster.connect({ brokers: brokers.split(',') })
      this.connected = { brokers, pid, cluster, admin: new Admin(cluster) }
    }
    return this.connected
  }

  newName(what: string): string {
    return `bench-${what}-${Date.now().toString(36)}-${process.pid}`
  }

  /** For a run's state. */
  folderOf(appId: string): string {
    mkdirSync(join(this.scratch, appId), { recursive: true })
    return join(this.scratch, appId)
  }

  /** `tidemark run` with two threads, and otherwise its defaults. */
  async runCommand(
    job: Pick<Workload, 'topology' | 'sink' | 'isBounded'>,
    { appId, sources, sink }: Wiring,
  ): Promise<string[]> {
    return [
      ...[...TIDEMARK, 'run', ...job.topology, '--threads', '2', ...(job.isBounded ? ['--bounded'] : [])],
      ...['--brokers', (await this.kafka()).brokers, '--app-id', appId, '--port', '0'],
      ...Object.entries(sources).flatMap(([source, topic]) => ['--in', `${source}=${topic}`]),
      ...['--out', `${job.sink}=${sink}`, '--state-dir', this.folderOf(appId)],
    ]
  }

  /** Deletes what one run made, so that no run pays for compacting an earlier one's changelog. */
  async cleanUp(appId: string): Promise<void> {
    const { brokers, admin } = await this.kafka()
    const lister = stockClient(brokers).admin()
    const topics = await lister.listTopics()
    await lister.disconnect()
    await admin.deleteTopics(topics.filter((name) => name.startsWith(`${appId}-`)))
    rmSync(this.folderOf(appId), { recursive: true })
  }

  async close(): Promise<void> {
    this.connected?.cluster.close()
    await this.own?.stop()
    rmSync(this.scratch, { recursive: true, force: true })
  }
}

/** Waits until a worker has all of its job's tasks. */
export async function untilRunning(worker: Measured, tasks: number): Promise<void> {
  while (!worker.output.includes(`has ${tasks} of the ${tasks} tasks`) || !worker.output.includes('"url"')) {
    if (worker.status !== undefined) throw worker.failure()
    await sleep(50)
  }
}
