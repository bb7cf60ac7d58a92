import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { open } from 'lmdb'
import { agg, topology, tumbling } from 'tidemark'
import { it, type TestContext, vi } from 'vitest'
import { MAIN } from '../../dev/workers.js'
import { Outbox } from '../../services/kafka/index.js'
import { LmdbDisk } from '../../services/store/lmdb-disk.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { batch, closing, expectedOf, LEDGER_SINKS, ledger, resultsOf } from './ledger.js'
import { scratch, setUpJob } from './support.js'

vi.setConfig({ maxConcurrency: 8 })

const TIMED = { time: 'ts', grace: '0s' } as const
const folderOf = ({ stateDir, appId }: { stateDir: string; appId: string }) =>
  join(stateDir, appId, 'worker-0', 'task-0')
const dataIn = (folder: string) => join(folder, 'data.mdb')

async function remark(folder: string, change: object): Promise<void> {
  const disk = new LmdbDisk(folder)
  await disk.write([], { ...disk.readMark()!, ...change })
  await disk.close()
}

describeKafka('state', () => {
  const kafka = useKafka()

  /** A job that has committed two batches, with a copy of its disk from after the first. */
  async function stoppedJob(context: TestContext) {
    const job = await setUpJob(kafka, { events: 1 }, LEDGER_SINKS, context)
    const older = scratch(context)
    for (const number of [0, 1]) {
      await job.send('events', 0, ...batch(number))
      const worker = await job.start(ledger())
      await job.until(() => job.rows('copies')).toHaveLength(10 * (number + 1))
      await worker.finish()
      if (number === 0) cpSync(folderOf(job), older, { recursive: true })
    }
    return { job, older }
  }

  const rollBack = (folder: string, older: string) => cpSync(older, folder, { recursive: true })

  it.concurrent.for<[string, (folder: string, older: string) => unknown, RegExp | undefined]>([
    ['is cut short', (folder) => truncateSync(dataIn(folder), 8192), /cannot be used.*rebuilt/s],
    [
      'has a damaged entry, which is met while running',
      (folder) => {
        const bytes = readFileSync(dataIn(folder), 'latin1')
        writeFileSync(dataIn(folder), bytes.replaceAll('total\0', 'totaL\0'), 'latin1')
      },
      /goes back to its last checkpoint.*keys are damaged/,
    ],
    ["is another job's", (folder) => remark(folder, { changelogId: 'other' }), /or of another job/],
    ['is ahead of the changelog', (folder) => remark(folder, { offset: 1e6 }), /outside the changelog/],
    ['is behind the changelog', rollBack, undefined],
    [
      'is older than the deletions that the changelog keeps',
      (folder, older) => {
        rollBack(folder, older)
        return remark(folder, { writtenAt: 1 })
      },
      /may have forgotten deletions/,
    ],
  ])('is whole after a start on a disk that %s', async ([, spoil, logged], context) => {
    const { job, older } = await stoppedJob(context)
    await spoil(folderOf(job), older)
    await job.send('events', 0, ...batch(2), closing)
    const worker = await job.start(ledger())
    await job.until(() => resultsOf(job.rows)).toEqual(expectedOf(3))
    if (logged) context.expect(worker.said()).toMatch(logged)
    else context.expect(worker.logs).toContainEqual(context.expect.objectContaining({ fromDisk: true }))
  })

  it.concurrent('is restored from a compacted changelog that ends in an aborted transaction', async (context) => {
    const job = await setUpJob(kafka, { events: 1 }, LEDGER_SINKS, context)
    const name = `${job.appId}-changelog`
    const configs = { 'cleanup.policy': 'compact', 'segment.ms': '1', 'min.cleanable.dirty.ratio': '0' }
    await kafka.admin.createTopics([{ name, partitions: 1, configs }])
    const changelog = await kafka.admin.outputTopic(name)
    const first = await job.start(ledger())
    for (const number of [0, 1]) {
      await job.send('events', 0, ...batch(number))
      await job.until(() => job.rows('copies')).toHaveLength(10 * (number + 1))
    }
    await first.finish()
    const aborted = new Outbox()
    for (const { key } of await kafka.read(changelog)) aborted.partition(changelog, 0).add({ key, value: null })
    await (await kafka.openTransaction(aborted)).abort()
    await job.until(async () => (await kafka.read(changelog)).find(({ value }) => value)!.offset).toBeGreaterThan(2)
    rmSync(folderOf(job), { recursive: true })
    await job.send('events', 0, closing)
    await job.start(ledger())
    await job.until(() => resultsOf(job.rows)).toEqual(expectedOf(2))
  })

  it.concurrent('that fills the disk stops the worker by name, and loses nothing', async (context) => {
    const job = await setUpJob(kafka, { events: 1 }, { totals: 1 }, context)
    const module = join(job.stateDir, 'totals.ts')
    writeFileSync(
      module,
      `import { agg, topology } from 'tidemark'
      export default topology('totals', (t) => void t.source('events').groupBy('key').aggregate('n', { n: agg.count() }).to('totals'))`,
    )
    const keys = Array.from({ length: 5000 }, (_, key) => ({ key }))
    await job.send('events', 0, ...keys)
    // Once while it runs, and once while it restores.
    for (let attempt = 0; attempt < 2; attempt++) {
      const command = [process.execPath, MAIN, 'run', module, ...job.flags, '--state-dir', job.stateDir, '--port', '0']
      const limited = spawn('sh', ['-c', 'ulimit -f 128; exec "$@"', 'sh', ...command])
      context.onTestFinished(() => void limited.kill('SIGKILL'))
      const [stderr, [status]] = await Promise.all([text(limited.stderr), once(limited, 'close')])
      context.expect(stderr.trimEnd().split('\n').at(-1), stderr).toContain(`The disk under ${folderOf(job)} is full`)
      context.expect(status).toBe(1)
    }
    await job.send('events', 0, ...keys)
    job.spawn(module)
    await job.until(async () => (await job.rows('totals')).filter(({ n }) => n === 2).length).toBe(keys.length)
  })

  it.concurrent('of closed windows and expired join rows is freed, on disk and in Kafka', async (context) => {
    const job = await setUpJob(kafka, { left: 1, right: 1 }, { pairs: 1, counts: 1 }, context)
    const plan = topology('freed', (t) => {
      const left = t.source('left', TIMED)
      left.join('pairs', t.source('right', TIMED), { on: 'key', as: 'right', within: ['-1m', '1m'] }).to('pairs')
      left.groupBy('key').window(tumbling('1m')).aggregate('n', { n: agg.count() }).to('counts')
    })
    const rows = Array.from({ length: 2000 }, (_, key) => ({ key: `key ${key}`, ts: key }))
    /** Runs until the sink is full, and measures what is then kept. */
    async function keptAfter(input: object[], sink: 'pairs' | 'counts') {
      for (const source of ['left', 'right'] as const) await job.send(source, 0, ...input)
      const worker = await job.start(plan, { tasks: 2 })
      await job.until(async () => (await job.rows(sink)).length).toBeGreaterThanOrEqual(rows.length)
      const watermarks = () =>
        worker.workers()[0].tasks.flatMap(({ steps }) => steps.filter(({ id }) => id === 'pairs'))
      await job.until(watermarks).toMatchObject(Array(2).fill({ watermark: (input.at(-1) as any).ts }))
      await worker.finish()
      const changelog = await kafka.read(await kafka.admin.outputTopic(`${job.appId}-changelog`))
      const live = new Map(
        changelog.filter(({ partition }) => partition === 0).map(({ key, value }) => [String(key), value]),
      )
      const db = open({ path: folderOf(job), noSubdir: false, keyEncoding: 'binary', encoding: 'binary' })
      const onDisk = [...db.getRange()].reduce((sum, { value }) => sum + value.length, 0)
      await db.close()
      return [onDisk, [...live.values()].reduce((sum, value) => sum + (value?.length ?? 0), 0)]
    }
    for (const bytes of await keptAfter([...rows, { key: null, ts: 5000 }], 'pairs'))
      context.expect(bytes).toBeGreaterThan(30_000)
    for (const bytes of await keptAfter([{ key: null, ts: 1e6 }], 'counts')) context.expect(bytes).toBeLessThan(2000)
    const shuffle = [0, 1].map((partition) => ({ topic: `${job.appId}-shuffle`, partition }))
    context.expect(Math.max(...(await kafka.admin.listOffsets(shuffle, 'earliest')))).toBeGreaterThan(0)
  })

  it.concurrent('that outgrows a message is stored in pieces, and comes back to an empty disk', async (context) => {
    const job = await setUpJob(kafka, { events: 1 }, { totals: 1 }, context)
    const configs = { 'cleanup.policy': 'compact', 'max.message.bytes': '100000' }
    await kafka.admin.createTopics([{ name: `${job.appId}-changelog`, partitions: 1, configs }])
    await job.send('events', 0, { key: 'small', text: 'x' }, { key: 'large', text: 'x'.repeat(200_000) })
    const latest = topology('latest', (t) => {
      t.source('events')
        .groupBy('key')
        .aggregate('latest', { text: agg.last('text'), n: agg.count() })
        .map(({ text, n }: any) => ({ length: text.length, n }))
        .to('totals')
    })
    const first = await job.start(latest)
    await job.until(() => job.rows('totals')).toHaveLength(2)
    await first.finish()
    await job.send('events', 0, { key: 'large' })
    await job.start(latest, { stateDir: scratch(context) })
    await job.until(() => job.rows('totals')).toContainEqual({ length: 200_000, n: 2 })
  })

  it('does not grow with a partition that is far ahead of one with unread records', async (context) => {
    const job = await setUpJob(kafka, { events: 2 }, { counts: 1 }, context)
    const counts = topology('counts', (t) => {
      t.source('events', TIMED).groupBy('key').window(tumbling('1s')).aggregate('n', { n: agg.count() }).to('counts')
    })
    const [held, free] = [await job.start(counts), await job.start(counts)]
    await job.until(() => [held.tasks().length, free.tasks().length]).toEqual([1, 1])
    // What it reads before it has heard that the other is behind is no lead, and that news takes up to a second.
    const leastUnreadAsHeard = () => (free as any).connected.tracker.view.sources.get('events')?.leastUnread
    await job.until(leastUnreadAsHeard).toBe(Infinity)
    held.pause()
    await job.send('events', held.tasks()[0], { key: 1, ts: 0 }, { key: 1, ts: 1000 })
    await job.until(leastUnreadAsHeard).toBe(-Infinity)

    // 160 MB, of which 128 MiB may be read.
    const pad = 'x'.repeat(1e6)
    const producer = await kafka.producer()
    for (let ts = 1; ts <= 160; ts++) {
      const outbox = new Outbox()
      const value = `{"key":1,"ts":${ts === 160 ? 1000 : ts},"pad":"${pad}"}`
      outbox.partition({ ...job.topics.events, compression: 'none' }, free.tasks()[0]).add({ value })
      await producer.commit(outbox)
    }
    await job.until(() => free.partitions()[0].paused).toBe(true)
    context.expect(free.total('read')).toBeLessThan(150)
    held.resume()
    await job.until(() => job.rows('counts')).toMatchObject([{ n: 160 }])
  })
})
