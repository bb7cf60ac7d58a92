import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, it, onTestFinished } from 'vitest'
import { Random } from '../../dev/random.js'
import { startTidemark } from '../../dev/workers.js'
import { scratch, setUpJob, until } from '../stream/support.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { builtRelease } from '../support/release.js'

/** Every kind of state, into one sink. */
const source = (columns = "n: agg.count(), sum: agg.sum('v'), kinds: agg.countDistinct('v')") => `
import { agg, count, hopping, session, sliding, topology, tumbling } from 'tidemark'
export default topology('all', (t) => {
  const timed = { time: 'ts', grace: 50, closeAfterQuiet: false }
  const events = t.source('events', timed)
  const prices = t.table('prices', { ...timed, key: 'k' })
  const names = t.table('names', { key: 'k' })
  const [by, columns, rare] = [events.groupBy('k'), { ${columns} }, events.filter((row) => row.id % 50 === 0)]
  const sum = (rows) => [{ sum: rows.reduce((sum, row) => sum + row.id, 0) }]
  const onRecord = (row, ctx) => { ctx.state = (ctx.state ?? 0) + row.v; ctx.setTimer('t', ctx.time + 700) }
  const steps = {
    total: by.aggregate('total', columns),
    early: by.window(tumbling(2000), { early: true }).aggregate('early', columns),
    hop: by.window(hopping(2000, 1000)).aggregate('hop', columns),
    session: by.window(session(500)).aggregate('session', { ...columns, all: agg.collect('id') }),
    slide: by.window(sliding(600)).aggregate('slide', columns),
    counted: by.window(count(300)).aggregate('counted', columns),
    groups: by.window(tumbling(2000)).mapGroups('groups', sum),
    near: rare.outerJoin('near', events, { on: 'k', as: 'o', within: [-500, 20] }),
    same: rare.join('same', events.filter((row) => row.id % 3 === 0), { on: 'k', as: 'o', window: tumbling(1000) }),
    priced: events.leftJoin('priced', prices, { on: 'k', as: 'o' }),
    named: events.leftJoin('named', names, { on: 'k', as: 'o' }),
    once: events.groupBy('v').dedupe('once', { within: 900 }),
    own: by.process('own', { onRecord, onTimer: (_, ctx) => ctx.emit({ ...ctx.key, sum: ctx.state }) }),
  }
  for (const [name, stream] of Object.entries(steps)) stream.to(name)
})`
const SINKS = 'total early hop session slide counted groups near same priced named once own'.split(' ')
const KEYS = ['a', 'b', 'c', 'd', 'é', '\0z', 7]

describeKafka('a job that release 0.1.0 started', () => {
  const kafka = useKafka()

  it('goes on from its disk or its changelog, through a kill, as if it had not been cut', {
    timeout: 300_000,
  }, async () => {
    const folder = scratch()
    const [path, edited] = ['all.ts', 'edited.ts'].map((name) => join(folder, name))
    writeFileSync(path, source())
    writeFileSync(edited, source("sum: agg.sum('v'), n: agg.count(), kinds: agg.countDistinct('v')"))
    const main = join(builtRelease('0.1.0'), 'dist/services/cli/main.js')

    const play = async (from: 'uncut' | 'disk' | 'changelog') => {
      const random = new Random(1)
      const job = await setUpJob<string>(
        kafka,
        { events: 2, prices: 2, names: 2 },
        Object.fromEntries(SINKS.map((name) => [name, 1])),
      )
      const send = async (first: number, end: number) => {
        const rows = Array.from({ length: end - first }, (_, at) => ({
          id: first + at,
          ts: first + at,
          k: random.pick(KEYS),
          v: random.int(0, 99),
        }))
        for (const partition of [0, 1]) {
          await job.send('prices', partition, ...rows.filter(({ id }) => id % 40 === partition))
          await job.send('events', partition, ...rows.filter(({ id }) => id % 2 === partition))
        }
      }
      const release = () => {
        const worker = startTidemark(['run', path, ...job.flags, '--state-dir', job.stateDir, '--port', '0'], { main })
        onTestFinished(async () => void (await worker.kill()))
        return worker
      }
      const named = async () => (await job.rows('named')).length
      await job.send('names', 0, ...KEYS.map((k) => ({ k, name: `${k}!` })))
      if (from !== 'uncut') {
        const old = [release(), release()]
        await until(() =>
          old.map((worker) => worker.logs().findLast(({ tasks }) => tasks?.length)?.tasks.length),
        ).toEqual([1, 1])
        await send(0, 1500)
        await until(named).toBe(1500)
        // Long enough for a disk to be written.
        await sleep(5000)
        // What the other task sends to the frozen one stays in the shuffle topic.
        process.kill(old[0].pid, 'SIGSTOP')
        await send(1500, 1800)
        await until(named).toBeGreaterThan(1500)
        await Promise.all(old.map((worker) => worker.kill()))
        const refused = job.spawn(edited)
        expect([await refused.exited, refused.stderr]).toEqual([
          1,
          expect.stringContaining('format 1, which has no column names'),
        ])
      } else {
        await send(0, 1500)
        await send(1500, 1800)
      }

      const start = () => [0, 1].map(() => job.spawn(path, '--memory', '32m'))
      if (from === 'changelog') {
        for (const folder of ['worker-0/task-0', 'worker-0/task-1', 'worker-1/task-0', 'worker-1/task-1'])
          rmSync(join(job.stateDir, job.appId, folder), { recursive: true, force: true })
        const cut = start()
        await expect.poll(() => cut[0].stderr + cut[1].stderr, { timeout: 60_000, interval: 1 }).toMatch(/is restored/)
        await Promise.all(cut.map((worker) => worker.kill()))
      }
      // Started together, each could be given the task whose disk the other has.
      const first = job.spawn(path, '--memory', '32m')
      if (from === 'disk')
        await until(() => first.stderr).toMatch(
          /Task 0 is restored[\s\S]*Task 1 is restored|Task 1 is restored[\s\S]*Task 0 is restored/,
        )
      const workers = [first, job.spawn(path, '--memory', '32m')]
      await send(1800, 3000)
      for (const topic of ['prices', 'events'])
        for (const partition of [0, 1]) await job.send(topic, partition, { k: 'end', id: -1, v: -1, ts: 50_000 })
      await until(async () => (await job.rows('own')).length).toBe(KEYS.length)
      await until(named).toBe(3002)
      return { job, workers, release }
    }

    const resultsOf = async ({ job }: Awaited<ReturnType<typeof play>>) => {
      const bySink = SINKS.map(async (name) => {
        const rows = await job.rows(name)
        const last = ['total', 'early'].includes(name)
          ? new Map(rows.map((row) => [`${row.k} ${row.windowStart}`, row])).values()
          : rows
        return [name, [...last].map((row) => JSON.stringify(row)).sort()]
      })
      return Object.fromEntries(await Promise.all(bySink))
    }
    const [uncut, ...cut] = await Promise.all((['uncut', 'disk', 'changelog'] as const).map(play))
    await until(async () =>
      (await resultsOf(uncut)).total.reduce((sum: number, row: string) => sum + JSON.parse(row).n, 0),
    ).toBe(3002)
    for (const run of cut) {
      await until(async () => {
        const [actual, expected] = [await resultsOf(run), await resultsOf(uncut)]
        return SINKS.filter(
          (name) => expected[name].length < KEYS.length || String(actual[name]) !== String(expected[name]),
        )
      }).toEqual([])
    }
    expect(cut[0].workers.flatMap((worker) => worker.logs())).toContainEqual(
      expect.objectContaining({ fromDisk: true }),
    )

    const old = cut[0].release()
    expect([await old.exited, old.stderr]).toEqual([1, expect.stringMatching(/has format 2.*Run a newer release/)])
  })
})
