import { gzipSync } from 'node:zlib'
import { crc32c } from '@node-rs/crc32'
import { expect } from 'vitest'
import { parseBatch } from './kafka/batches.js'
import { Errors } from './kafka/wire.js'
import { eventually, range, scene, sendIds, sim, stop, tallied, tally, tallyOf, topics } from './scenes.js'
import type { World } from './world.js'

const { topology, agg, tumbling, session } = sim

const letters = (world: World) =>
  world.kafka.committed('job-dead-letters').map(({ headers, value }) => ({
    ...Object.fromEntries(headers.map(([name, text]) => [name.replace('tidemark.', ''), String(text)])),
    value: String(value),
  })) as Record<string, string>[]

const joined = (options?: object) =>
  topology(
    'job',
    (t) => {
      const rows = t
        .source<any>('orders')
        .join('priced', t.table<any>('prices', { key: 'item' }), { on: 'item', as: 'at' })
      rows.map(({ id }) => ({ id })).to('ids')
      rows.map(({ id, at }) => ({ id, name: at.name.toUpperCase() })).to('out')
    },
    options,
  )

scene("a reference table is loaded though its writer's transactions overlap for ever", async (world) => {
  topics(world, { prices: 1, orders: 1, ids: 1, out: 1 })
  const open = () => {
    const producer = world.kafka.transactions.newProducer()
    world.kafka.write('prices', 0, [{ key: 'tea', value: '{"item":"tea","name":"tea"}' }], producer)
    return producer
  }
  let earlier = open()
  world.send('orders', 0, { id: 1, item: 'tea' })
  world.start(joined())
  for (const _ of range(0, 10)) {
    await world.sleep(1000)
    const later = open()
    world.kafka.endTransaction('prices', 0, earlier, true)
    earlier = later
  }
  expect(world.rows('out')).toEqual([{ id: 1, name: 'TEA' }])
})

for (const quota of [250_000, 1_000_000]) {
  scene(
    `a backlog drains at nearly a quota of ${quota} bytes a second, which is named`,
    async (world) => {
      topics(world, { events: 4, copies: 4 })
      const rows = range(0, 50).map((id) => ({ id, text: 'x'.repeat(10_000) }))
      const batches = (60 * quota) / 500_000
      for (const batch of range(0, batches)) world.send('events', batch % 4, ...rows)
      world.kafka.quota = quota
      const worker = world.start(
        topology('job', (t) => void t.source('events').to('copies')),
        { memory: 2 ** 29 },
      )
      await world.sleep(20_000)
      expect(worker.tasks.map(({ throttled }) => throttled)).toContain(true)
      await world.sleep(45_000)
      expect(world.kafka.committed('copies').length).toBe(50 * batches)
      expect(worker.said).toContain('throttles client "job"')
      expect(worker.said).not.toContain('goes back')
    },
    { brokers: 1 },
  )
}

scene('a record that a key, a sum or a sink cannot take is a dead letter, and reaches no branch', async (world) => {
  topics(world, { events: 1, copies: 1, totals: 1, visits: 1 })
  world.kafka.createTopic('small', 1, { 'max.message.bytes': '2000' })
  const worker = world.start(
    topology('job', (t) => {
      const events = t.source<any>('events', { time: 'ts', grace: '0s' })
      events.map(({ id }) => ({ id })).to('copies')
      events
        .groupBy('key')
        .aggregate('total', { n: agg.count(), cents: agg.sum('cents') })
        .to('totals')
      events
        .groupBy('key')
        .window(session(10))
        .aggregate('visit', { most: agg.max('seconds') })
        .to('visits')
      events.to('small')
    }),
  )
  const odd = [
    {},
    { key: { a: 1 } },
    { cents: 'n/a' },
    { seconds: 'long' },
    { text: 'x'.repeat(3000) },
    { text: '.'.repeat(9e6) },
    {},
    { ts: 1000 },
  ]
  for (const [id, change] of odd.entries())
    world.send('events', 0, { id, key: 'a', cents: 5, seconds: id, ts: 0, ...change })
  await eventually(world, () => world.rows('visits').map(({ most }) => most), [6])
  expect([world.rows('copies').map(({ id }) => id), world.rows('small').length]).toEqual([[0, 6, 7], 3])
  expect(world.rows('totals').at(-1)).toEqual({ key: 'a', n: 3, cents: 15 })
  expect(
    letters(world).map(({ offset, reason, cut }) => [offset, /in step "(.*)"/.exec(reason)?.[1], Number(cut) > 9e6]),
  ).toEqual([
    ['1', 'total', false],
    ['2', 'total', false],
    ['3', 'visit', false],
    ['4', 'sink:small', false],
    ['5', 'sink:small', true],
  ])
  expect(worker.exit).toBeUndefined()
})

/** Rewrites the last batch as one that expands to 100 MB. */
function inflateLastBatch(world: World) {
  const { batches } = world.kafka.log('events')
  const bytes = Buffer.concat([batches.at(-1)!.bytes.subarray(0, 61), gzipSync(Buffer.alloc(100e6), { level: 1 })])
  bytes.writeInt32BE(bytes.length - 12, 8)
  bytes.writeInt16BE(1, 21)
  bytes.writeUInt32BE(crc32c(bytes.subarray(21)), 17)
  batches[batches.length - 1] = parseBatch(bytes)
}

for (const [trouble, cause] of [
  ['a batch that expands to 100 MB', inflateLastBatch],
  ['records that retention removed', (world: World) => world.kafka.log('events').trim(20)],
] as const) {
  scene(`skip moves one position past ${trouble}, keeps the state, and records it`, async (world) => {
    topics(world, { events: 2, copies: 1, totals: 1 })
    sendIds(world, 0, 10)
    const worker = world.start(tally)
    await eventually(world, () => tallied(world).total, 10)
    await stop(world, worker)
    sendIds(world, 10, 20)
    cause(world)
    sendIds(world, 20, 30)
    worker.start()
    await eventually(world, () => worker.exit, /tidemark skip --source events --partition 0/)
    const { sources } = await world.command(async (cluster) => {
      const { signal } = new AbortController()
      const deployed = async () => ({
        cluster,
        appId: 'job',
        signal,
        record: await sim.deployedJob(cluster, 'job', signal),
      })
      await sim.applySkips(await deployed(), await sim.findSkips(await deployed(), {}))
      expect(await sim.findSkips(await deployed(), {})).toEqual([])
      return (await deployed()).record
    })
    expect(sources.events.skipped).toMatchObject([{ partition: 0, from: 10, to: 20 }])
    worker.start()
    await eventually(world, () => tallied(world), tallyOf([...range(0, 10), ...range(20, 30)]))
  })
}

scene(
  "a map that throws after a join stops the job at the record's origin, or under onError keeps the row",
  async (world) => {
    topics(world, { prices: 1, orders: 1, ids: 1, out: 1 })
    world.send('prices', 0, { item: 'tea', name: 'tea' }, { item: 'air', name: null })
    world.send('orders', 0, { id: 0, item: 'tea' }, { id: 1, item: 'air' }, { id: 2, item: 'tea' })
    const worker = world.start(joined())
    await eventually(
      world,
      () => worker.exit,
      /map#2 failed.*made from offset 1 of partition 0 of source "orders".*onError: 'dead-letter'/s,
    )
    worker.start({}, joined({ onError: 'dead-letter' }))
    await eventually(world, () => [world.rows('ids'), world.rows('out').length], [[{ id: 0 }, { id: 2 }], 2])
    expect(letters(world)).toMatchObject([
      { step: 'priced', topic: 'orders', offset: '1', value: '{"id":1,"item":"air","at":{"item":"air","name":null}}' },
    ])
  },
)

scene('an early result of a daily window is written with a timestamp that its topic takes', async (world) => {
  topics(world, { events: 1, out: 1, copies: 1 })
  world.start(
    topology('job', (t) => {
      const events = t.source('events', { time: 'ts', grace: '0s' })
      events.to('copies', { timestamp: 'event' })
      events
        .groupBy()
        .window(tumbling('1d'), { early: true })
        .aggregate('n', { n: agg.count() })
        .to('out', { timestamp: 'event' })
    }),
  )
  const ts = Date.now()
  world.send('events', 0, { ts })
  await eventually(world, () => world.rows('out').length, 1)
  const [{ timestamp, headers }] = world.kafka.committed('out')
  expect([timestamp <= Date.now(), String(headers[0][1]), world.kafka.committed('copies')[0].timestamp]).toEqual([
    true,
    String(ts + 86_399_999),
    ts,
  ])
})

scene('UNKNOWN_SERVER_ERROR is retried, whichever request gets it', async (world) => {
  topics(world, { events: 1, copies: 1, totals: 1 })
  const refused = new Set<string>()
  world.network.onRequest = ({ api }) =>
    refused.has(api) || !refused.add(api) ? undefined : { kind: 'refused', code: Errors.unknownServerError }
  const worker = world.start(tally, { tasks: 2 })
  sendIds(world, 0, 10)
  await eventually(world, () => tallied(world), tallyOf(range(0, 10)))
  expect([refused.has('fetch'), worker.exit]).toEqual([true, undefined])
})

scene(
  'a trim that waits for a stalled follower is the only one, and holds up no restore',
  async (world) => {
    topics(world, { events: 1, copies: 1, totals: 1 })
    const startedAt: number[] = []
    world.network.onRequest = ({ api }) =>
      api === 'deleteRecords' && startedAt.push(Date.now()) ? { kind: 'slow', ms: 14_000 } : undefined
    const worker = world.start(tally, { tasks: 4 })
    for (const second of range(0, 60)) {
      sendIds(world, second * 10, second * 10 + 10)
      await world.sleep(1000)
    }
    await world.until(() => Date.now() - startedAt.at(-1)! < 1000)
    world.kafka.transactions.init('job-task-0', 20_000, { producerId: -1, producerEpoch: -1 })
    sendIds(world, 600, 610)
    await eventually(world, () => tallied(world).total, 610, 3)
    expect(worker.said).toContain('Task 0 goes back')
    expect(Math.min(...startedAt.slice(1).map((at, index) => at - startedAt[index]))).toBeGreaterThanOrEqual(14_000)
  },
  { brokers: 1 },
)
