/**
 * One random topology's input, cut at random times, and taken through every way that state moves: two replays, a live job, a rescale, a
 * backup, and a last replay that closes what is open. Each of them is stopped or killed in mid-flow.
 */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Random } from '../../dev/random.js'
import { planOf } from '../../services/engine/builder/topology.js'
import type { Stage } from '../../services/engine/plan/plan.js'
import { replay, rescale, snapshot } from '../../services/index.js'
import { deployedJob } from '../../services/stream/job/deployed-job.js'
import { readCheckpoints } from '../../services/stream/job/read-checkpoints.js'
import { build } from '../engine/model/build.js'
import { timeOf } from '../engine/model/events.js'
import { randomInput, randomScale, randomSpec } from '../engine/model/generate.js'
import { describeSpec, linesOf, textOf } from '../engine/model/lines.js'
import { model, rootsOf, TooLarge } from '../engine/model/model.js'
import type { Input, Spec } from '../engine/model/spec.js'
import { isRunning, isTableStep } from '../engine/model/tables.js'
import { Process } from './clock.js'
import type { Worker } from './worker.js'
import { simulate, type World } from './world.js'

/** The first replay, the second, the live job before its rescale and after it, and the last replay. */
const PHASES = 5

type Row = { ts: number }

function randomCase(random: Random) {
  const scale = randomScale(random)
  const spec = randomSpec(random, scale, false, random.chance(0.3))
  const sources = spec.nodes.filter((node) => node.op === 'source')
  for (let size = random.pick([24, 24, 100]); ; size = Math.floor(size / 2)) {
    const given = randomInput(random, spec, scale, size, true)
    const rowsOf = (name: string) =>
      given
        .get(name)!
        .map((messages) => messages.map((message: any): Row => message.row).filter(({ ts }) => ts !== null))
    const times = sources.flatMap(({ name }) => rowsOf(name).flatMap((rows) => rows.map(({ ts }) => ts)))
    const end = Math.ceil(Math.max(scale.origin, ...times)) + PHASES
    // No record is late, and every source ends at one time, up to which repeating timers run in any case.
    const rows = new Map(
      sources.map(({ name, timed }) => {
        const last = { k: 'a', j: 1, v: 1, s: 'last', ts: end }
        const sorted = rowsOf(name).map((some) => [...some.sort((a, b) => a.ts - b.ts), last])
        return [name, timed ? sorted : sorted.slice(0, 1)]
      }),
    )
    const drawn = random.list(PHASES - 1, () => Math.floor(random.pick([scale.origin, ...times]))).sort((a, b) => a - b)
    const cuts = drawn.map((cut, at) => cut + at)
    const input: Input = new Map(
      [...rows].map(([name, all]) => [name, all.map((some) => some.map((row: any) => ({ row, timestamp: 0 })))]),
    )
    try {
      return { spec, rows, cuts, expected: model({ ...spec, bounded: true }, input).outputs }
    } catch (error) {
      if (!(error instanceof TooLarge)) throw error
    }
  }
}

const messagesOf = (world: World, topic: string) =>
  world.kafka.committed(topic).map(({ key, value, headers }) => ({
    key: key?.length ? String(key) : null,
    value: JSON.parse(String(value)),
    time: Number(String(new Map(headers).get('tidemark.time'))),
  }))

/** Rows with no time have none to compare. */
const rowsOnly = (lines: string[]) => lines.map((line) => line.replace(/ at [^:]*:/, ':')).sort()

async function play(world: World) {
  const { random, kafka, folder } = world
  const { spec, rows, cuts, expected } = randomCase(random)
  const topology = build(spec)
  const plan = planOf(topology)
  const cluster = { kafka: { brokers: kafka.addresses } }
  const memory = 2 ** 25
  const sinks = spec.sinks.map((_, at) => `out${at}`)
  // A look-up meets its table as it then is, so such a table is all in the first phase.
  const looksUp = plan.stages.some(({ kind }) => kind === 'lookup')
  const phaseOf = (name: string, { ts }: Row) =>
    looksUp && plan.sources.some((source) => source.name === name && !source.time)
      ? 0
      : cuts.filter((cut) => ts >= cut).length
  const inPhase = (phase: number) =>
    [...rows].map(
      ([name, all]) => [name, all.map((some) => some.filter((row) => phaseOf(name, row) === phase))] as const,
    )
  const hasTime = plan.sources.some(({ time }) => time)
  const hasUntimedStream = plan.sources.some(({ time, tableKey }) => !time && !tableKey)

  for (const [name, all] of rows) kafka.createTopic(name, all.length)
  for (const sink of sinks) for (const suffix of ['', '-0', '-1', '-4']) kafka.createTopic(sink + suffix, 2)

  const replayPhase = (phase: number, options: object) => {
    const files = inPhase(phase).map(([name, all]) => [
      name,
      all.map((some, file) => {
        const path = join(folder, `${name}-${phase}-${file}.jsonl`)
        // Equal files with no time would be taken for one.
        writeFileSync(path, some.map((row) => `${JSON.stringify(row)}${' '.repeat(phase)}\n`).join(''))
        return path
      }),
    ])
    const out = Object.fromEntries(sinks.map((sink) => [sink, `kafka:${sink}-${phase}`]))
    const rejects = join(folder, 'rejects.jsonl')
    return world.within(new Process('replay'), () =>
      replay(topology, { ...cluster, in: Object.fromEntries(files), out, rejects, maxRejected: 1, memory, ...options }),
    )
  }
  const feed = async (phase: number, isOverlap = false) => {
    for (const [name, all] of inPhase(phase)) {
      const { time, tableKey } = plan.sources.find((source) => source.name === name)!
      if (isOverlap && !time) continue
      const keyOf = (row: any) => tableKey && (textOf(tableKey.map((field) => row[field])) ?? '')
      for (const [partition, some] of all.entries()) {
        for (let at = 0, count = random.int(1, 6); at < some.length; at += count) {
          const records = some.slice(at, at + count).map((row) => ({ key: keyOf(row), value: JSON.stringify(row) }))
          kafka.write(name, partition, records)
          await world.sleep(random.pick([1, 20, 150]))
        }
      }
    }
  }
  const hasRead = async (workers: Worker[]) => {
    for (const { exit } of workers) if (exit) throw new Error(exit)
    if (!workers.some(({ tasks }) => tasks.length > 0)) return false
    const { checkpoints } = await world.command(async (connected) => {
      const { signal } = new AbortController()
      return readCheckpoints(connected, 'random', await deployedJob(connected, 'random', signal), 'lastStable', signal)
    })
    const read = checkpoints.flatMap((each) => each?.positions ?? []).reduce((sum, { offset }) => sum + offset, 0)
    const written = [...rows].flatMap(([name, all]) => all.map((_, number) => kafka.log(name, number).end))
    return read === written.reduce((sum, end) => sum + end, 0)
  }
  const until = async (what: string, holds: () => unknown, everyMs = 20) => {
    if (!(await world.until(holds, 300, everyMs))) throw new Error(`It never came true that ${what}.`)
  }
  /** A command that is killed at a random point, and then run again. */
  const killedOnce = async <T>(work: () => Promise<T>) => {
    const process = new Process('command')
    world.within(process, work).catch(() => {})
    await world.sleep(random.pick([5, 50, 300]) * random.next())
    process.isDead = true
    for (const socket of process.sockets) socket.cut()
    return world.within(new Process('command'), work)
  }

  const state = join(folder, 'state')
  const cutAt = (at: number) => (hasUntimedStream || random.chance(0.5) || !hasTime ? {} : { until: cuts[at] })
  await replayPhase(0, { saveState: state, ...cutAt(0) })
  await replayPhase(1, { fromState: state, saveState: state, ...cutAt(1) })

  // The topics overlap the files.
  await feed(1, true)
  const untimed = plan.sources.filter(({ time, tableKey }) => !time && !tableKey)
  const options = {
    ...{ fromState: state, start: Object.fromEntries(untimed.map(({ name }) => [name, 'earliest' as const])) },
    ...{ tasks: random.int(1, 4), maxBadInARow: 0, memory: random.pick([20_000, 2 ** 28]) },
  }
  const workers = random.list(random.int(1, 2), () => world.start(topology, options))
  await world.sleep(100 * random.next())
  workers[0].kill()
  workers[0].start()
  await until('the job ran', () => workers.some(({ tasks }) => tasks.some(({ phase }) => phase === 'running')))
  await world.sleep(3000)
  await feed(2)
  for (const worker of workers) random.chance(0.5) ? worker.kill() : worker.stop()
  await until(
    'the workers had gone',
    () => workers.every(({ exit }) => exit) && kafka.group('random').members.size === 0,
  )

  const tasks = random.int(1, 5)
  await killedOnce(() => rescale(topology, { ...cluster, tasks, memory }))
  for (const worker of workers) worker.start({ tasks: undefined })
  await feed(3)
  await until('all was read', () => hasRead(workers))
  const backup = join(folder, 'backup')
  if (random.chance(0.3)) await world.sleep(10_000)
  for (const worker of workers) worker.stop()
  await until('the workers stopped', () => workers.every(({ exit }) => exit === 'stopped'))
  await killedOnce(() => snapshot(topology, { ...cluster, out: backup, memory }))
  await replayPhase(4, { fromState: backup })
  await world.sleep(1000)

  const waits = (stage: Stage): boolean =>
    stage.timeDependent || plan.stages.some((other) => stage.origins.flat().includes(other.id) && waits(other))
  const live: Spec = { ...spec, bounded: false }
  const compared = spec.sinks.map((sink, at) => {
    const [root] = rootsOf(sink)
    const isTable = isTableStep(root) || isRunning(root)
    const wanted = expected[at].map((event) => ({
      key: textOf(event.key),
      value: event.row,
      time: Math.floor(timeOf(event)),
    }))
    const topics = (isTable ? ['-4'] : ['-0', '-1', '', '-4']).map((suffix) => sinks[at] + suffix)
    const lines = (messages: typeof wanted) =>
      rowsOnly(linesOf(live, sink, isTable ? messages : messages.filter(({ value }) => value)))
    return { actual: lines(topics.flatMap((topic) => messagesOf(world, topic))), expected: lines(wanted) }
  })

  // The job itself then takes the rest, and its tables must come to the same rows.
  if (!plan.stages.some(waits)) {
    for (const worker of workers) worker.start({ tasks: undefined })
    await feed(4)
    await until('the rest was read', () => hasRead(workers))
    await world.sleep(10_000)
    for (const [at, sink] of spec.sinks.entries()) {
      const [root] = rootsOf(sink)
      if (isTableStep(root) || isRunning(root))
        compared.push({
          actual: rowsOnly(linesOf(live, sink, messagesOf(world, sinks[at]))),
          expected: compared[at].expected,
        })
    }
  }
  return {
    spec: describeSpec(spec),
    actual: compared.map(({ actual }) => actual),
    expected: compared.map((each) => each.expected),
  }
}

export const runCuts = (seed: number) => simulate(play, { seed, brokers: 1 })
