/** Faults of a real cluster in which Kafka misleads its clients, or loses records. */
import { topology } from 'tidemark'
import { afterAll, expect, it, onTestFinished, vi } from 'vitest'
import { type KafkaBroker, startKafka } from '../../dev/kafka-broker.js'
import { runTidemark } from '../../dev/workers.js'
import { IdempotentProducer } from '../../services/kafka/index.js'
import { contractOfThreeBrokers } from '../simulation/contract.js'
import { batch, closing, expectedOf, LEDGER_SINKS, ledger, resultsOf } from '../stream/ledger.js'
import { setUpJob } from '../stream/support.js'
import { describeKafka, javaConsume, kafkaTool, setProducerQuota, uniqueName } from '../support/kafka.js'
import { outboxOf, PATIENTLY, useKafka } from '../support/kafka-layer.js'

vi.setConfig({ testTimeout: 600_000 })

const until = <T>(read: () => T | Promise<T>) => expect.poll(read, { timeout: 240_000, interval: 500 })

describeKafka('three brokers and a controller', () => {
  let broker: KafkaBroker
  const kafka = useKafka(async () => {
    broker = await startKafka({
      nodes: 3,
      separateController: true,
      settings: { 'unclean.leader.election.interval.ms': 1000 },
    })
    return broker.brokers
  })
  afterAll(() => broker?.stop())

  const nodeAt = (address: string) => broker.nodes.find(({ port }) => address.endsWith(`:${port}`))!
  const stateOf = async (topic: string) =>
    (await kafka.cluster.shared.retry(() => kafka.cluster.metadata([topic]))).topics[0].partitions[0]
  const byJava = (topics: Record<string, { name: string }>) => async (sink: string) =>
    (await javaConsume(kafka.brokers, topics[sink].name)).map(({ value }) => JSON.parse(String(value)))

  /** It has two replicas, of which the second misses what is written while it is down, and is then elected. */
  async function fragileTopic() {
    const [first, second] = broker.nodes
    const name = uniqueName()
    const configs = ['--config', 'min.insync.replicas=1', '--config', 'unclean.leader.election.enable=true']
    await kafkaTool(kafka.brokers, 'TopicCommand', [
      '--create',
      '--topic',
      name,
      '--replica-assignment',
      '1:2',
      ...configs,
    ])
    await until(() => stateOf(name)).toMatchObject({ leader: 1, inSync: 2 })
    const lose = async (write: () => Promise<unknown>) => {
      await second.kill()
      await until(() => stateOf(name)).toMatchObject({ inSync: 1 })
      await write()
      await first.kill()
      await second.restart()
      await until(() => stateOf(name)).toMatchObject({ leader: 2 })
      await first.restart()
    }
    return { topic: await kafka.admin.outputTopic(name), lose }
  }

  contractOfThreeBrokers(kafka, { setCutOff: (address, isCutOff) => nodeAt(address).setCutOff(isCutOff), fragileTopic })

  it("count each record once when a worker starts again by way of its changelog's deposed leader", async () => {
    const job = await setUpJob(kafka, { events: 1 }, LEDGER_SINKS)
    const first = await job.start(ledger())
    await job.send('events', 0, ...batch(0))
    await until(() => resultsOf(job.rows)).toEqual(expectedOf(1, false))
    const { leader } = await stateOf(`${job.appId}-changelog`)
    const deposed = broker.nodes.find(({ id }) => id === leader)!
    onTestFinished(() => deposed.setCutOff(false))
    deposed.setCutOff(true)
    await until(async () => (await stateOf(`${job.appId}-changelog`)).leader).not.toBe(leader)
    await job.send('events', 0, ...batch(1))
    await until(() => resultsOf(job.rows)).toEqual(expectedOf(2, false))
    await first.finish()

    await job.start(ledger(), { kafka: { brokers: [`127.0.0.1:${deposed.port}`] } })
    await job.send('events', 0, ...batch(2), closing)
    await until(() => job.rows('minutes')).toHaveLength(5)
    deposed.setCutOff(false)
    expect(await resultsOf(byJava(job.topics))).toEqual(expectedOf(3))
  })

  it('stop a job whose source has lost its tail, and let tidemark skip take it on with its state', async () => {
    const { topic, lose } = await fragileTopic()
    const job = await setUpJob(kafka, {}, LEDGER_SINKS)
    const send = (...rows: object[]) =>
      new IdempotentProducer(kafka.cluster).send(outboxOf(topic, ...rows.map((row) => JSON.stringify(row))))
    const start = () => job.start(ledger(), { inputs: { events: topic.name } })
    await send(...batch(0))
    await lose(async () => {
      const worker = await start()
      await send(...batch(1))
      await until(() => resultsOf(job.rows)).toEqual(expectedOf(2, false))
      await worker.finish()
    })
    await send(...batch(2), ...batch(3), closing)
    await expect((await start()).done).rejects.toThrow(
      /Kafka has lost offsets 10 to 19 of .* tidemark skip --source events --partition 0/,
    )
    const { stdout } = await runTidemark(['skip', '--app-id', job.appId, '--brokers', kafka.brokers, '--yes'])
    expect(stdout).toContain('goes from offset 20 to 10')
    await start()
    await until(() => job.rows('minutes')).toHaveLength(5)
    expect(await resultsOf(byJava(job.topics))).toEqual(expectedOf(4))
  })

  it('drain a backlog under a quota with no transaction timing out', async () => {
    const job = await setUpJob(kafka, { events: 2 }, { copies: 1 })
    const rows = Array.from({ length: 1000 }, (_, id) => ({ id, text: 'x'.repeat(1000) }))
    for (let round = 0; round < 12; round++) await job.send('events', round % 2, ...rows)
    await setProducerQuota(kafka.brokers, job.appId, 250_000)
    const worker = await job.start(topology('copy', (t) => void t.source('events').to('copies')))
    const written = async () =>
      (await worker.status().catch(() => undefined))?.tasks.reduce((sum, task) => sum + task.written, 0)
    await until(written).toBe(12_000)
    await expect.poll(() => javaConsume(kafka.brokers, job.topics.copies.name), PATIENTLY).toHaveLength(12_000)
    expect(worker.said()).toContain(`throttles client "${job.appId}"`)
    expect(worker.said()).not.toContain('goes back to its last checkpoint')
  })
})
