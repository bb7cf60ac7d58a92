import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { Outbox } from '../../services/kafka/index.js'
import { build } from '../engine/model/build.js'
import { describeSpec } from '../engine/model/lines.js'
import { randomCase } from '../engine/model/run.js'
import { audit } from '../operations/support.js'
import { setUpJob, until } from '../stream/support.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'

/** `SEEDS=100-500 npx vitest run tests/slow/verify-random` runs others. */
const [first, last] = (process.env.SEEDS ?? '1-30').split('-').map(Number)
const FAULT = /\d (missing|extra|different)/

describeKafka('tidemark verify, on random topologies', () => {
  const kafka = useKafka()
  let forged = 0

  it.each(Array.from({ length: last - first + 1 }, (_, index) => first + index))('seed %i', async (seed) => {
    const { spec, input } = randomCase(new Random(seed))
    const widths = Object.fromEntries([...input].map(([name, partitions]) => [name, partitions.length]))
    const job = await setUpJob(kafka, widths, Object.fromEntries(spec.sinks.map((_, index) => [`out${index}`, 1])))
    const outbox = new Outbox()
    for (const [name, partitions] of input) {
      for (const [partition, messages] of partitions.entries()) {
        for (const message of messages) {
          const key =
            'remove' in message
              ? message.remove.length > 1
                ? JSON.stringify(message.remove)
                : message.remove[0]
              : null
          const value = 'row' in message && message.row ? JSON.stringify(message.row) : null
          outbox.partition(job.topics[name], partition).add({ key: key === null ? null : String(key), value })
        }
      }
    }
    const { recordCount } = outbox
    const producer = await kafka.producer()
    await producer.commit(outbox)

    const topology = build(spec)
    const worker = await job.start(topology, { bounded: spec.bounded })
    const check = async () => {
      const verdicts = await audit(kafka, job.appId, topology)
      expect(JSON.stringify(verdicts), describeSpec(spec)).not.toMatch(FAULT)
      return verdicts
    }
    await until(() => worker.workers().some(({ memberId }) => memberId !== null)).toBe(true)
    await check()
    if (spec.bounded) await worker.done
    else await until(() => worker.total('read')).toBe(recordCount)
    await worker.finish()

    for (const [sink, verdict] of Object.entries(await check())) {
      const [row] = /^[1-9]\d* agree/.test(verdict) ? await kafka.read(job.topics[sink]) : []
      if (row === undefined) continue
      outbox
        .partition(job.topics[sink], 0)
        .add({ ...row, key: 'forged', value: row.value ?? '{}', timestamp: undefined } as never)
      await producer.commit(outbox)
      expect((await audit(kafka, job.appId, topology))[sink], describeSpec(spec)).toMatch(/1 extra/)
      forged++
    }
  })

  it('has had rows to compare', () => {
    expect(forged).toBeGreaterThan((last - first) / 3)
  })
})
