import { expect } from 'vitest'
import { eventually, range, scene, sim, stop, topics, windows } from './scenes.js'
import type { World } from './world.js'

const { topology, agg, session, tumbling } = sim
const MINUTE = 60_000

const late = (world: World) => world.kafka.committed('job-late').length
const counted = (world: World, sink: string) => world.rows(sink).reduce((sum, { n }) => sum + n, 0)
const write = (
  world: World,
  topic: string,
  partition: number,
  row: object | null,
  timestamp: number,
  key?: string,
  headers?: Record<string, string>,
) => world.kafka.write(topic, partition, [{ key, value: row && JSON.stringify(row), timestamp, headers }])
const sendAt = (world: World, topic: string, partition: number, ts: number) =>
  write(world, topic, partition, { ts }, ts)

async function tick(world: World, seconds: number) {
  for (let second = 0; second < seconds; second++) {
    for (const partition of [0, 1]) sendAt(world, 'events', partition, Date.now())
    await world.sleep(1000)
  }
}

for (const before of [0, 5]) {
  scene(
    `a record from a fast clock, met at the log's end after ${before} others, makes none late through a lull and a restart`,
    async (world) => {
      topics(world, { events: 2, 'events-out': 1 })
      const worker = world.start(windows('events'))
      await tick(world, before)
      sendAt(world, 'events', 0, Date.now() + 55 * MINUTE)
      await world.sleep(36_000)
      await stop(world, worker)
      worker.start()
      await world.sleep(36_000)
      await tick(world, 30)
      await world.sleep(20_000)
      await tick(world, 1)
      await eventually(world, () => [counted(world, 'events-out'), late(world)], [2 * (before + 30), 0])
    },
  )
}

scene('a record from a fast clock, met hours later in a backlog, makes none late', async (world) => {
  topics(world, { events: 1, 'events-out': 1 })
  const start = Date.now() - 180 * MINUTE
  for (const second of range(0, 101))
    sendAt(world, 'events', 0, start + second * 1000 + (second === 15 ? 55 * MINUTE : 0))
  sendAt(world, 'events', 0, start + 120_000)
  world.start(windows('events'))
  await eventually(world, () => [counted(world, 'events-out'), late(world)], [100, 0])
})

scene('a real jump counts once ten more records agree, though the wall clock is behind it', async (world) => {
  topics(world, { events: 1, 'events-out': 1 })
  const start = Date.now()
  world.start(windows('events'))
  for (const ahead of [0, 1, ...range(0, 10).map((index) => 30 * MINUTE + index)])
    sendAt(world, 'events', 0, start + ahead)
  await world.sleep(20_000)
  expect(world.rows('events-out')).toEqual([])
  sendAt(world, 'events', 0, start + 30 * MINUTE)
  await eventually(world, () => counted(world, 'events-out'), 2, 5)
})

scene("a jump at the log's end counts once the wall clock has reached it, also after a restart", async (world) => {
  topics(world, { events: 1, 'events-out': 1 })
  const worker = world.start(windows('events'))
  for (const ahead of [0, 1, 2 * MINUTE]) sendAt(world, 'events', 0, Date.now() + ahead)
  await world.sleep(MINUTE)
  await stop(world, worker)
  worker.start()
  await world.sleep(MINUTE / 2)
  expect(world.rows('events-out')).toEqual([])
  await eventually(world, () => counted(world, 'events-out'), 2, 35)
})

scene('a live source does not move the time of one that it never meets', async (world) => {
  topics(world, { live: 1, uploads: 1, 'live-out': 1, 'uploads-out': 1 })
  world.start(windows('live', 'uploads'))
  for (const second of range(1, 140)) {
    sendAt(world, 'live', 0, Date.now())
    for (const age of second % 45 === 0 ? range(0, 45).reverse() : [])
      write(world, 'uploads', 0, { ts: Date.now() - age * 1000 }, Date.now())
    await world.sleep(1000)
  }
  expect([late(world), counted(world, 'uploads-out') > 120]).toEqual([0, true])
})

const priced = (time: object) =>
  topology('job', (t) => {
    const prices = t.table<any>('prices', { key: 'item', ...time })
    t.source<any>('orders', time)
      .leftJoin('priced', prices, { on: 'item', as: 'at' })
      .map(({ id, at }) => ({ id, price: at?.price ?? null }))
      .to('out')
  })
const TIMED = { time: 'ts', grace: '0s', idle: '1h' }
const prices = (world: World) =>
  world
    .rows('out')
    .sort((a, b) => a.id - b.id)
    .map(({ price }) => price)

scene('a tombstone moves no time in a table whose rows reach Kafka a minute after theirs', async (world) => {
  topics(world, { prices: 1, orders: 1, out: 1 })
  const start = Date.now() - 10 * MINUTE
  for (const id of range(0, 101)) {
    const ts = start + id * 1000
    write(world, 'prices', 0, { item: 'tea', price: id, ts }, ts + MINUTE, 'tea')
    if (id === 20) write(world, 'prices', 0, null, ts + MINUTE, 'other')
    write(world, 'orders', 0, { id, item: 'tea', ts }, ts)
  }
  world.start(priced(TIMED))
  await eventually(world, () => [prices(world), late(world)], [range(0, 100), 0])
})

scene(
  'a tombstone deletes the rows before it in its partition, whatever their times, and none after it',
  async (world) => {
    topics(world, { prices: 1, orders: 1, out: 1 })
    const at = (second: number) => Date.now() - 10 * MINUTE + second * 1000
    const price = (item: string, second: number, written: number) =>
      write(world, 'prices', 0, { item, price: second, ts: at(second) }, at(written), item)
    price('back', 1, 10)
    write(world, 'prices', 0, null, at(11), 'back')
    price('back', 5, 12)
    price('ahead', 30, 13)
    write(world, 'prices', 0, null, at(14), 'ahead')
    price('last', 60, 60)
    for (const [id, item] of ['back', 'ahead', 'last'].entries())
      write(world, 'orders', 0, { id, item, ts: at(40 + id) }, at(40 + id))
    world.start(priced(TIMED))
    await eventually(world, () => prices(world), [5, null])
  },
)

scene(
  'in a table with no time the later offset wins, over an earlier timestamp and for a loaded correction',
  async (world) => {
    topics(world, { prices: 1, orders: 1, out: 1 })
    const now = Date.now()
    const worker = world.start(priced({}))
    for (const item of ['older', 'loaded']) write(world, 'prices', 0, { item, price: 1 }, now, item)
    await world.sleep(3000)
    await stop(world, worker)
    write(world, 'prices', 0, { item: 'older', price: 2 }, now - MINUTE, 'older')
    write(world, 'prices', 0, { item: 'loaded', price: 3 }, now, 'loaded', { 'tidemark.origin': '0.0' })
    worker.start()
    await world.sleep(3000)
    world.send('orders', 0, { id: 0, item: 'older' }, { id: 1, item: 'loaded' })
    await eventually(world, () => prices(world), [2, 3])
  },
)

scene(
  'tasks with no partition of a source keep no result waiting, and a new partition joins before time moves on',
  async (world) => {
    topics(world, { events: 1, 'events-out': 1 })
    for (const _ of [0, 1]) world.start(windows('events'), { tasks: 4 })
    await world.sleep(5000)
    const start = Date.now() - 5000 - 10 * MINUTE
    for (const second of [1, 2, 12]) sendAt(world, 'events', 0, start + second * 1000)
    await eventually(world, () => counted(world, 'events-out'), 2, 2)
    world.kafka.grow('events', 3)
    for (const partition of [2, 1, 0])
      for (const second of [13, 31]) sendAt(world, 'events', partition, start + second * 1000)
    await eventually(world, () => [counted(world, 'events-out'), late(world)], [6, 0], 10)
  },
)

scene('records that a burst from a fast clock makes late name that clock', async (world) => {
  topics(world, { events: 1, 'events-out': 1 })
  const worker = world.start(windows('events'))
  for (const ahead of [...Array(20).fill(0), ...Array(50).fill(60 * MINUTE), ...Array(40).fill(0)]) {
    write(world, 'events', 0, { ts: Date.now() + ahead }, Date.now() + ahead)
    await world.sleep(200)
  }
  await eventually(world, () => worker.said, /is late.*time 1h ahead of this worker's clock/)
})

scene('windows come out behind a slow map, while one long fetch is still being read', async (world) => {
  topics(world, { events: 2, out: 1 })
  const start = Date.now() - 10 * MINUTE
  for (const id of range(0, 2000)) write(world, 'events', id % 2, { k: id % 7, ts: start + id * 10 }, start + id * 10)
  const slow = (row: any) => {
    world.clock.elapsed += 50
    return row
  }
  const counting = sim.topology('job', (t) => {
    const rows = t.source<any>('events', { time: 'ts', grace: '1s' }).map(slow)
    rows.groupBy('k').window(tumbling('2s')).aggregate('n', { n: agg.count() }).to('out')
  })
  world.start(counting)
  await eventually(world, () => world.kafka.committed('out').length >= 7, true, 40)
})

const sessions = topology('job', (t) => {
  t.source('events', { time: 'ts', grace: '1s', closeAfterQuiet: '5s' })
    .groupBy('key')
    .window(session('20s'))
    .aggregate('visits', { n: agg.count() })
    .groupBy()
    .window(tumbling('1m'))
    .aggregate('minutes', { n: agg.sum('n') })
    .to('out')
})

for (const tasks of [3, 10]) {
  scene(
    `with ${tasks} tasks, the wall clock closes all that is open, and the job then writes nothing`,
    async (world) => {
      topics(world, { events: 2, out: 1 })
      world.start(sessions, { tasks })
      const written = () =>
        ['job-shuffle', 'job-changelog'].map((topic) => world.kafka.topic(topic).partitions.map(({ log }) => log.end))
      for (const total of [6, 12]) {
        for (const key of range(0, 6)) write(world, 'events', key % 2, { key, ts: Date.now() }, Date.now())
        await eventually(world, () => [counted(world, 'out'), late(world)], [total, 0], 100)
        await world.sleep(5000)
        const before = written()
        await world.sleep(20_000)
        expect(written()).toEqual(before)
      }
    },
  )
}

scene('after a restart the wall clock moves time on from where it stood', async (world) => {
  topics(world, { events: 1, out: 1 })
  const job = topology('job', (t) => {
    t.source('events', { time: 'ts', grace: 0, closeAfterQuiet: '5s' })
      .groupBy()
      .window(session('5m'))
      .aggregate('w', { n: agg.count() })
      .to('out')
  })
  const worker = world.start(job, { tasks: 2 })
  for (const _ of range(0, 2)) sendAt(world, 'events', 0, Date.now())
  await world.sleep(4 * MINUTE)
  await stop(world, worker)
  worker.start()
  await world.sleep(50_000)
  expect(counted(world, 'out')).toBe(0)
  await eventually(world, () => counted(world, 'out'), 2, 40)
})
