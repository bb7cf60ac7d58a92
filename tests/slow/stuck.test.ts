// Workers that are held up for longer than any timeout.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { it, type TestContext } from 'vitest'
import { proxyFor, setUpJob } from '../stream/support.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { Api } from '../support/kafka-proxy.js'

const SLOW = `import { writeSync } from 'node:fs'
import { topology } from 'tidemark'
export default topology('slow', (t) => void t.source('events').filter(({ ms }) => {
  writeSync(1, '.')
  return !!Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)
}).to('copies'))`

describeKafka('a worker', () => {
  const kafka = useKafka()

  async function slowJob(context: TestContext) {
    const job = await setUpJob(kafka, { events: 1 }, { copies: 1 }, context)
    const module = join(job.stateDir, 'slow.ts')
    writeFileSync(module, SLOW)
    return { ...job, module }
  }

  it.concurrent('commits while a backlog of slow records keeps its thread busy', async (context) => {
    const job = await slowJob(context)
    await job.send('events', 0, ...Array(500).fill({ ms: 700 }))
    const worker = job.spawn(job.module)
    await job.until(() => worker.stdout).not.toBe('')
    await job.until(async () => (await job.rows('copies')).length).toBeGreaterThan(20)
    context.expect(worker.stderr).not.toContain('goes back to its last checkpoint')
  })

  it.concurrent('stops on SIGTERM though a function never returns, and says so', async (context) => {
    const job = await slowJob(context)
    await job.send('events', 0, { ms: 1e9 })
    const worker = job.spawn(job.module)
    await job.until(() => worker.stdout).toBe('.')
    context.expect(await worker.kill('SIGTERM')).toBe(1)
    context.expect(worker.stderr).toContain('tidemark: Task 0 did not stop within')
    context.expect((await kafka.admin.describeGroup(job.appId)).members).toEqual([])
  })

  it.concurrent('stops on SIGTERM while a commit waits for Kafka, and the next one goes on', async (context) => {
    const job = await slowJob(context)
    const { proxy } = await proxyFor(kafka, context)
    await job.send('events', 0, { ms: 0 })
    const worker = job.spawn(job.module, '--brokers', proxy.brokers)
    await job.until(() => job.rows('copies')).toHaveLength(1)
    let isAway = false
    proxy.faultFor = (api) => {
      isAway ||= api === Api.endTxn
      return isAway ? 'dropRequest' : 'pass'
    }
    await job.send('events', 0, { ms: 1 })
    await job.until(() => isAway).toBe(true)
    context.expect(await worker.kill('SIGTERM')).toBe(0)
    job.spawn(job.module)
    await job.until(() => job.rows('copies')).toEqual([{ ms: 0 }, { ms: 1 }])
  })
})
