import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { it, type TestContext, vi } from 'vitest'
import { describeKafka, javaConsumeStable } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { Api, type Fault } from '../support/kafka-proxy.js'
import { batch, closing, expectedOf, LEDGER_SINKS, ledger, resultsOf } from './ledger.js'
import { proxyFor, scratch, setUpJob } from './support.js'

vi.setConfig({ maxConcurrency: 8 })

const path = (name: string) => fileURLToPath(new URL(name, import.meta.url))

describeKafka('a checkpoint', () => {
  const kafka = useKafka()

  /** A job of two tasks that has committed one batch. Its one partition is task 0's, so keys cross the shuffle. */
  async function startedJob(context: TestContext) {
    const job = await setUpJob(kafka, { events: 1 }, LEDGER_SINKS, context)
    await job.send('events', 0, ...batch(0))
    const first = await job.start(ledger(), { tasks: 2 })
    await job.until(() => resultsOf(job.rows)).toEqual(expectedOf(1, false))
    await first.finish()

    const byJava = async (sink: keyof typeof LEDGER_SINKS) =>
      (await javaConsumeStable(kafka.brokers, job.topics[sink].name)).map(({ value }) => JSON.parse(String(value)))
    return {
      ...job,
      signalledAt(signal: NodeJS.Signals, step: string) {
        const script = [path('../../dev/run-script.mjs'), path('crashing-worker.ts')]
        const child = spawn(process.execPath, [...script, signal, step, JSON.stringify(job.options)])
        const seen = { child, log: '', exited: once(child, 'close') }
        for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (seen.log += text))
        context.onTestFinished(() => void child.kill('SIGKILL'))
        return seen
      },
      /** Sends a third batch, and expects each of the three exactly once. */
      async expectWhole() {
        await job.send('events', 0, ...batch(2), closing)
        await job.until(async () => (await job.rows('minutes')).length).toBeGreaterThanOrEqual(5)
        await job.until(() => resultsOf(byJava)).toEqual(expectedOf(3))
      },
    }
  }

  it.concurrent.for(['addPartitions', 'endTransaction'])(
    'of a worker that froze at %s is refused when it wakes',
    async (step, context) => {
      const job = await startedJob(context)
      await job.send('events', 0, ...batch(1))
      const frozen = job.signalledAt('SIGSTOP', step)
      await job.until(() => frozen.log).toContain('Signalled')
      await job.start(ledger(), { stateDir: scratch(context) })
      await job.until(() => resultsOf(job.rows)).toEqual(expectedOf(2, false))
      frozen.child.kill('SIGCONT')
      await job.until(() => frozen.log).toMatch(/has gone on without this worker.*This worker has 1 of the 2 tasks/s)
      await job.expectWhole()
    },
  )

  it.concurrent.for([
    ['snapshot', 1],
    ['addPartitions', 1],
    ['produce', 1],
    ['endTransaction', 1],
    ['committed', 2],
    ['handedToDisk', 2],
    ['published', 2],
  ] as const)('that is killed at %s leaves %i of 2 batches, and each counts once', async ([step, batches], context) => {
    const job = await startedJob(context)
    await job.send('events', 0, ...batch(1))
    const crashing = job.signalledAt('SIGKILL', step)
    context.expect(await crashing.exited, crashing.log).toEqual([null, 'SIGKILL'])
    await job
      .until(async () => (await javaConsumeStable(kafka.brokers, job.topics.copies.name)).length)
      .toBe(batches * 10)
    await job.start(ledger())
    await job.expectWhole()
  })

  it.concurrent.for<[keyof typeof Api, Fault]>([
    ['produce', 'silence'],
    ['produce', 'dropAnswer'],
    ['endTxn', 'dropRequest'],
    ['endTxn', 'dropAnswer'],
  ])('whose %s meets %s until its task moves away and back counts once', async ([api, fault], context) => {
    const job = await setUpJob(kafka, { events: 2 }, LEDGER_SINKS, context)
    const { proxy, through } = await proxyFor(kafka, context)
    const stuck = await job.start(ledger(), through)
    await job
      .until(() => stuck.workers()[0].tasks.map(({ checkpoints }) => checkpoints.count > 0))
      .toEqual([true, true])
    let met = 0
    proxy.faultFor = (apiKey) => {
      met += Number(apiKey === Api[api])
      return apiKey === Api[api] ? fault : 'pass'
    }
    for (const partition of [0, 1]) await job.send('events', partition, ...batch(partition))
    await job.until(() => met).toBeGreaterThanOrEqual(2)

    const other = await job.start(ledger())
    await job.until(() => [other.tasks().length, stuck.workers()[0].tasks.length]).toEqual([1, 1])
    proxy.faultFor = () => 'pass'
    proxy.cutAll()
    await other.finish()
    for (const partition of [0, 1]) await job.send('events', partition, closing)
    await job.until(() => resultsOf(job.rows)).toEqual(expectedOf(2))
  })
})
