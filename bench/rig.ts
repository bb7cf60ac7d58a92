/** The broker, files and topics of one benchmark run. Each is made when it is first needed. */
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type KafkaBroker, startKafka } from '../dev/kafka-broker.js'
import { quotes, trades, WORKLOADS, writeWorkload } from '../dev/market-data.js'
import { Admin, Cluster, partitionsOf, readPartition } from '../services/kafka/index.js'
import type { BenchJob, WorkloadName } from './jobs.js'
import type { Files } from './oracle.js'
import { fillTopic } from './topics.js'

export const TIDEMARK = [process.execPath, 'dist/services/cli/main.js']

export interface Kafka {
  readonly brokers: string
  readonly cluster: Cluster
  readonly admin: Admin
}

export class Rig {
  readonly scratch = mkdtempSync(join(tmpdir(), 'tidemark-bench-'))
  private readonly written = new Map<WorkloadName, Files>()
  private readonly filled = new Set<string>()
  private started: { broker: KafkaBroker; kafka: Kafka } | undefined
  private names = 0

  async kafka(): Promise<Kafka> {
    if (this.started === undefined) {
      const broker = await startKafka({ tunedFor: 'throughput' })
      const cluster = await Cluster.connect({ brokers: [broker.brokers] })
      this.started = { broker, kafka: { brokers: broker.brokers, cluster, admin: new Admin(cluster) } }
    }
    return this.started.kafka
  }

  newName(prefix: string): string {
    return `${prefix}-${++this.names}`
  }

  files(workload: WorkloadName): Files {
    const files = this.written.get(workload) ?? writeWorkload(WORKLOADS[workload], join(this.scratch, workload))
    this.written.set(workload, files)
    return files
  }

  /** The topic of each of the job's sources. */
  async inputs({ workload, sources }: BenchJob, keyed: boolean): Promise<string[]> {
    const { cluster } = await this.kafka()
    const sizes = WORKLOADS[workload]
    const names = sources.map((source) => `${workload}-${source}-${keyed ? 'keyed' : 'unkeyed'}`)
    for (const [index, source] of sources.entries()) {
      if (this.filled.has(names[index])) continue
      await fillTopic(cluster, names[index], source, { trades, quotes }[source](sizes[source], sizes.symbols), keyed)
      this.filled.add(names[index])
    }
    // Read once, so that every engine finds them in the page cache.
    const { admin } = await this.kafka()
    for (const topic of await Promise.all(names.map((name) => admin.describeTopic(name)))) {
      for (const place of partitionsOf(topic)) for await (const _ of readPartition(cluster, { ...place, offset: 0 }));
    }
    return names
  }

  /** `tidemark run` with two threads, and otherwise its defaults. */
  async runCommand(
    job: Pick<BenchJob, 'topology' | 'sources' | 'sink'>,
    appId: string,
    sink: string,
    inputs: readonly string[],
  ): Promise<string[]> {
    return [
      ...[
        ...TIDEMARK,
        'run',
        ...job.topology,
        '--brokers',
        (await this.kafka()).brokers,
        '--app-id',
        appId,
        '--threads',
        '2',
      ],
      ...job.sources.flatMap((source, index) => ['--in', `${source}=${inputs[index]}`]),
      ...['--out', `${job.sink}=${sink}`, '--state-dir', join(this.scratch, 'state')],
    ]
  }

  /** Deletes what one run made, so that no run pays for compacting an earlier one's changelog. */
  async cleanUp(appId: string): Promise<void> {
    const { cluster, admin } = await this.kafka()
    await admin.deleteTopics(await topicsStartingWith(cluster, `${appId}-`))
    rmSync(join(this.scratch, 'state'), { recursive: true, force: true })
  }

  async close(): Promise<void> {
    this.started?.kafka.cluster.close()
    await this.started?.broker.stop()
    rmSync(this.scratch, { recursive: true, force: true })
  }
}

async function topicsStartingWith({ config }: Cluster, prefix: string): Promise<string[]> {
  const { Kafka, logLevel } = (await import('kafkajs')).default
  const admin = new Kafka({ brokers: [...config.brokers], logLevel: logLevel.ERROR }).admin()
  const topics = await admin.listTopics()
  await admin.disconnect()
  return topics.filter((name) => name.startsWith(prefix))
}
