import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type RunOptions, run, type Topology } from 'tidemark'
import { expect, onTestFinished, type TestContext } from 'vitest'
import { Outbox, type OutputTopic } from '../../services/kafka/index.js'
// A job loads this when it starts, which on a busy machine would use up a test's patience.
import '../../services/stream/threads/stream-thread.js'
import { startTidemark } from '../../dev/workers.js'
import { uniqueName } from '../support/kafka.js'
import { PATIENTLY, type useKafka } from '../support/kafka-layer.js'
import { startProxy } from '../support/kafka-proxy.js'

type Kafka = ReturnType<typeof useKafka>

export const until = <T>(read: () => T | Promise<T>) => expect.poll(read, { ...PATIENTLY, interval: 50 })

/** A test that runs beside others must pass its own context, as the imported functions cannot tell which test calls. */
type Context = Pick<TestContext, 'expect' | 'onTestFinished'>

export function scratch(context: Context = { expect, onTestFinished }): string {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-test-'))
  context.onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

/** A proxy that can break requests, and the options with which a job goes through it. */
export async function proxyFor(kafka: Kafka, context: Context) {
  const proxy = await startProxy(kafka.brokers)
  context.onTestFinished(() => proxy.close())
  return { proxy, through: { kafka: { brokers: proxy.brokers.split(',') } } }
}

/** A job's topics, each with the given number of partitions, and ways to run it that end with the test. */
export async function setUpJob<Name extends string>(
  kafka: Kafka,
  sources: Partial<Record<Name, number>>,
  sinks: Partial<Record<Name, number>>,
  context: Context = { expect, onTestFinished },
) {
  const appId = uniqueName('job')
  const stateDir = scratch(context)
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
    until: <T>(read: () => T | Promise<T>) => context.expect.poll(read, { ...PATIENTLY, interval: 200 }),

    /** As a process. */
    spawn(topology: string, ...more: string[]) {
      const nameOf = (pair = '') => pair.split('=')[0]
      const isReplaced = (at: number) =>
        ['--in', '--out'].includes(flags[at]) && more[0] === flags[at] && nameOf(more[1]) === nameOf(flags[at + 1])
      const usual = flags.filter((_, at) => !isReplaced(at) && !isReplaced(at - 1))
      const worker = startTidemark(['run', topology, ...usual, '--state-dir', stateDir, '--port', '0', ...more])
      context.onTestFinished(async () => void (await worker.kill()))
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
      context.onTestFinished(async () => void (await finish().catch(() => {})))
      const partitions = () => job.workers().flatMap(({ tasks }) => tasks.flatMap((task) => task.partitions))
      const total = (count: 'read' | 'admitted' | 'late' | 'bad' | 'null') =>
        partitions().reduce((sum, each) => sum + each[count], 0)
      const tasks = () =>
        job.workers().flatMap((worker) => worker.tasks.flatMap(({ task, phase }) => (phase === 'running' ? task : [])))
      const said = () => logs.map(({ msg }) => msg).join('\n')
      return Object.assign(job, { logs, said, tasks, finish, partitions, total })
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
