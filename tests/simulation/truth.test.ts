import { expect } from 'vitest'
import type { Status } from '../../services/http/job/monitor.js'
import { eventually, scene, sim, stop, topics, windows } from './scenes.js'
import type { Worker } from './worker.js'
import type { World } from './world.js'

const { topology } = sim

/** As an open console does. Gives every status so far. */
async function watch(worker: Worker): Promise<Status[]> {
  const seen: Status[] = []
  await worker.ask((job) => {
    const monitor = new sim.Monitor(job)
    setInterval(() => monitor.sample(), 2000)
    const ask = () => monitor.status().then((status) => setTimeout(ask, 1000) && seen.push(status))
    void ask()
  })
  return seen
}

const sentence = (seen: Status[]) => {
  const { level, headline, reason } = seen.at(-1)!.verdict
  return `${level} ${headline}: ${reason}`
}

/** A hundred records a second, by the clock. */
function feed(
  world: World,
  partitions: number,
  rowOf = (_partition: number, _count: number): object => ({ ts: Date.now() }),
) {
  const startedAt = Date.now()
  let count = 0
  const tick = () => {
    for (; count < (Date.now() - startedAt) / 10; count++)
      world.send('events', count % partitions, rowOf(count % partitions, count))
    world.after(100, tick)
  }
  tick()
}

scene("behind a slow map, the lag is Kafka's and the step is named", async (world) => {
  topics(world, { events: 2, out: 1 })
  const slow = (row: object) => {
    world.clock.elapsed += 50
    return row
  }
  const worker = world.start(
    topology(
      'job',
      (t) =>
        void t
          .source('events')
          .map((row) => row)
          .map(slow)
          .to('out'),
    ),
  )
  feed(world, 2)
  const seen = await watch(worker)
  await world.sleep(70_000)
  const committed = [0, 1].map((partition) => world.kafka.group('job').offsets.get(`events ${partition}`)!.offset)
  const truth = world.kafka.log('events', 0).end + world.kafka.log('events', 1).end - committed[0] - committed[1]
  const { partitions, job } = seen.at(-1)!
  expect(truth).toBeGreaterThan(5000)
  for (const each of [worker.tasks.flatMap((task) => task.partitions), partitions, job!.partitions])
    expect(Math.abs((each[0].lag + each[1].lag) / truth - 1)).toBeLessThan(0.1)
  expect(sentence(seen)).toMatch(/^problem Falling behind: .* as step "map#2" takes 50 ms for each\.$/)
})

scene("a join's empty source is said to hold results back", async (world) => {
  topics(world, { events: 1, quotes: 1, out: 1 })
  const timed = { time: 'ts', grace: '0s' } as const
  const worker = world.start(
    topology(
      'job',
      (t) =>
        void t
          .source<any>('events', timed)
          .join('pair', t.source<any>('quotes', timed), { on: 'ts', as: 'q', within: ['0s', '1s'] })
          .to('out'),
    ),
  )
  feed(world, 1)
  const seen = await watch(worker)
  for (const seconds of [10, 40]) {
    await world.sleep(seconds * 1000)
    expect(sentence(seen)).toBe(
      'warning Results are held back: topic quotes has had no record, so step "pair" has nothing to match.',
    )
  }
})

scene(
  'a reference table that is loading, and an open transaction upstream, are said to hold results back',
  async (world) => {
    topics(world, { events: 1, prices: 1, out: 1 })
    const producer = world.kafka.transactions.newProducer()
    world.kafka.write('prices', 0, [{ value: '{"ts":1}' }], producer)
    const worker = world.start(
      topology(
        'job',
        (t) =>
          void t
            .source<any>('events')
            .leftJoin('at', t.table<any>('prices', { key: 'ts' }), { on: 'ts', as: 'p' })
            .to('out'),
      ),
    )
    feed(world, 1)
    const seen = await watch(worker)
    await world.sleep(4000)
    expect(sentence(seen)).toBe(
      'warning Results are held back: table "prices" is still being loaded, and its joins wait for it.',
    )
    await eventually(
      world,
      () => sentence(seen),
      /^warning Results are held back: a transaction that begins at offset 0 of topic "prices"/,
      5,
    )
    world.kafka.endTransaction('prices', 0, producer, true)
    await eventually(world, () => sentence(seen), /^ok Keeping up/, 5)
    world.kafka.write('events', 0, [{ value: '{"ts":1}' }], producer)
    await eventually(
      world,
      () => sentence(seen),
      /^warning Results are held back: a transaction .* of topic "events"/,
      8,
    )
  },
)

async function twoWorkers(world: World, rowOf?: Parameters<typeof feed>[2]) {
  topics(world, { events: 2, 'events-out': 1 })
  const workers = [world.start(windows('events')), world.start(windows('events'))]
  feed(world, 2, rowOf)
  const views = [await watch(workers[0]), await watch(workers[1])]
  await world.sleep(30_000)
  return { workers, views }
}

scene(
  'two workers show one healthy job, with no red at the start, and counts that stay when tasks move',
  async (world) => {
    const { workers, views } = await twoWorkers(world)
    for (const seen of views) {
      expect(seen.map(({ verdict }) => verdict.level)).not.toContain('problem')
      for (const { partitions, verdict } of seen.slice(-20))
        expect([
          verdict.level,
          partitions.filter(({ holdsTimeBack, watermark }) => holdsTimeBack && watermark !== null).length,
        ]).toEqual(['ok', 1])
    }
    expect(Math.abs(views[0].at(-1)!.totals!.read - views[1].at(-1)!.totals!.read)).toBeLessThan(150)
    await stop(world, workers[1])
    await world.sleep(5000)
    const reads = views[0].flatMap(({ totals }) => totals?.read ?? [])
    expect([reads, reads.at(-1)! > 3300]).toEqual([reads.toSorted((a, b) => a - b), true])
  },
)

scene("each of two workers warns of the other's bad records", async (world) => {
  const { views } = await twoWorkers(world, (_, count) => ({ ts: count % 10 === 1 ? null : Date.now() }))
  for (const seen of views) {
    expect(sentence(seen)).toMatch(/^warning Keeping up: .* but (9|10|11)% of them are bad/)
    expect(seen.at(-1)!.totals!.bad).toBeGreaterThan(250)
  }
})

scene('another worker that is paused is shown as paused, and one that is frozen as out of date', async (world) => {
  const {
    workers,
    views: [seen],
  } = await twoWorkers(world)
  await workers[1].ask((job) => job.pause())
  await eventually(
    world,
    () => sentence(seen),
    /^warning Paused: the worker on .* reads nothing until it is resumed/,
    3,
  )
  await workers[1].ask((job) => job.resume())
  await eventually(world, () => sentence(seen), /^ok Keeping up/, 10)
  workers[1].freeze(60_000)
  await eventually(world, () => sentence(seen), /^warning Out of date: the worker on .* may be frozen/, 5)
})
