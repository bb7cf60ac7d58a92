import { appendFileSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import { eventually, range, scene, sim, stop, topics } from './scenes.js'
import type { World } from './world.js'

const { topology, agg, tumbling } = sim
const NOON = Date.UTC(2024, 0, 2, 12)
const iso = (second: number) => new Date(NOON + second * 1000).toISOString()

interface Order {
  id: number
  shop: string
  cents: number
  ts: number
}

const order = (id: number): Order => ({ id, shop: `s${id % 7}`, cents: id, ts: NOON + id * 1000 })

interface Edit {
  most?: boolean
  keeps?: (order: Order) => boolean
}

const shop = ({ most, keeps = () => true }: Edit = {}) =>
  topology('job', (t) => {
    const orders = t.source<Order>('orders', { time: 'ts', grace: '2s' })
    const columns = { cents: agg.sum<Order>('cents'), ...(most && { most: agg.max<Order>('cents') }) }
    orders.to('copies')
    const totals = orders.filter(keeps).groupBy('shop').aggregate('totals', columns)
    totals.to('totals')
    totals.groupBy().top('leader', 1, { by: '-cents' }).to('leader')
    orders.groupBy('shop').window(tumbling('20s')).aggregate('sums', { n: agg.count() }).to('sums')
  })

const SINKS = { copies: 2, totals: 2, leader: 1, sums: 2 }

function send(world: World, from: number, until: number, topic = 'orders') {
  for (const id of range(from, until)) {
    const value = JSON.stringify(order(id))
    world.kafka.write(topic, id % 2, [{ value, timestamp: order(id).ts }])
  }
}

function fileOf(world: World, from: number, until: number) {
  const path = join(world.folder, `orders-${from}-${until}.jsonl`)
  writeFileSync(
    path,
    range(from, until)
      .map((id) => JSON.stringify(order(id)))
      .join('\n'),
  )
  return path
}

const command = <T>(world: World, work: (options: any) => Promise<T>, process = new sim.Process('command')) =>
  world.within(process, () => work({ kafka: { brokers: world.kafka.addresses }, memory: 2 ** 25 }))

async function saved(world: World, until: number, job = shop()) {
  const state = join(world.folder, 'state')
  const out = Object.fromEntries(Object.keys(SINKS).map((sink) => [sink, join(world.folder, `${sink}.jsonl`)]))
  await command(world, () =>
    sim.replay(job, { in: { orders: fileOf(world, 0, until) }, out, saveState: state, ifExists: 'replace' }),
  )
  return state
}

function table(world: World, topic: string) {
  const rows = new Map(
    world.kafka.committed(topic).map(({ key, value }) => [String(key), value && JSON.parse(String(value))]),
  )
  return [...rows.values()].filter(Boolean).sort((a, b) => a.shop.localeCompare(b.shop))
}

function totalsOf(until: number, { most, keeps = () => true }: Edit = {}) {
  const orders = range(0, until).map(order).filter(keeps)
  return [...new Set(orders.map(({ shop }) => shop))].sort().map((name) => {
    const cents = orders.filter(({ shop }) => shop === name).map(({ cents }) => cents)
    return { shop: name, cents: cents.reduce((a, b) => a + b), ...(most && { most: Math.max(...cents) }) }
  })
}

const sums = (world: World, topic = 'sums') =>
  world
    .rows(topic)
    .map(({ shop, windowStart, n }) => `${(windowStart - NOON) / 1000} ${shop} ${n}`)
    .sort()

/** Of the windows that begin in the range. */
const sumsOf = (from: number, until: number) =>
  range(from / 20, until / 20)
    .flatMap((window) =>
      range(0, 7).map(
        (shop) =>
          `${20 * window} s${shop} ${range(20 * window, 20 * window + 20).filter((id) => id % 7 === shop).length}`,
      ),
    )
    .sort()

const copies = (world: World) =>
  world
    .rows('copies')
    .map(({ id }) => id)
    .sort((a, b) => a - b)

async function audit(world: World, job = shop(), fromState?: string) {
  await world.sleep(3000)
  const verdicts = await world.command(async (cluster) => {
    const { signal } = new AbortController()
    const record = await sim.deployedJob(cluster, 'job', signal)
    const program = { topology: job, params: {} }
    return sim.verify({
      cluster,
      appId: 'job',
      record,
      signal,
      program,
      plan: sim.planOf(job),
      messages: {},
      memory: 2 ** 25,
      fromState,
    })
  })
  const faults = (verdict: (typeof verdicts)[0]) =>
    verdict.missing.count + verdict.extra.count + verdict.different.count
  return Object.fromEntries(
    verdicts.map((each) => [each.sink, each.unchecked ?? `${each.agreed} agree, ${faults(each)} do not`]),
  )
}

const ownTopics = (world: World) =>
  [...world.kafka.view.topics.keys()].filter((name) => /^job-(changelog|shuffle|retries)/.test(name)).sort()

async function running(world: World, until: number, options = {}) {
  topics(world, { orders: 2, ...SINKS })
  send(world, 0, until)
  const worker = world.start(shop(), options)
  await eventually(world, () => table(world, 'totals'), totalsOf(until))
  await world.sleep(2000)
  return worker
}

scene('a job goes on from history that overlaps its topic, and gives each table once', async (world) => {
  topics(world, { orders: 2, ...SINKS })
  const fromState = await saved(world, 110)
  send(world, 90, 110)
  const worker = world.start(shop(), { fromState, tasks: 3 })
  await eventually(world, () => table(world, 'totals'), totalsOf(110))
  await world.sleep(5000)
  expect([world.rows('totals').length, world.rows('leader').length, copies(world)]).toEqual([7, 1, []])

  send(world, 110, 170)
  await eventually(world, () => sums(world), sumsOf(100, 160))
  await stop(world, worker)
  // The flag is left in, and the snapshot has moved on.
  await saved(world, 130)
  send(world, 170, 190)
  worker.start()
  await eventually(world, () => [table(world, 'totals'), sums(world), copies(world)], [
    totalsOf(190),
    sumsOf(100, 180),
    range(110, 190),
  ])
  expect(await audit(world)).toMatchObject({
    totals: expect.stringMatching(/the snapshot that the job began from is no longer there/),
    sums: '21 agree, 0 do not',
  })
})

scene('verify checks a job against the snapshot that it began from', async (world) => {
  topics(world, { orders: 2, ...SINKS })
  send(world, 90, 170)
  world.start(shop(), { fromState: await saved(world, 110) })
  await eventually(world, () => sums(world), sumsOf(100, 160))
  const agreed = {
    copies: '60 agree, 0 do not',
    totals: '7 agree, 0 do not',
    leader: '1 agree, 0 do not',
    sums: '21 agree, 0 do not',
  }
  expect(await audit(world)).toEqual(agreed)
  const forged = { key: 's1', value: '{"shop":"s1","cents":1}', headers: { 'tidemark.time': '1' } }
  world.kafka.write('totals', world.kafka.committed('totals').find(({ key }) => String(key) === 's1')!.partition, [
    forged,
  ])
  expect((await audit(world)).totals).toBe('6 agree, 1 do not')
})

scene('a topic that no longer reaches back to the cut is refused', async (world) => {
  topics(world, { orders: 2, ...SINKS })
  const fromState = await saved(world, 100)
  send(world, 60, 130)
  const trim = (offset: number) =>
    world.command((cluster) => new sim.Admin(cluster).deleteRecords([{ topic: 'orders', partition: 1, offset }]))
  await trim(5)
  const early = world.start(shop(), { fromState, appId: 'early' })
  await eventually(world, () => table(world, 'totals'), totalsOf(130))
  await stop(world, early)
  await trim(25)
  const refused = world.start(shop(), { fromState })
  await eventually(
    world,
    () => refused.exit,
    new RegExp(`topic "orders" partition 1 is whole only from ${iso(117.001)}`),
  )
})

scene(
  'a table with no time is read to its end before its rows are given, and a stream with none needs a start',
  async (world) => {
    const job = topology('job', (t) => {
      t.table<any>('prices', { key: 'id' })
        .groupBy()
        .aggregate('sum', { cents: agg.sum('cents') })
        .to('sum')
      t.source<any>('clicks').groupBy().aggregate('seen', { n: agg.count() }).to('seen')
    })
    topics(world, { prices: 3, clicks: 1, sum: 1, seen: 1 })
    const [fromState, rows] = [join(world.folder, 'state'), fileOf(world, 0, 10)]
    const out = { sum: join(world.folder, 'sum.jsonl'), seen: join(world.folder, 'seen.jsonl') }
    await command(world, () => sim.replay(job, { in: { prices: rows, clicks: rows }, out, saveState: fromState }))
    for (const cents of range(1, 200))
      world.kafka.write('prices', cents % 3, [{ key: `${cents % 3}`, value: JSON.stringify({ id: cents % 3, cents }) }])
    world.send('clicks', 0, {}, {})
    const worker = world.start(job, { fromState, memory: 20_000 })
    await eventually(world, () => worker.exit, /Source "clicks" has no time.*--start clicks=earliest, latest or a time/)
    worker.start({ start: { clicks: 'latest' } })
    await eventually(world, () => world.rows('seen'), [{ n: 10 }])
    await world.sleep(5000)
    expect(world.rows('sum')).toEqual([{ cents: 3 + 4 + 5 + 6 + 7 + 8 + 9 + 197 + 198 + 199 }])
  },
)

for (const seed of [1, 2, 3, 4]) {
  scene(
    `a backup of a running job resumes on a mirror whose offsets differ (${seed})`,
    async (world) => {
      const workers = [await running(world, 10, { tasks: 4 }), world.start(shop())]
      await world.sleep(3000)
      const feeding = (async () => {
        for (const id of range(10, 290)) {
          send(world, id, id + 1)
          await world.sleep(10)
        }
      })()
      await world.sleep(500 * seed)
      const out = join(world.folder, 'backup')
      const before = sums(world)
      await command(world, (options) => sim.snapshot(shop(), { ...options, out }))
      await world.sleep(20)
      const meanwhile = sums(world)
      await feeding
      await stop(world, ...workers)

      topics(world, { mirror: 2, short: 2, 'b-copies': 1, 'b-totals': 1, 'b-leader': 1, 'b-sums': 1 })
      send(world, 6, 290, 'mirror')
      const outputs = Object.fromEntries(Object.keys(SINKS).map((sink) => [sink, `b-${sink}`]))
      const lacking = world.start(shop(), { fromState: out, appId: 'b', inputs: { orders: 'short' }, outputs })
      await eventually(
        world,
        () => lacking.exit,
        /the last record that was read, which has the timestamp .* is not found in its partition 0/,
      )
      world.start(shop(), { fromState: out, appId: 'b', inputs: { orders: 'mirror' }, outputs, tasks: 3 })
      await eventually(world, () => table(world, 'b-totals'), totalsOf(290))
      await world.sleep(3000)
      // It goes on from where the old job stood at some time while the backup was taken.
      const after = sums(world, 'b-sums')
      expect(after.filter((line) => before.includes(line))).toEqual([])
      expect([...meanwhile.filter((line) => !after.includes(line)), ...after].sort()).toEqual(sumsOf(0, 280))
    },
    { seed },
  )
}

scene('a rescale that is killed at any point leaves the old job or the new one', async (world) => {
  const worker = await running(world, 30)
  const outcomes = new Set<boolean>()
  let sent = 30
  for (let ms = 1, tasks = 2; !(outcomes.has(true) && sent > 600); ms *= 1.25) {
    send(world, sent, sent + 20)
    sent += 20
    await world.sleep(130)
    await stop(world, worker)
    const process = new sim.Process('command')
    command(world, (options) => sim.rescale(shop(), { ...options, tasks: 7 - tasks }), process).catch(() => {})
    await world.sleep(ms)
    process.isDead = true
    for (const socket of process.sockets) socket.cut()
    worker.start()
    await eventually(
      world,
      () => worker.tasks.length > 0 && worker.tasks.every(({ phase }) => phase === 'running'),
      true,
    )
    outcomes.add(worker.tasks.length !== tasks)
    tasks = worker.tasks.length
  }
  await eventually(world, () => [table(world, 'totals'), sums(world), copies(world)], [
    totalsOf(sent),
    sumsOf(0, sent - 10),
    range(0, sent),
  ])
  expect(outcomes.size).toBe(2)
  expect(await audit(world)).toMatchObject({ copies: `${sent} agree, 0 do not`, totals: '7 agree, 0 do not' })
  await stop(world, worker)
  await command(world, (options) => sim.rescale(shop(), { ...options, tasks: 3 }))
  expect(ownTopics(world).length).toBe(3)
})

scene('a worker that starts during a rescale calls it off, or runs the new job', async (world) => {
  const worker = await running(world, 30)
  await expect(command(world, (options) => sim.rescale(shop(), { ...options, tasks: 5 }))).rejects.toThrow(
    /still has workers/,
  )
  const outcomes = new Set<string>()
  let sent = 30
  for (let ms = 1, tasks = 3; ms < 3000; ms *= 1.5, tasks++) {
    await stop(world, worker)
    await eventually(world, () => world.kafka.group('job').members.size, 0)
    send(world, sent, sent + 20)
    sent += 20
    const rescaled = command(world, (options) => sim.rescale(shop(), { ...options, tasks })).then(
      () => 'done',
      ({ message }) => message,
    )
    await world.sleep(ms)
    worker.start()
    outcomes.add((await rescaled).replace(/.*(taken up|still has workers|changed just now).*/, 'called off'))
    await world.sleep(2000)
    // One that had read the old job ends, or stands by.
    worker.kill()
    worker.start()
    await eventually(world, () => copies(world), range(0, sent))
  }
  await eventually(world, () => [table(world, 'totals'), sums(world)], [totalsOf(sent), sumsOf(0, sent - 10)])
  expect([...outcomes].sort()).toEqual(['called off', 'done'])
})

scene('a dead letter that was retried stays retried through a rescale', async (world) => {
  const worker = await running(world, 30)
  world.kafka.write('orders', 1, [{ value: 'not JSON' }])
  const letters = (work: (job: any) => Promise<unknown>) =>
    world.command(async (cluster) => {
      const { signal } = new AbortController()
      return work({ cluster, appId: 'job', signal, record: await sim.deployedJob(cluster, 'job', signal) })
    })
  const kept = () => world.kafka.committed('job-dead-letters').length
  await eventually(world, kept, 1)
  await letters((job) => sim.retryDeadLetters(job, {}))
  await eventually(world, kept, 2)
  await stop(world, worker)
  expect(await letters((job) => sim.retryDeadLetters(job, {}))).toEqual({ count: 1, left: 0 })
  await command(world, (options) => sim.rescale(shop(), { ...options, tasks: 1 }))
  expect(await letters((job) => sim.retryDeadLetters(job, {}))).toEqual({ count: 0, left: 0 })
  worker.start()
  await eventually(world, kept, 3)
  expect(await audit(world)).toMatchObject({ copies: '30 agree, 0 do not' })
  expect(kept()).toBe(3)
})

scene('a new column is rebuilt from the topic, and the other sinks get no row twice', async (world) => {
  const worker = await running(world, 50, { tasks: 3 })
  // It is late for the windows, and counts in the totals.
  send(world, 51, 52)
  send(world, 53, 100)
  await world.sleep(1000)
  send(world, 50, 51)
  send(world, 52, 53)
  send(world, 100, 150)
  await world.sleep(40)
  await stop(world, worker)
  const edited = shop({ most: true })
  const refused = world.start(edited)
  await eventually(world, () => refused.exit, /column "most" is new.*stop the job and run tidemark rebuild/)
  const { changes } = await command(world, (options) => sim.rebuild(edited, options))
  expect(changes.map(({ id, fate }) => `${id} ${fate}`)).toEqual([
    'source:orders kept',
    'totals rebuilt',
    'leader rebuilt',
    'sums kept',
  ])
  send(world, 150, 190)
  world.start(edited)
  await eventually(world, () => [table(world, 'totals'), copies(world)], [totalsOf(190, { most: true }), range(0, 190)])
  await eventually(world, () => sums(world).length, sumsOf(0, 180).length)
  expect(new Set(sums(world)).size).toBe(63)
  expect(await audit(world, edited)).toEqual({
    ...{ copies: '190 agree, 0 do not', totals: '7 agree, 0 do not' },
    ...{ leader: '1 agree, 0 do not', sums: '63 agree, 0 do not' },
  })
})

scene(
  'a rebuilt table loses the rows that it no longer has, and a rebuilt window gives each result once',
  async (world) => {
    const worker = await running(world, 50, { tasks: 3 })
    send(world, 50, 150)
    // Some tasks have closed windows that others have not.
    await world.until(() => copies(world).length === 150, 10, 1)
    worker.kill()
    await world.sleep(60_000)
    const edit = { keeps: ({ shop }: Order) => shop !== 's3' }
    await command(world, (options) => sim.rebuild(shop(edit), { ...options, steps: ['totals', 'sums'] }))
    send(world, 150, 190)
    world.start(shop(edit))
    await eventually(world, () => [table(world, 'totals'), sums(world)], [totalsOf(190, edit), sumsOf(0, 180)])
  },
)

scene('a rebuild takes files for the time before the cut, or before a trimmed topic is whole', async (world) => {
  topics(world, { orders: 2, ...SINKS })
  send(world, 90, 170)
  const worker = world.start(shop(), { fromState: await saved(world, 110) })
  await eventually(world, () => table(world, 'totals'), totalsOf(170))
  await stop(world, worker)
  const edited = shop({ most: true })
  const rebuild = (history: object) => command(world, (options) => sim.rebuild(edited, { ...options, history }))
  await expect(rebuild({})).rejects.toThrow(
    'The job began from a snapshot. Give the records that it held with --history orders=FILES.',
  )
  await expect(rebuild({ orders: fileOf(world, 0, 100) })).rejects.toThrow(
    `end at ${iso(99)}, and must reach ${iso(109)}`,
  )
  await expect(rebuild({ orders: fileOf(world, 10, 110) })).rejects.toThrow(
    'had 110 records of source "orders", and the files have 100',
  )
  await world.command((cluster) =>
    new sim.Admin(cluster).deleteRecords([{ topic: 'orders', partition: 0, offset: 20 }]),
  )
  await expect(rebuild({ orders: fileOf(world, 0, 110) })).rejects.toThrow(`must reach ${iso(136)}`)
  await rebuild({ orders: fileOf(world, 0, 165) })
  send(world, 170, 190)
  worker.start({}, edited)
  await eventually(world, () => [table(world, 'totals'), sums(world)], [
    totalsOf(190, { most: true }),
    sumsOf(100, 180),
  ])
})

scene('a rebuild joins the past with a table that is new, and is refused after a call', async (world) => {
  const job = (part: 'plain' | 'joined' | 'called') =>
    topology('job', (t) => {
      let orders: any = t.source<Order>('orders', { time: 'ts', grace: '2s' })
      if (part === 'called') orders = orders.call('ask', async () => 1, { as: 'one' })
      if (part === 'joined')
        orders = orders.join('open', t.table<any>('shops', { key: 'shop' }), { on: 'shop', as: 'is' })
      orders
        .groupBy('shop')
        .aggregate('totals', { cents: agg.sum('cents'), ...(part === 'called' && { n: agg.count() }) })
        .to('totals')
    })
  topics(world, { orders: 2, shops: 2, totals: 2 })
  send(world, 0, 50)
  world.send('shops', 1, { shop: 's1' }, { shop: 's2' })
  const worker = world.start(job('plain'))
  await eventually(world, () => table(world, 'totals'), totalsOf(50))
  await stop(world, worker)
  await expect(command(world, (options) => sim.rebuild(job('called'), options))).rejects.toThrow(
    'Step "totals" comes after the call "ask"',
  )
  await command(world, (options) => sim.rebuild(job('joined'), options))
  // Its table is still to be published, and no worker has run.
  for (const tasks of [3, 1]) await command(world, (options) => sim.rescale(job('joined'), { ...options, tasks }))
  send(world, 50, 80)
  worker.start({}, job('joined'))
  await eventually(
    world,
    () => table(world, 'totals'),
    totalsOf(80, { keeps: ({ shop }) => ['s1', 's2'].includes(shop) }),
  )
})

scene('a rebuilt left join gives no row twice, though its results are earlier than its watermark', async (world) => {
  const job = topology('job', (t) => {
    const timed = { time: 'ts', grace: '2s', closeAfterQuiet: false } as const
    t.source<Order>('orders', timed)
      .leftJoin('paid', t.source<Order>('payments', timed), { on: 'id', as: 'payment', within: ['-20s', '5s'] })
      .to('copies')
  })
  topics(world, { orders: 2, payments: 2, copies: 2 })
  const flow = (from: number, until: number) => {
    send(world, from, until)
    send(world, until - 10, until, 'payments')
  }
  flow(0, 60)
  const worker = world.start(job)
  await eventually(world, () => copies(world).length > 50, true)
  await stop(world, worker)
  await command(world, (options) => sim.rebuild(job, { ...options, steps: ['paid'] }))
  flow(60, 120)
  worker.start()
  await eventually(world, () => copies(world).filter((id) => id < 100), range(0, 100))
})

scene('a rebuild loses no record when the first that are left of a topic are far out of order', async (world) => {
  topics(world, { orders: 1, ...SINKS })
  const ids = [...range(3, 40), 0, 1, 2, ...range(40, 50)]
  world.send('orders', 0, ...ids.map(order))
  const worker = world.start(shop())
  await eventually(world, () => table(world, 'totals'), totalsOf(50))
  await stop(world, worker)
  await world.command((cluster) =>
    new sim.Admin(cluster).deleteRecords([{ topic: 'orders', partition: 0, offset: 37 }]),
  )
  const edited = shop({ most: true })
  const rebuild = (more: object) => command(world, (options) => sim.rebuild(edited, { ...options, ...more }))
  await expect(rebuild({ history: { orders: fileOf(world, 0, 20) } })).rejects.toThrow(`must reach ${iso(49)}`)
  const [history, rejects] = [{ orders: fileOf(world, 0, 50) }, join(world.folder, 'rejects.jsonl')]
  appendFileSync(history.orders, '\nno JSON\n')
  await expect(rebuild({ history })).rejects.toThrow('line 51')
  await rebuild({ history, rejects })
  expect(readFileSync(rejects, 'utf8')).toContain('no JSON')
  worker.start({}, edited)
  await eventually(world, () => table(world, 'totals'), totalsOf(50, { most: true }))
  expect(worker.said).not.toContain('called off')
})

scene('an edit to a time function is refused by a live job, unless the user vouches for it', async (world) => {
  const job = (time: (order: Order) => number) =>
    topology('job', (t) => {
      const orders = t.source<Order>('orders', { time, grace: '2s' })
      orders.groupBy('shop').window(tumbling('20s')).aggregate('sums', { n: agg.count() }).to('sums')
    })
  topics(world, { orders: 2, sums: 1 })
  send(world, 0, 50)
  const worker = world.start(job((order) => order.ts))
  await eventually(world, () => sums(world), sumsOf(0, 40))
  await stop(world, worker)
  const edited = job((order) => Math.floor(order.ts))
  worker.start({}, edited)
  await eventually(world, () => worker.exit, /"sums" cannot be kept.*time function.*add --keep-state source:orders/)
  send(world, 50, 90)
  worker.start({ keepState: ['source:orders'] }, edited)
  await eventually(world, () => sums(world), sumsOf(0, 80))
  await stop(world, worker)
  send(world, 90, 110)
  worker.start({}, edited)
  await eventually(world, () => sums(world), sumsOf(0, 100))
})

for (const [sign, written] of [
  ['later ones are as far out of order', [[150], [10], [11], [12], [13], [160], [14]]],
  ['they were written long after their time', [[150], [10, 151], [11, 151], [12, 151], [160]]],
] as const) {
  scene(`a trimmed topic is refused though its first records are before the cut, if ${sign}`, async (world) => {
    topics(world, { orders: 1, ...SINKS })
    const fromState = await saved(world, 100)
    for (const [id, sent = id] of written)
      world.kafka.write('orders', 0, [{ value: JSON.stringify(order(id)), timestamp: order(sent).ts }])
    await world.command((cluster) =>
      new sim.Admin(cluster).deleteRecords([{ topic: 'orders', partition: 0, offset: 1 }]),
    )
    const refused = world.start(shop(), { fromState })
    await eventually(world, () => refused.exit, /is whole only from/)
  })
}

scene('a rebuild does not join the past with a table that has changed, unless it is told to', async (world) => {
  const job = topology('job', (t) => {
    t.source<Order>('orders')
      .join('open', t.table<any>('shops', { key: 'shop' }), { on: 'shop', as: 'is' })
      .groupBy('shop')
      .aggregate('totals', { cents: agg.sum('cents') })
      .to('totals')
  })
  topics(world, { orders: 2, shops: 1, totals: 2 })
  send(world, 0, 50)
  world.send('shops', 0, { shop: 's1' })
  const worker = world.start(job)
  const totalsIn = (...shops: string[]) => totalsOf(50, { keeps: ({ shop }) => shops.includes(shop) })
  await eventually(world, () => table(world, 'totals'), totalsIn('s1'))
  world.send('shops', 0, { shop: 's2' })
  await world.sleep(3000)
  await stop(world, worker)
  const rebuild = (more = {}) =>
    command(world, (options) => sim.rebuild(job, { ...options, steps: ['totals'], ...more }))
  await expect(rebuild()).rejects.toThrow(/has changed while the job ran.*--table-as-now shops/)
  await rebuild({ tablesAsNow: ['shops'] })
  worker.start()
  await eventually(world, () => table(world, 'totals'), totalsIn('s1', 's2'))
})

scene(
  'tables that share a topic lose their stale keys if they are rebuilt together, and are refused apart',
  async (world) => {
    const job = (keeps: (order: Order) => boolean) =>
      topology('job', (t) => {
        const orders = t.source<Order>('orders').filter(keeps)
        for (const name of ['low', 'high']) {
          const own = orders.filter(({ shop }) => shop < 's3' === (name === 'low'))
          own
            .groupBy('shop')
            .aggregate(name, { cents: agg.sum('cents') })
            .to(name)
        }
      })
    topics(world, { orders: 2, totals: 2 })
    send(world, 0, 50)
    const outputs = { low: 'totals', high: 'totals' }
    const worker = world.start(
      job(() => true),
      { outputs },
    )
    await eventually(world, () => table(world, 'totals'), totalsOf(50))
    await stop(world, worker)
    const keeps = ({ shop }: Order) => shop !== 's1' && shop !== 's5'
    const rebuild = (more: object) => command(world, (options) => sim.rebuild(job(keeps), { ...options, ...more }))
    await expect(rebuild({ steps: ['low'] })).rejects.toThrow(/cannot be found and deleted.*--same-keys low/)
    await rebuild({ steps: ['low', 'high'] })
    worker.start({ outputs }, job(keeps))
    await eventually(world, () => table(world, 'totals'), totalsOf(50, { keeps }))
    await stop(world, worker)
    expect((await rebuild({ steps: ['low'], sameKeys: ['low'] })).changes).toContainEqual(
      expect.objectContaining({ id: 'low', fate: 'rebuilt' }),
    )
  },
)
