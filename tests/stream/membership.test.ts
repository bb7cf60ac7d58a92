import { cpSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { it, vi } from 'vitest'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { batch, closing, expectedOf, LEDGER_SINKS, ledger, resultsOf } from './ledger.js'
import { scratch, setUpJob } from './support.js'

vi.setConfig({ maxConcurrency: 8 })

describeKafka('workers', () => {
  const kafka = useKafka()

  it.concurrent('that join and leave on one directory share evenly, and restore only what moves', async (context) => {
    const job = await setUpJob(kafka, { events: 1 }, LEDGER_SINKS, context)
    const workers = [await job.start(ledger(), { tasks: 6 })]
    const shares = () => workers.map((worker) => worker.tasks().length)
    await job.send('events', 0, ...batch(0))
    await job.until(() => resultsOf(job.rows)).toEqual(expectedOf(1, false))
    await job.until(shares).toEqual([6])
    for (const expected of [
      [3, 3],
      [2, 2, 2],
    ]) {
      const before = workers.map((worker) => worker.tasks())
      workers.push(await job.start(ledger()))
      await job.send('events', 0, ...batch(workers.length - 1))
      await job.until(shares).toEqual(expected)
      for (const [index, tasks] of before.entries())
        context.expect(tasks).toEqual(context.expect.arrayContaining(workers[index].tasks()))
    }
    context.expect(workers[0].said()).not.toContain('is restored')
    context.expect(new Set(workers.map((worker) => worker.workers()[0].memberId)).size).toBe(3)

    await workers.pop()!.finish()
    await job.until(shares).toEqual([3, 3])
    context.expect(workers[0].said().match(/is restored/g)).toHaveLength(1)
    await job.send('events', 0, closing)
    await job.until(() => resultsOf(job.rows)).toEqual(expectedOf(3))
  })

  it.concurrent('on a copy of a state directory stop the one that had it, by name', async (context) => {
    const job = await setUpJob(kafka, { events: 1 }, LEDGER_SINKS, context)
    const original = await job.start(ledger())
    await job.until(() => original.tasks()).toEqual([0])
    const copy = scratch(context)
    cpSync(job.stateDir, copy, { recursive: true })
    await job.start(ledger(), { stateDir: copy })
    await context.expect(original.done).rejects.toThrow(/with this one's id.*never a copy/)
    await job.send('events', 0, ...batch(0), closing)
    await job.until(() => resultsOf(job.rows)).toEqual(expectedOf(1))
  })

  it.concurrent('keep their place through a function that outlasts the session, and leave on SIGTERM', async (context) => {
    const job = await setUpJob(kafka, { events: 1 }, { copies: 1 }, context)
    const module = join(job.stateDir, 'slow.ts')
    writeFileSync(
      module,
      `import { topology } from 'tidemark'
      export default topology('slow', (t) => void t.source('events')
        .filter(({ ms }) => !!Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)).to('copies'))`,
    )
    await job.send('events', 0, { ms: 12_000 }, { ms: 0 })
    const worker = job.spawn(module)
    await job.until(() => job.rows('copies')).toEqual([{ ms: 12_000 }, { ms: 0 }])
    context.expect(await worker.kill('SIGTERM')).toBe(0)
    context.expect(worker.stderr.match(/This worker has|gone on without/g)).toEqual(['This worker has'])
    context.expect((await kafka.admin.describeGroup(job.appId)).members).toEqual([])
  })
})
