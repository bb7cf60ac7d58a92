import { rmSync } from 'node:fs'
import { expect } from 'vitest'
import { eventually, range, scene, sendIds, sim, stop, tallied, tally, tallyOf, topics } from './scenes.js'
import type { World } from './world.js'

const { topology, agg, tumbling } = sim

/** A job of two tasks that has committed 100 records. */
async function started(world: World) {
  topics(world, { events: 1, copies: 1, totals: 1 })
  sendIds(world, 0, 50)
  sendIds(world, 50, 100)
  const worker = world.start(tally, { tasks: 2 })
  await eventually(world, () => tallied(world), tallyOf(range(0, 100)))
  return worker
}

scene("a worker that starts again by way of its changelog's deposed leader counts each record once", async (world) => {
  const worker = await started(world)
  const { leader } = world.kafka.topic('job-changelog').partitions[0]
  world.kafka.cutOff(leader)
  sendIds(world, 100, 200)
  await eventually(world, () => tallied(world), tallyOf(range(0, 200)))
  await stop(world, worker)
  worker.start({ brokers: [world.kafka.addresses[leader]] })
  await world.sleep(60_000)
  sendIds(world, 200, 201)
  await eventually(world, () => tallied(world), tallyOf(range(0, 201)))
  expect(worker.said).not.toMatch(/is rebuilt/)
})

scene("a deposed leader's silence lets no time pass its partition", async (world) => {
  topics(world, { events: 2, out: 1 })
  const counts = topology('job', (t) => {
    t.source('events', { time: 'ts', grace: '0s', idle: '1s' })
      .groupBy()
      .window(tumbling('1s'))
      .aggregate('n', { n: agg.count() })
      .to('out')
  })
  const worker = world.start(counts)
  for (let tick = 0; tick < 200; tick++) {
    if (tick === 50) world.kafka.cutOff(world.kafka.topic('events').partitions[0].leader)
    for (const partition of [0, 1]) world.send('events', partition, { ts: Date.now() })
    await world.sleep(100)
  }
  await eventually(world, () => worker.tasks.flatMap(({ partitions }) => partitions.map(({ lag }) => lag)), [0, 0])
  await world.sleep(30_000)
  expect(world.kafka.committed('job-late')).toEqual([])
})

scene(
  'a source that lost its tail and grew again stops the job, which names the gap and can be moved past it',
  async (world) => {
    const worker = await started(world)
    await stop(world, worker)
    world.kafka.truncate('events', 0, 50)
    sendIds(world, 100, 180)
    worker.start()
    await eventually(
      world,
      () => worker.exit,
      /lost offsets 50 to 99 of topic "events" partition 0.*tidemark skip --source events --partition 0/,
    )
    await world.command(async (cluster) => {
      const { signal } = new AbortController()
      const job = { cluster, appId: 'job', signal, record: await sim.deployedJob(cluster, 'job', signal) }
      await sim.applySkips(job, await sim.findSkips(job, {}))
    })
    worker.start()
    await eventually(world, () => tallied(world), tallyOf(range(0, 180)))
  },
)

scene('a restore behind a hanging transaction names it and the remedy, and goes on once it is ended', async (world) => {
  const worker = await started(world)
  await stop(world, worker)
  const producer = world.kafka.transactions.newProducer()
  const offset = world.kafka.write('job-changelog', 0, [{ key: 'x', value: 'y' }], producer)
  worker.start()
  const remedy = new RegExp(
    `begins at offset ${offset} of .*abort --topic job-changelog --partition 0 --start-offset ${offset}`,
  )
  await eventually(world, () => worker.said, remedy)
  const { verdict } = await worker.ask((job) => new sim.Monitor(job).status())
  expect(verdict).toEqual({ level: 'problem', headline: 'Restore blocked', reason: expect.stringMatching(remedy) })
  world.kafka.endTransaction('job-changelog', 0, producer, false)
  sendIds(world, 100, 110)
  await eventually(world, () => tallied(world), tallyOf(range(0, 110)))
})

/** The next commit to that partition is lost, as when its marker never arrives and a later abort takes it along. */
function loseNextCommit(world: World, topic: string, partition: number, movesLeader = true) {
  const { transactions } = world.kafka
  const lost = world.kafka.topic(topic).partitions[partition]
  transactions.losesCommit = (log) => {
    if (log !== lost.log) return false
    transactions.losesCommit = () => false
    if (movesLeader) world.kafka.moveLeader(lost)
    return true
  }
}

scene('a hole in the shuffle stops the job, also when no record follows it', async (world) => {
  const worker = await started(world)
  loseNextCommit(world, 'job-shuffle', 1)
  sendIds(world, 100, 110)
  await eventually(
    world,
    () => worker.exit,
    /Kafka has lost messages (\d+) to \1 from task 0 to task 1.*reset --delete/,
  )
})

scene('a hole in the shuffle stops the job before a watermark from the hub closes a window over it', async (world) => {
  topics(world, { events: 2, 'events-out': 1 })
  const start = Date.now() - (Date.now() % 10_000)
  const send = (partition: number, key: number, ts: number) => world.send('events', partition, { key, ts: start + ts })
  const job = topology('job', (t) => {
    t.source('events', { time: 'ts', grace: 0 })
      .groupBy('key')
      .window(tumbling('10s'))
      .aggregate('w', { n: agg.count() })
      .to('events-out')
  })
  const worker = world.start(job, { tasks: 9 })
  for (const key of range(0, 30)) send(0, key, 0)
  send(1, 0, 0)
  await world.sleep(15_000)
  loseNextCommit(world, 'job-shuffle', 5, false)
  for (const key of range(0, 30)) send(1, key, 1)
  await world.sleep(5000)
  expect(world.kafka.transactions.losesCommit(world.kafka.topic('job-shuffle').partitions[5].log)).toBe(false)
  for (const partition of [0, 1]) send(partition, 0, 10_000)
  await eventually(world, () => worker.exit, /Kafka has lost messages (\d+) to \d+ from task 1 to task 5/)
  expect(world.rows('events-out').filter(({ n }) => n === 1)).toEqual([])
})

scene('a repeat in the shuffle stops the job', async (world) => {
  topics(world, { events: 1, copies: 1, totals: 1 })
  const worker = world.start(tally, { tasks: 2 })
  sendIds(world, 0, 10)
  await world.until(() => world.kafka.topic('job-shuffle') && world.kafka.committed('job-shuffle').length > 0, 60, 1)
  const [{ key, value, partition }] = world.kafka.committed('job-shuffle')
  world.kafka.write('job-shuffle', partition, [{ key, value }])
  await eventually(world, () => worker.exit, /Message 1 from task 0 to task 1 came a second time/)
})

for (const isCompacted of [false, true]) {
  scene(`a hole in a changelog that is ${isCompacted ? '' : 'not '}compacted stops the restore`, async (world) => {
    const worker = await started(world)
    loseNextCommit(world, 'job-changelog', 0)
    sendIds(world, 100, 110)
    await eventually(world, () => tallied(world).total, 110)
    // A null value moves the position, and changes no state.
    world.kafka.write('events', 0, [{ value: null }])
    await world.sleep(2000)
    await stop(world, worker)
    if (isCompacted) world.kafka.log('job-changelog').compact(Infinity)
    rmSync(worker.taskFolders[0], { recursive: true })
    worker.start()
    await eventually(
      world,
      () => worker.exit,
      /Partition 0 of "job-changelog" has a hole: checkpoint \d+ had \d+ entries of state, and \d+ were restored/,
    )
  })
}

scene('a changelog that lost its last checkpoints stops a worker that has never seen them', async (world) => {
  const worker = await started(world)
  const { end } = world.kafka.log('job-changelog')
  sendIds(world, 100, 110)
  await eventually(world, () => tallied(world).total, 110)
  await stop(world, worker)
  world.kafka.truncate('job-changelog', 0, end)
  const other = world.start(tally)
  await eventually(world, () => other.exit, /has lost checkpoints \d+ to \d+, whose results were published/)
  expect(tallied(world)).toEqual(tallyOf(range(0, 110)))
})

scene('a worker with another --out is refused, and --move-sink moves the sink once', async (world) => {
  const worker = await started(world)
  topics(world, { other: 1, third: 1 })
  const stray = world.start(tally, { outputs: { copies: 'other' } })
  await eventually(
    world,
    () => stray.exit,
    /sink "copies" writes to topic "copies", and this worker's to "other".*--move-sink copies\./,
  )
  sendIds(world, 100, 110)
  await eventually(world, () => tallied(world), tallyOf(range(0, 110)))
  await stop(world, worker)
  stray.start({ moveSink: ['copies'] })
  sendIds(world, 110, 112)
  await eventually(world, () => world.rows('other'), [{ id: 110 }, { id: 111 }])
  worker.start({ outputs: { copies: 'third' }, moveSink: ['copies'] })
  await eventually(world, () => worker.exit, /left from an earlier upgrade.*--move-sink copies@2/)
})

scene('a --drop-state that is left in a deployment lets no later edit drop the state', async (world) => {
  topics(world, { events: 1, out: 1 })
  const sized = (size: string) =>
    topology('job', (t) => {
      t.source('events', { time: 'ts', grace: '0s' })
        .groupBy()
        .window(tumbling(size as '1m'))
        .aggregate('n', { n: agg.count() })
        .to('out')
    })
  const outcomes = []
  for (const [size, flag] of [
    ['1m'],
    ['2m', 'n'],
    ['2m', 'n'],
    ['3m', 'n'],
    ['3m', 'n@1'],
    ['3m', 'n@2'],
    ['4m', 'n@2'],
  ]) {
    const worker = world.start(sized(size), { dropState: flag ? [flag] : [] })
    await world.sleep(5000)
    outcomes.push(worker.exit?.match(/add (--drop-state \S+)\./)?.[1] ?? worker.exit ?? 'runs')
    if (worker.exit === undefined) await stop(world, worker)
  }
  expect(outcomes).toEqual(['runs', 'runs', 'runs', '--drop-state n@2', '--drop-state n@2', 'runs', '--drop-state n'])
})

/** Writes 100 records in batches of ten, with a pause after each, and dies after so many. */
function writeSlowly(world: World, pauseMs: number, diesAfter = Infinity, prefix = '') {
  const process = new sim.Process('load')
  const written = world.command(async (cluster) => {
    const topic = await new sim.Admin(cluster).outputTopic('loaded')
    const writer = new sim.BulkWriter(cluster, 'loaded', false, new AbortController().signal)
    await writer.open(topic)
    await writer.write(topic, 100, 0, async (add, flush) => {
      for (const id of range(0, 100)) {
        const bytes = Buffer.from(prefix + id)
        add({
          partition: id % 2,
          timestamp: 0,
          bytes,
          start: 0,
          keyEnd: 0,
          end: bytes.length,
          hasKey: false,
          hasValue: true,
          headers: Buffer.of(0),
        })
        if (id % 10 < 9) continue
        await flush()
        await new Promise((resolve) => setTimeout(resolve, pauseMs))
        process.isDead = id >= diesAfter
      }
    })
  }, process)
  return diesAfter === Infinity ? written : world.until(() => process.isDead, 600)
}

const loaded = (world: World) => world.rows('loaded').sort((a, b) => a - b)

scene('a load that is killed leaves no row, and the same one then writes them all', async (world) => {
  topics(world, { loaded: 2 })
  await writeSlowly(world, 100, 50)
  expect([world.kafka.log('loaded').end > 0, loaded(world)]).toEqual([true, []])
  await writeSlowly(world, 100)
  await eventually(world, () => loaded(world), range(0, 100))
})

scene('a load that outlasts a transaction is finished by the same one, and by no other', async (world) => {
  topics(world, { loaded: 2 })
  await writeSlowly(world, 25_000, 70)
  expect(loaded(world)).toEqual(range(0, 41))
  await expect(writeSlowly(world, 1, Infinity, '1')).rejects.toThrow(
    'holds the first 41 of 100 rows of a write that did not finish',
  )
  await writeSlowly(world, 25_000)
  await eventually(world, () => loaded(world), range(0, 100))
  await expect(writeSlowly(world, 1)).rejects.toThrow('already holds records')
})
