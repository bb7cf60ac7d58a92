import { expect } from 'vitest'
import { eventually, range, scene, sim, stop, topics } from './scenes.js'
import type { Worker } from './worker.js'
import type { World } from './world.js'

const { topology, agg, json, schema, tumbling, session, hopping } = sim

const totals = topology('job', (t) => {
  t.source<any>('events').groupBy('key').aggregate('total', { n: agg.count() }).to('out')
})
const rowsOf = (world: World) => world.kafka.committed('out').map(({ value }) => JSON.parse(String(value)))
const counted = (world: World) =>
  [...new Map(rowsOf(world).map(({ key, n }) => [key, n])).values()].reduce((a, b) => a + b, 0)
const running = (worker: Worker) => worker.tasks.filter(({ phase }) => phase === 'running').length
const send = (world: World, ids: number[]) => world.send('events', 0, ...ids.map((id) => ({ key: `k${id}` })))
/** All state counts as much under so little memory. */
const HEAVY = { tasks: 4, memory: 20_000 }

async function withState(world: World, options: object) {
  topics(world, { events: 1, out: 1 })
  send(world, range(0, 2000))
  const first = world.start(totals, options)
  await eventually(world, () => counted(world), 2000)
  await world.sleep(1000)
  return first
}

/** How many entries each restore read, from the log. */
const restores = (worker: Worker) => worker.fields.filter((fields) => 'fromDisk' in fields)

scene(
  'a worker that joins takes a task only once it has its state, and one that stops waits for that',
  async (world) => {
    const first = await withState(world, HEAVY)
    const second = world.start(totals, HEAVY)
    await eventually(world, () => [first, second].map(running), [2, 2])
    expect(second.said).toMatch(/has 0 of the 4 tasks.*keeps a copy of 2.*has 2 of the 4 tasks/s)
    await world.sleep(1000)
    await stop(world, first)
    await eventually(world, () => running(second), 4)
    expect(restores(second)).toMatchObject(Array(4).fill({ fromDisk: true, entries: 0 }))
    send(world, range(0, 2000))
    await eventually(world, () => counted(world), 4000)
  },
)

scene('workers that all stop at once wait for nobody', async (world) => {
  const workers = [await withState(world, HEAVY), world.start(totals, HEAVY)]
  await eventually(world, () => workers.map(running), [2, 2])
  await world.sleep(1000)
  const startedAt = Date.now()
  await stop(world, ...workers)
  expect(Date.now() - startedAt).toBeLessThan(3000)
})

scene("a standby takes a killed worker's tasks from its own disk", async (world) => {
  const options = { tasks: 4, standbys: 1 }
  const first = await withState(world, options)
  const second = world.start(totals, options)
  await eventually(world, () => [first, second].map(running), [2, 2])
  send(world, range(0, 2000))
  await eventually(world, () => counted(world), 4000)
  await world.sleep(2000)
  first.kill()
  await eventually(world, () => running(second), 4)
  expect(restores(second).slice(2)).toMatchObject(Array(2).fill({ fromDisk: true, entries: 0 }))
  send(world, range(0, 2000))
  await eventually(world, () => counted(world), 6000)
})

scene('any worker answers for any key, with ranges and prefixes in pages', async (world) => {
  const workers = [await withState(world, { tasks: 4 }), world.start(totals, { tasks: 4 })]
  await eventually(world, () => workers.map(running), [2, 2])
  for (const worker of workers) {
    for (const key of ['k1', 'k2', 'k3', 'k4', 'k5', 'k6'])
      expect((await worker.ask((job) => job.state('total', [key]))).entries).toEqual([{ key, n: 1 }])
    expect((await worker.ask((job) => job.state('total', ['none']))).entries).toEqual([])
  }
  const keysOf = async (query: object) => {
    const keys = []
    for (let after: string | null = ''; after !== null; ) {
      const page: any = await workers[1].ask((job) => job.scan('total', { ...query, after: after!, limit: 40 }))
      keys.push(...page.rows.map(({ key }: any) => key.key))
      after = page.next
    }
    return keys
  }
  const all = range(0, 2000)
    .map((id) => `k${id}`)
    .sort()
  expect(await keysOf({ prefix: ['k19'] })).toEqual(all.filter((key) => key.startsWith('k19')))
  expect(await keysOf({ from: ['k7'], until: ['k81'] })).toEqual(all.filter((key) => key >= 'k7' && key < 'k81'))
})

scene('a range over open windows takes numbers as text, and the first fields of a key', async (world) => {
  topics(world, { events: 1, out: 1 })
  const ts = Date.now()
  world.send('events', 0, ...range(0, 3000).map((id) => ({ shop: id % 30, item: `i${id % 100}`, ts })))
  const windowed = topology('job', (t) => {
    const grouped = t.source<any>('events', { time: 'ts', grace: '1s' }).groupBy('shop', 'item')
    grouped.window(tumbling('1h')).aggregate('sold', { n: agg.count() }).to('out')
  })
  const worker = world.start(windowed, { tasks: 3 })
  await world.sleep(3000)
  const scan = async (query: object) => (await worker.ask((job) => job.scan('sold', query))).rows
  expect((await scan({ from: ['9'], until: ['11'] })).map(({ key }) => key.shop)).toEqual([
    ...Array(10).fill(9),
    ...Array(10).fill(10),
  ])
  expect(await scan({ from: ['9.0'], until: ['1.1e1'] })).toHaveLength(20)
  expect((await worker.ask((job) => job.state('sold', ['1.0', 'i1']))).entries).toMatchObject([{ n: 10 }])
  await expect(scan({ from: ['abc'] })).rejects.toThrow('"shop" holds numbers')
  await expect(scan({ after: 'junk' })).rejects.toThrow('"next" of an earlier page')
  expect(await scan({ prefix: ['1', 'i1'] })).toMatchObject([
    { entries: [{ item: 'i1', n: 10 }] },
    { entries: [{ item: 'i11', n: 10 }] },
  ])
})

scene('a look-up takes times as a sink spells them, and refuses a misspelt option', async (world) => {
  topics(world, { events: 1, out: 1 })
  world.send(
    'events',
    0,
    ...['01', '02', '02', '03'].map((day) => ({ day: `2024-03-${day}`, at: '2024-03-01T10:00Z' })),
  )
  const fields = [
    { name: 'day', type: { type: 'int', logicalType: 'date' } },
    { name: 'at', type: { type: 'long', logicalType: 'timestamp-micros' } },
  ]
  const Row = schema<any>({ type: 'record', name: 'Row', fields })
  const daily = topology('job', (t) => {
    t.source('events', Row, { format: json() }).groupBy('day', 'at').aggregate('days', { n: agg.count() }).to('out')
  })
  const worker = world.start(daily, { tasks: 2 })
  await world.sleep(3000)
  const scan = async (query: object) => (await worker.ask((job) => job.scan('days', query))).rows
  const found = await worker.ask((job) => job.state('days', ['2024-03-02', '2024-03-01T10:00:00Z']))
  expect(found.entries).toMatchObject([{ n: 2 }])
  expect((await scan({ from: ['2024-03-02'], after: null })).map(({ key }) => key.day)).toEqual([19784, 19785])
  await expect(scan({ prefx: ['2024-03-02'] })).rejects.toThrow('Did you mean "prefix"?')
})

scene('a look-up shows nothing that is not committed', async (world) => {
  const worker = await withState(world, { tasks: 1 })
  world.network.onRequest = ({ api, frame }) =>
    api === 'endTxn' && frame.includes('job-task') ? { kind: 'held', ms: 3000 } : undefined
  send(world, [1])
  const look = async () => (await worker.ask((job) => job.state('total', ['k1']))).entries
  await world.sleep(1500)
  expect([worker.tasks[0].partitions[0].read, await look()]).toEqual([2001, [{ key: 'k1', n: 1 }]])
  world.network.onRequest = () => undefined
  await eventually(world, look, [{ key: 'k1', n: 2 }])
})

const sumOf = (kind: string) => agg.sum<any>('cents', { where: (row: any) => row.kind === kind })
const COLUMNS: Record<string, unknown> = {
  paid: sumOf('paid'),
  refunded: sumOf('refunded'),
  users: agg.countDistinct<any>('user'),
  most: agg.max<any>('cents'),
}
const withColumns = (window: unknown, ...names: string[]) =>
  topology('job', (t) => {
    const grouped: any = t.source<any>('events', { time: 'ts', grace: 0 }).groupBy()
    const columns = Object.fromEntries(names.map((name) => [name, COLUMNS[name]]))
    ;(window ? grouped.window(window) : grouped).aggregate('money', columns).to('out')
  })

for (const [name, window] of Object.entries({
  tumbling: tumbling('20s'),
  hopping: hopping('20s', '10s'),
  session: session('10s'),
  no: undefined,
})) {
  scene(
    `with ${name} windows, columns keep their state by name through a reorder, a removal and an addition`,
    async (world) => {
      topics(world, { events: 1, out: 1 })
      const start = Math.floor(Date.now() / 20_000) * 20_000 - 200_000
      const pay = async (second: number) => {
        const rows = range(0, 50).map((user) => ({
          ts: start + second * 1000,
          kind: user < 10 ? 'refunded' : 'paid',
          cents: 1,
          user: user + second,
        }))
        world.send('events', 0, ...rows)
        await world.sleep(3000)
      }
      const worker = world.start(withColumns(window, 'paid', 'refunded', 'users'), { tasks: 2 })
      const edit = async (...names: string[]) => {
        await stop(world, worker)
        worker.start({}, withColumns(window, ...names))
      }
      await pay(1)
      await edit('users', 'refunded', 'paid')
      await pay(2)
      if (!window) expect(rowsOf(world).at(-1)).toEqual({ users: 51, refunded: 20, paid: 80 })
      await edit('most', 'paid', 'users')
      if (!window) return eventually(world, () => worker.exit, /column "most" is new, and its running total would lack/)
      for (const second of [3, 41, 90]) await pay(second)
      expect([rowsOf(world)[0], rowsOf(world).at(-1)]).toMatchObject([
        { most: null, paid: 120, users: 52 },
        { most: 1, paid: 40, users: 50 },
      ])
    },
  )
}

const loggedBytes = (world: World) =>
  range(0, world.kafka.topic('job-changelog')!.partitions.length)
    .flatMap((task) => world.kafka.log('job-changelog', task).committed())
    .reduce((sum, { value }) => sum + (value?.length ?? 0), 0)

const LARGE: Record<string, (rows: any) => any> = {
  'a running countDistinct': (rows) => rows.groupBy().aggregate('big', { n: agg.countDistinct<any>('id') }),
  "a session's collect": (rows) =>
    rows
      .groupBy()
      .window(session('1h'))
      .aggregate('big', { all: agg.collect<any>('id') }),
  'a join buffer': (rows) =>
    rows.join(
      'big',
      rows.filter(() => false),
      { on: 'k', as: 'other', within: ['-1h', '1h'] },
    ),
  'ctx.map': (rows) =>
    rows.groupBy().process('big', { onRecord: (row: any, ctx: any) => ctx.map('m').set(row.id, row) }),
}
for (const [name, define] of Object.entries(LARGE)) {
  scene(`ten records log little beside much state of one key in ${name}`, async (world) => {
    topics(world, { events: 1, out: 1 })
    const ts = Date.now() - 60_000
    const add = async (ids: number[]) => {
      world.send('events', 0, ...ids.map((id) => ({ k: 1, id: `${id}`.repeat(20), ts: ts + id })))
      await world.sleep(3000)
    }
    world.start(
      topology('job', (t) => define(t.source('events', { time: 'ts', grace: 0, closeAfterQuiet: false })).to('out')),
    )
    await add(range(0, 20_000))
    const before = loggedBytes(world)
    await add(range(20_000, 20_010))
    expect(before).toBeGreaterThan(400_000)
    expect(loggedBytes(world) - before).toBeLessThan(20_000)
  })
}

for (const [name, options] of Object.entries({
  interval: { within: ['-1m', '1m'] },
  window: { window: tumbling('1m') },
})) {
  scene(
    `one row's many matches in the ${name} join come in many checkpoints, once each through crashes`,
    async (world) => {
      topics(world, { left: 1, right: 1, out: 1 })
      const ts = Math.floor(Date.now() / 60_000) * 60_000 - 600_000
      world.send('right', 0, ...range(0, 3000).map((id) => ({ k: 1, id, ts: ts + id })), { k: 2, ts: ts + 300_000 })
      world.send('left', 0, { k: 1, ts: ts + 5000 }, { k: 1, ts: ts + 5001 }, { k: 3, ts: ts + 300_000 })
      const joining = topology('job', (t) => {
        const [left, right]: any[] = ['left', 'right'].map((side) =>
          t.source(side, { time: 'ts', grace: 0, closeAfterQuiet: false }),
        )
        left.outerJoin('j', right, { on: 'k', as: 'right', ...options }).to('out')
      })
      const worker = world.start(joining)
      world.network.onRequest = ({ api }) => {
        if (api === 'endTxn' && rowsOf(world).length > 0 && rowsOf(world).length < 6000 && ++commits % 2 === 0)
          world.after(1, () => [worker.kill(), worker.start()])
        return undefined
      }
      let commits = 0
      world.clock.workMs = () => 20
      await eventually(world, () => rowsOf(world).length, 6000, 900)
      expect(commits).toBeGreaterThan(3)
      expect(rowsOf(world).map(({ right }) => right.id)).toEqual([...range(0, 3000), ...range(0, 3000)])
    },
  )
}

scene('one key with much state costs as many checkpoints among 64 tasks as among 4', async (world) => {
  const growing = topology('job', (t) => {
    const onRecord = (row: any, ctx: any) => {
      ctx.state ??= 'x'.repeat(300_000)
      if (row.id === 4998) ctx.emit(row)
    }
    t.source<any>('events', { time: 'ts', grace: 0 }).groupBy().process('big', { onRecord }).to('out')
  })
  topics(world, { events: 1, out: 1 })
  const ts = Date.now() - 60_000
  world.send('events', 0, ...range(0, 5000).map((id) => ({ id, ts: ts + id })))
  const worker = world.start(growing, { tasks: 64 })
  await eventually(world, () => rowsOf(world).length, 1)
  await world.sleep(1000)
  expect(Math.max(...worker.tasks.map(({ checkpoints }) => checkpoints.count))).toBeLessThan(30)
})
