/** Runs one seed on the real tasks under a random schedule, and gives what they did beside what the model says. */

import { Random } from '../../../dev/random.js'
import { planOf } from '../../../services/engine/builder/topology.js'
import { WorkSlice } from '../../../services/engine/task/work-slice.js'
import { valueRulesFor } from '../../../services/formats/value-rules.js'
import { createCache } from '../../../services/store/cache.js'
import { CachedStore } from '../../../services/store/cached-store.js'
import { TestCluster } from '../../../services/testing/cluster.js'
import { build } from './build.js'
import { timeOf } from './events.js'
import { randomInput, randomScale, randomSpec, type Scale } from './generate.js'
import { linesOf, textOf } from './lines.js'
import { model, TooLarge } from './model.js'
import type { Input, Spec } from './spec.js'

/** A topology to use in place of a random one, for what those reach too seldom. */
export interface Given {
  spec(scale: Scale): Spec
  dense: boolean
}

export function randomCase(random: Random, files = false, given?: Given) {
  const scale = randomScale(random)
  const spec = given?.spec(scale) ?? randomSpec(random, scale, files || random.chance(0.3))
  for (let size = given?.dense || random.chance(0.06) ? 250 : 24; ; size = Math.floor(size / 2)) {
    const input = randomInput(random, spec, scale, size, files)
    try {
      return { spec, input, expected: model(spec, input), farFuture: scale.origin + 1e5 * scale.unit }
    } catch (error) {
      if (!(error instanceof TooLarge)) throw error
    }
  }
}

export async function start(random: Random, spec: Spec, input: Input, farFuture: number): Promise<TestCluster> {
  const plan = planOf(build(spec))
  const cluster = new TestCluster(plan, await valueRulesFor(plan), {
    mode: spec.bounded ? 'bounded' : 'live',
    partitions: plan.sources.map(({ name }) => input.get(name)!.length),
    tasks: random.pick([1, 1, 2, 2, 3, 3, 4, 9]),
    cacheBytes: random.pick([1, 2000, 1 << 20]),
    bufferBytes: random.pick([1, 300, 1 << 20]),
  })
  cluster.ended = spec.bounded
  for (const { name, index, time } of plan.sources) {
    for (const [number, messages] of cluster.topics.sources[index].partitions) {
      for (const message of input.get(name)![number] ?? []) {
        messages.push(
          'row' in message ? { kind: 'row', ...message } : { kind: 'removal', key: message.remove, ...message },
        )
      }
      if (time && !spec.bounded) messages.push({ kind: 'time', time: farFuture })
    }
  }
  return cluster
}

/** Reads, shuffles, slices of work, checkpoints and crashes in any order, until well after the input has been read. */
export async function stumble(random: Random, { testTasks, ended }: TestCluster) {
  const batch = random.pick([1, 2, 4, 30])
  const crashes = random.pick([0, 0.02, 0.06])
  const checkpoints = random.pick([0.1, 0.3])
  const catchUps = random.pick([0, 0, 0.2])
  const unread = () =>
    testTasks.some(({ readers }) => readers.some(({ position, messages }) => position < messages.length))
  for (let moves = 0, after = random.pick([0, 40, 250]); moves < 4000 && (unread() || after-- > 0); moves++) {
    const testTask = random.pick(testTasks)
    if (random.chance(0.6)) testTask.read(random.pick(testTask.readers), random.int(1, batch), ended)
    if (random.chance(0.5)) testTask.receive(random.int(1, 3 * batch))
    let units = random.pick([1, 3, 20, 1000])
    testTask.task.prolongsRound = units === 3
    if (random.chance(0.5)) testTask.task.advance(new WorkSlice(() => --units <= 0, 1))
    if (random.chance(0.2)) await testTask.task.settle()
    if (random.chance(checkpoints)) await testTask.checkpoint()
    if (random.chance(crashes)) testTask.crash()
    // Watermarks then run as close behind the records as they can, which is where one that is too early shows.
    for (const each of random.chance(catchUps) ? [...testTasks, ...testTasks] : []) {
      each.receive(Infinity)
      each.task.advance(new WorkSlice(() => false))
      await each.checkpoint()
    }
  }
  for (const { task } of testTasks) task.prolongsRound = false
}

/** Steps that hold nothing once time has passed all their records. */
function forgets(node: any): boolean {
  if (node.op === 'join') return ['interval', 'window'].includes(node.reach.kind)
  return (node.window && node.window.kind !== 'count') || node.within !== undefined || node.ttl !== undefined
}

export async function runSeed(seed: number, given?: Given) {
  const random = new Random(seed)
  const { spec, input, expected, farFuture } = randomCase(random, false, given)
  const cluster = await start(random, spec, input, farFuture)
  await stumble(random, cluster)
  await cluster.settle()

  const { sources, sinks } = cluster.topics
  const places = (kind: 'late' | 'bad') =>
    cluster.plan.sources.flatMap(({ name, index }) =>
      sources[index][kind].map(({ partition, offset }) => `${name} ${partition} ${offset}`),
    )
  const mustBeFree = spec.nodes.filter(forgets).map(({ name }) => name)
  const leaks = cluster.testTasks.flatMap(({ disk }) => {
    const store = new CachedStore(createCache(1), disk)
    return [...disk.entries.keys()]
      .map((key) => key.split('\0'))
      .filter(([stage, part]) => {
        if (part === 'waiting' || !mustBeFree.includes(stage)) return part === 'waiting'
        if (part.endsWith('-tree')) return !store.sorted(stage, part.slice(0, -'-tree'.length)).scan({}).next().done
        return !/-runs$|-pages$|^key-(kinds|booleans|bytes|spellings?)$/.test(part)
      })
  })
  return {
    spec,
    actual: {
      outputs: spec.sinks.map((sink, at) => linesOf(spec, sink, sinks.get(`out${at}`)!)),
      late: places('late').sort(),
      bad: places('bad').sort(),
      nulls: sources.reduce((sum, { nulls }) => sum + nulls, 0),
      leaks,
      finished: cluster.testTasks.every(({ task }) => task.finished),
    },
    expected: {
      outputs: spec.sinks.map((sink, at) => {
        const messages = expected.outputs[at].map((event) => ({
          key: textOf(event.key),
          value: event.row,
          time: timeOf(event),
        }))
        return linesOf(spec, sink, messages)
      }),
      late: expected.late.sort(),
      bad: expected.bad.sort(),
      nulls: expected.nulls,
      leaks: [],
      finished: spec.bounded,
    },
  }
}
