import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type RunOptions, run, type Topology } from 'tidemark'
import { expect, onTestFinished } from 'vitest'
import { Outbox, type OutputTopic } from '../../services/kafka/index.js'
import { uniqueName } from '../support/kafka.js'
import { PATIENTLY, type useKafka } from '../support/kafka-layer.js'
import { startTidemark } from '../support/workers.js'

type Kafka = ReturnType<typeof useKafka>

export const until = <T>(read: () => T | Promise<T>) => expect.poll(read, { ...PATIENTLY, interval: 50 })

export function scratch(): string {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-test-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

/** A job's topics, each with the given number of partitions, and ways to run it that end with the test. */
export async function setUpJob<Name extends string>(
  kafka: Kafka,
  sources: Partial<Record<Name, number>>,
  sinks: Partial<Record<Name, number>>,
) {
  const appId = uniqueName('job')
  const stateDir = scratch()
  const made = Object.entries<number>({ ...sources, ...sinks } as any).map(async ([name, count]) => [
    name,
    await kafka.topic(count),
  ])
  const topics: Record<Name, OutputTopic> = Object.fromEntries(await Promise.all(made))
  const bind = (names: object) => Object.keys(names).map((name) => [name, topics[name as Name].name])
  const producer = kafka.producer()
  const flags = [
    ...['--brokers', kafka.brokers, '--app-id', appId],
    ...bind(sources).flatMap((pair) => ['--in', pair.join('=')]),
    ...bind(sinks).flatMap((pair) => ['--out', pair.join('=')]),
  ]
  const options = {
    kafka: { brokers: kafka.brokers.split(',') },
    appId,
    stateDir,
    inputs: Object.fromEntries(bind(sources)),
    outputs: Object.fromEntries(bind(sinks)),
  }

  return {
    appId,
    stateDir,
    topics,
    flags,
    options,

    /** As a process. */
    spawn(topology: string, ...more: string[]) {
      const worker = startTidemark(['run', topology, ...flags, '--state-dir', stateDir, '--port', '0', ...more])
      onTestFinished(async () => void (await worker.kill()))
      return worker
    },

    /** On this thread. */
    async start(topology: Topology, more: Partial<RunOptions> = {}) {
      const logs: any[] = []
      const write = (level: string) => (fields: object, msg: string) => void logs.push({ level, ...fields, msg })
      const log = { debug: write('debug'), info: write('info'), warn: write('warn'), error: write('error') }
      const job = await run(topology, { ...options, log, ...more })
      const finish = () => {
        job.stop()
        return job.done
      }
      onTestFinished(async () => void (await finish().catch(() => {})))
      const partitions = () => job.workers().flatMap(({ tasks }) => tasks.flatMap((task) => task.partitions))
      const total = (count: 'read' | 'admitted' | 'late' | 'bad' | 'null') =>
        partitions().reduce((sum, each) => sum + each[count], 0)
      return Object.assign(job, { logs, finish, partitions, total })
    },

    /** Writes rows as JSON, in one transaction. */
    async send(name: Name, partition: number, ...rows: (object | string | null)[]) {
      const outbox = new Outbox()
      for (const row of rows) {
        outbox
          .partition(topics[name], partition)
          .add({ value: typeof row === 'object' && row !== null ? JSON.stringify(row) : row })
      }
      await (await producer).commit(outbox)
    },

    async rows(name: Name): Promise<any[]> {
      return (await kafka.read(topics[name])).map(({ value }) => JSON.parse(String(value)))
    },
  }
}
