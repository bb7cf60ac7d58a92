import { expect } from 'vitest'
import { eventually, range, scene, sim, stop, topics } from './scenes.js'
import type { World } from './world.js'

const { topology, agg } = sim

const put = (world: World, topic: string, ...rows: { id: number; [field: string]: unknown }[]) =>
  world.kafka.write(
    topic,
    0,
    rows.map((row) => ({ key: String(row.id), value: JSON.stringify(row) })),
  )
const last = (world: World) => world.rows('out').at(-1)

const view = (cents = (order: any): number => order.cents) =>
  topology('job', (t) => {
    const revenue = t
      .table<any>('orders', { key: 'id' })
      .leftJoin('who', t.table<any>('customers', { key: 'id' }), { on: { customer: 'id' }, as: 'who' })
      .map((order) => ({ country: order.who?.country ?? null, cents: order.cents }))
      .filter(cents)
      .groupBy('country')
      .aggregate('revenue', { cents: agg.sum('cents'), least: agg.min('cents') })
    revenue.groupBy().top('leaders', 1, { by: '-cents' }).to('out')
  })

async function started(world: World, options = {}) {
  topics(world, { orders: 4, customers: 4, out: 1 })
  put(world, 'customers', { id: 1, country: 'NZ' })
  put(world, 'orders', ...range(1, 301).map((id) => ({ id, customer: 1, cents: id })))
  const worker = world.start(view(), options)
  await eventually(world, () => last(world), { country: 'NZ', cents: 45_150, least: 1, rank: 1 })
  return worker
}

scene('a job of tables that has nothing to read writes nothing', async (world) => {
  await started(world)
  await world.sleep(3000)
  const written = () => ['out', 'job-changelog'].map((topic) => world.kafka.committed(topic).length)
  const before = written()
  await world.sleep(60_000)
  expect(written()).toEqual(before)
})

scene("a change to a customer's many orders spans checkpoints and kills, and shows only whole", async (world) => {
  const worker = await started(world, { memory: 20_000 })
  const seen = world.rows('out').length
  put(world, 'customers', { id: 1, country: 'FR' })
  let kills = 0
  while (!(await world.until(() => last(world).country === 'FR', 0.3 + kills))) {
    worker.kill()
    worker.start()
    kills++
    await eventually(world, () => worker.tasks.filter(({ phase }) => phase === 'running').length, 4)
  }
  expect(world.rows('out').slice(seen)).toEqual([{ country: 'FR', cents: 45_150, least: 1, rank: 1 }])
  expect(kills).toBeGreaterThan(0)
})

scene('an edit to a function that takes rows back is refused, unless the user vouches for it', async (world) => {
  await stop(world, await started(world))
  const edited = view((order) => 0 + order.cents)
  const refused = world.start(edited)
  await eventually(
    world,
    () => refused.exit,
    /"revenue" cannot be kept, as a function .* edited.*add --keep-state revenue/,
  )
  world.start(edited, { keepState: ['revenue'] })
  put(world, 'orders', { id: 1, customer: 1, cents: 51 })
  await eventually(world, () => last(world), { country: 'NZ', cents: 45_200, least: 2, rank: 1 })
})

scene("the release's count of a table's versions is refused, and goes on with versions()", async (world) => {
  topics(world, { orders: 1, out: 1 })
  const counting = (step: (table: any) => any) =>
    topology('job', (t) => {
      const totals = t
        .source<any>('orders', { time: 'ts', grace: 0 })
        .groupBy('id')
        .aggregate('totals', { n: agg.count() })
      step(totals)
        .groupBy()
        .aggregate('all', { n: agg.sum('n') })
        .to('out')
    })
  const asWritten = counting((table) => table)
  put(world, 'orders', ...[1, 2, 3].map((ts) => ({ id: 1, ts })))
  const release = world.start(asWritten, {}, { isRelease: true })
  await eventually(world, () => last(world), { n: 1 + 2 })
  await stop(world, release)
  const refused = world.start(asWritten)
  await eventually(world, () => refused.exit, /Step "all" was given every version.*put \.versions\(\) after the table/)
  world.start(counting((table) => table.versions()))
  put(world, 'orders', { id: 1, ts: 4 })
  await eventually(world, () => last(world), { n: 1 + 2 + 3 })
})

scene("a second job tells a table's null key from empty text, with the key's field or without", async (world) => {
  topics(world, { orders: 1, whole: 2, bare: 2, out: 1, 'bare-out': 1 })
  const writer = topology('writer', (t) => {
    const counts = t
      .table<any>('orders', { key: 'id' })
      .groupBy('g')
      .aggregate('counts', { sum: agg.sum('id') })
    counts.to('whole')
    counts.map(({ sum }) => ({ sum })).to('bare')
  })
  const reader = topology('reader', (t) => {
    for (const [name, sink] of [
      ['whole', 'out'],
      ['bare', 'bare-out'],
    ])
      t.table<any>(name, { key: 'g' }).groupBy().aggregate(name, { groups: agg.collect() }).to(sink)
  })
  const groups = () =>
    ['out', 'bare-out'].map((topic) =>
      world
        .rows(topic)
        .at(-1)
        ?.groups.map(({ g, sum }: any) => `${JSON.stringify(g)} ${sum}`)
        .sort(),
    )
  put(world, 'orders', { id: 1, g: null }, { id: 2, g: '' }, { id: 3, g: '""' })
  for (const job of [writer, reader]) world.start(job)
  await eventually(world, groups, Array(2).fill(['"" 2', '"\\"\\"" 3', 'null 1']))
  world.kafka.write('orders', 0, [{ key: '2', value: null }])
  await eventually(world, groups, Array(2).fill(['"\\"\\"" 3', 'null 1']))
})
