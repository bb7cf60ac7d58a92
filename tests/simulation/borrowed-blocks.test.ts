/** Blocks that a checkpoint leaves in the shuffle topic, and all who must find them there. */
import { expect } from 'vitest'
import { decodeCheckpoint } from '../../services/stream/task/checkpoint-codec.js'
import { CHECKPOINT_KEY } from '../../services/stream/task/checkpoint-record.js'
import { eventually, range, scene, sim, stop, topics } from './scenes.js'
import type { World } from './world.js'

const NOON = Date.UTC(2024, 0, 2, 12)
const IDS = range(0, 400)
const PADDING = 'p'.repeat(1000)

const held = (name = 'held') =>
  sim.topology('job', (t) => {
    t.source<{ id: number; ts: number }>('events', { time: 'ts', grace: '1h', closeAfterQuiet: false })
      .groupBy('id')
      .process(name, { onRecord: ({ id }, ctx) => ctx.emit({ id }) })
      .to('out')
  })

const logged = (world: World, task = 1) => world.kafka.log('job-changelog', task).committed()
const loggedRows = (world: World) =>
  logged(world).reduce((count, { value }) => count + String(value).split(PADDING).length - 1, 0)
const borrowed = (world: World) => {
  const last = logged(world).findLast(({ key }) => String(key) === CHECKPOINT_KEY)
  return (last && decodeCheckpoint(last.value!, 1).borrowed?.length) ?? 0
}
const ids = (world: World) =>
  world
    .rows('out')
    .map(({ id }) => id)
    .sort((a, b) => a - b)

/** Task 0 reads all the rows, and about half of them then wait in task 1. */
async function waiting(world: World, options = {}) {
  topics(world, { events: 1, out: 1 })
  const worker = world.start(held(), { tasks: 2, ...options })
  await world.sleep(3000)
  world.send('events', 0, ...IDS.map((id) => ({ id, ts: NOON + id, padding: PADDING })))
  await world.sleep(15_000)
  expect([borrowed(world) > 0, loggedRows(world)]).toEqual([true, 0])
  return worker
}

async function release(world: World, expected = IDS) {
  world.send('events', 0, { id: -1, ts: NOON + 2 * 3_600_000 })
  await eventually(world, () => ids(world), expected)
}

scene('rows that wait only a moment never reach the changelog, and the shuffle is then trimmed', async (world) => {
  topics(world, { events: 1, out: 1 })
  world.start(held(), { tasks: 2 })
  await world.sleep(3000)
  world.send('events', 0, ...IDS.map((id) => ({ id, ts: NOON + id, padding: PADDING })))
  await eventually(world, () => borrowed(world) > 0, true)
  await release(world)
  await eventually(world, () => world.kafka.log('job-shuffle', 1).committed().length, 0)
  expect(loggedRows(world)).toBe(0)
})

scene('rows that stay are logged, and the shuffle is then trimmed', async (world) => {
  const worker = await waiting(world)
  world.send('events', 0, ...range(400, 410).map((id) => ({ id, ts: NOON + id })))
  await eventually(world, () => loggedRows(world) > 150, true)
  await eventually(world, () => world.kafka.log('job-shuffle', 1).committed().length < 3, true)
  worker.kill()
  world.start(held(), { tasks: 2 })
  await release(world, range(0, 410))
})

for (const disk of ['its own', 'an empty'])
  scene(`a worker finds them again from ${disk} disk`, async (world) => {
    const worker = await waiting(world)
    worker.kill()
    if (disk === 'its own') worker.start()
    else world.start(held(), { tasks: 2 })
    await release(world)
  })

scene('a standby that lacks them counts as whole, and finds them when it takes over', async (world) => {
  const first = await waiting(world, { standbys: 1 })
  const second = world.start(held(), { tasks: 2, standbys: 1 })
  await world.sleep(10_000)
  first.kill()
  await release(world)
  expect(second.fields.filter((fields) => 'fromDisk' in fields).at(-1)).toMatchObject({ fromDisk: true })
  expect(second.said).not.toMatch(/not up to date|rebuilt/)
})

scene('a rescale takes them along', async (world) => {
  await stop(world, await waiting(world))
  expect(borrowed(world)).toBeGreaterThan(0)
  const options = { kafka: { brokers: world.kafka.addresses }, memory: 2 ** 25, tasks: 3 }
  await world.within(new sim.Process('command'), () => sim.rescale(held(), options))
  world.start(held())
  await release(world)
})

scene("they go with their step's state", async (world) => {
  await stop(world, await waiting(world))
  const worker = world.start(held('other'), { tasks: 2, dropState: ['held'] })
  await eventually(world, () => worker.said.match(/has switched/g)?.length, 2)
  expect(borrowed(world)).toBe(0)
  worker.kill()
  const next = world.start(held('other'), { tasks: 2 })
  world.send('events', 0, { id: 1000, ts: NOON + 1000 })
  await release(world, [1000])
  expect(next.exit).toBeUndefined()
})

scene('a worker stops and names the offset if Kafka has lost one', async (world) => {
  await stop(world, await waiting(world))
  world.kafka.truncate('job-shuffle', 1, world.kafka.log('job-shuffle', 1).start)
  world.kafka.write(
    'job-shuffle',
    1,
    range(0, 50).map(() => ({ value: 'other' })),
  )
  const worker = world.start(held(), { tasks: 2 })
  await eventually(world, () => worker.exit ?? '', /Kafka has lost offset \d+ of .*job-shuffle/)
  expect(ids(world)).toEqual([])
})
