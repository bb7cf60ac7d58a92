/** What the tests of single faults share. Simulated time is free, so they wait as long as the fault took in real life. */
import { expect, it } from 'vitest'
import { loadSimulation } from './load.js'
import type { Worker } from './worker.js'
import type { World } from './world.js'

export const sim = await loadSimulation()
const { topology, agg, tumbling } = sim

export function scene(
  name: string,
  play: (world: World) => Promise<unknown>,
  options?: { brokers?: number; seed?: number },
) {
  it(name, () =>
    sim.simulate(play, options).catch((error) => {
      console.error(error.trace.slice(-40).join('\n'))
      throw error
    }),
  )
}

export function topics(world: World, partitions: Record<string, number>) {
  for (const [name, count] of Object.entries(partitions)) world.kafka.createTopic(name, count)
}

/** Waits for it, and then fails with what it has. */
export async function eventually<T>(world: World, read: () => T | Promise<T>, expected: T | RegExp, seconds = 120) {
  const check = (value: T) =>
    expected instanceof RegExp ? expect(value).toMatch(expected) : expect(value).toEqual(expected)
  const holds = async () => {
    try {
      check(await read())
      return true
    } catch {
      return false
    }
  }
  if (!(await world.until(holds, seconds, 250))) check(await read())
}

export async function stop(world: World, ...workers: Worker[]) {
  for (const worker of workers) worker.stop()
  await eventually(
    world,
    () => workers.map(({ exit }) => exit),
    workers.map(() => 'stopped'),
  )
}

export const range = (from: number, until: number) => Array.from({ length: until - from }, (_, index) => from + index)

/** Copies each record's id, and counts them all through a shuffle. */
export const tally = topology('job', (t) => {
  const events = t.source<{ id: number }>('events')
  events.to('copies')
  events
    .map(({ id }) => ({ id, key: `k${id % 10}` }))
    .groupBy('key')
    .aggregate('total', { n: agg.count() })
    .to('totals')
})

export function tallied(world: World) {
  const totals = new Map(world.rows('totals').map(({ key, n }) => [key, n]))
  return { ids: world.rows('copies').map(({ id }) => id), total: [...totals.values()].reduce((sum, n) => sum + n, 0) }
}

export const sendIds = (world: World, from: number, until: number) =>
  world.send('events', 0, ...range(from, until).map((id) => ({ id })))

export const tallyOf = (ids: number[]) => ({ ids, total: ids.length })

/** Counts in windows of ten seconds, from each source to the sink `SOURCE-out`. */
export const windows = (...sources: string[]) =>
  topology('job', (t) => {
    for (const name of sources)
      t.source(name, { time: 'ts', grace: '1s' })
        .groupBy()
        .window(tumbling('10s'))
        .aggregate(name, { n: agg.count() })
        .to(`${name}-out`)
  })
