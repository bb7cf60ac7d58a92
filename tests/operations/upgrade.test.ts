import { schema, topology } from 'tidemark'
import { expect, it, onTestFinished } from 'vitest'
import { startTidemark } from '../../dev/workers.js'
import { partitionsOf } from '../../services/kafka/index.js'
import { setUpJob, until } from '../stream/support.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { at, type Edit, setUpSales, sumsOf, tidemark } from './support.js'

describeKafka('upgrades', () => {
  const kafka = useKafka()
  const endsOf = async (...names: string[]) => {
    const topics = await Promise.all(names.map((name) => kafka.admin.describeTopic(name)))
    return kafka.admin.listOffsets(topics.flatMap(partitionsOf), 'highWatermark')
  }
  const liveKeys = async (appId: string) => {
    const last = new Map<string, unknown>()
    for (const { key, value, partition } of await kafka.read(await kafka.admin.outputTopic(`${appId}-changelog`)))
      last.set(`${key} ${partition}`, value)
    return [...last].flatMap(([key, value]) => (value === null ? [] : key))
  }

  it('keeps every total through a rolling upgrade, and a new step starts with its first whole window', async () => {
    const edit: Edit = { parts: ['sums', 'counts'], strict: true }
    const job = await setUpSales(kafka, 4, edit.parts)
    const spawn = (version: Edit) => {
      const worker = startTidemark(['run', ...job.flagsOf(version), '--state-dir', job.stateDir, '--port', '0'])
      onTestFinished(async () => void (await worker.kill()))
      return worker
    }
    const [first, second] = [spawn({}), spawn({})]
    for (const old of [first, second]) await until(() => old.stderr).toContain('has 2 of the 4 tasks')
    await job.trade(0, 15)
    await job.untilSums(10)

    await first.kill('SIGTERM')
    await job.trade(15, 25)
    await job.untilSums(20)
    const third = spawn(edit)
    await until(() => third.stderr).toContain('has switched to generation 2')
    await job.trade(25, 35)
    await until(() => second.stderr).toContain('has met a newer plan')
    const restarted = spawn({})
    expect(await restarted.exited).toBe(1)
    expect(restarted.stderr).toContain('This is the plan of its generation 1, and it is running generation 2')

    await second.kill('SIGTERM')
    await until(() => third.stderr.match(/has switched/g)?.length).toBe(4)
    await job.trade(35, 81)
    await job.untilSums(80)
    await until(job.counts).toEqual(['a', 'b', 'c'].flatMap((shop) => [`${shop} 40 80`, `${shop} 60 80`]))
    expect(await job.audit(edit)).toEqual({ sums: '24 agree', counts: '6 agree' })
  })

  it('refuses a changed window size before it commits anything, as plan --check foretells', async () => {
    const job = await setUpSales(kafka)
    const check = (edit: Edit, ...more: string[]) => tidemark('plan', ...job.flagsOf(edit), '--check', ...more)
    expect(await check({})).toMatchObject({ status: 0, stdout: expect.stringContaining('There is no job') })
    expect(await kafka.admin.describeTopics([`${job.appId}-job`])).toEqual([undefined])
    const old = await job.run()
    await job.trade(0, 15)
    await job.untilSums(10)
    await old.finish()

    const ends = () =>
      endsOf(...['job', 'changelog', 'shuffle'].map((name) => `${job.appId}-${name}`), job.topics.sums.name)
    const before = await ends()
    const reason =
      /its window was "tumbling 10s" and is "tumbling 20s".*\s+.*tidemark rebuild.\s+.*add --drop-state sum\./
    await expect((await job.run({ size: '20s' })).done).rejects.toThrow(reason)
    const refused = await check({ size: '20s' })
    expect(refused).toMatchObject({ status: 1, stderr: expect.stringMatching(reason) })
    expect(refused.stdout).toMatch(/^sum +incompatible/m)
    const allowed = await check({ size: '20s' }, '--drop-state', 'sum', '--format', 'json')
    expect(JSON.parse(allowed.stdout)).toMatchObject({ ok: true, changes: [{ fate: 'kept' }, { fate: 'dropped' }] })
    expect(await ends()).toEqual(before)

    // The flag is still there when the worker restarts, and must not drop the new state too.
    const changed = await job.run({ size: '20s' }, { dropState: ['sum'] })
    await job.trade(15, 30)
    await until(() => changed.total('read')).toBe(90)
    await changed.finish()
    await job.run({ size: '20s' }, { dropState: ['sum'] })
    await job.trade(30, 41)
    const whole = 2 * 590 + 20
    await until(job.sums).toEqual(
      [...sumsOf(job.sent, 10), ...['a', 'b', 'c'].map((shop) => `${shop} 20 ${whole}`)].sort(),
    )
    expect(await job.audit({ size: '20s' })).toEqual({ sums: '3 agree' })
  })

  it('deletes dropped state, so that a step of the same name starts empty', async () => {
    const both: Edit = { parts: ['sums', 'totals'] }
    const job = await setUpSales(kafka, 2, both.parts)
    const totalOfA = async () => (await job.rows('totals')).findLast(({ shop }) => shop === 'a')?.cents
    const first = await job.run(both)
    await job.trade(0, 11)
    await until(totalOfA).toBe(121)
    await first.finish()
    expect((await liveKeys(job.appId)).filter((key) => key.startsWith('total\0'))).not.toEqual([])

    await expect((await job.run()).done).rejects.toThrow('"total" cannot be kept, as it is no longer in the topology')
    const second = await job.run({}, { dropState: ['total'] })
    await until(async () => (await liveKeys(job.appId)).filter((key) => key.startsWith('total\0'))).toEqual([])
    await second.finish()

    await job.run(both)
    await job.trade(20, 21)
    await until(totalOfA).toBe(41)
    await job.untilSums(20)
  })

  it("converts a process's state to a schema that can read it, and refuses one that cannot", async () => {
    const counting = (...fields: any[]) =>
      topology('counting', (t) => {
        t.source<{ k: string; ts: number }>('in', { time: 'ts', grace: '0s' })
          .groupBy('k')
          .process('seen', {
            state: schema<any>({ type: 'record', name: 'Seen', fields }),
            onRecord({ k }, ctx: any) {
              ctx.state ??= { n: 0 }
              if ('n' in ctx.state) ctx.state.n++
              else ctx.state.count += 1n
              ctx.emit({ k, ...ctx.state })
            },
          })
          .to('out')
      })
    const job = await setUpJob(kafka, { in: 1 }, { out: 1 })
    const old = await job.start(counting({ name: 'n', type: 'int' }))
    await job.send('in', 0, { k: 'a', ts: at(0) }, { k: 'a', ts: at(1) })
    await until(() => job.rows('out')).toEqual([{ k: 'a', n: 1 }])
    await old.finish()

    await expect((await job.start(counting({ name: 'n', type: 'string' }))).done).rejects.toThrow(
      'its new schema cannot read its state: n ',
    )
    await job.start(
      counting({ name: 'count', aliases: ['n'], type: 'long' }, { name: 'tag', type: 'string', default: 'x' }),
    )
    await job.send('in', 0, { k: 'b', ts: at(2) })
    await until(async () => (await job.rows('out')).at(-1)).toEqual({ k: 'a', count: 2, tag: 'x' })
  })
})
