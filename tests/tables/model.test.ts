import { expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { timeOf } from '../engine/model/events.js'
import { randomInput, randomScale, randomSpec } from '../engine/model/generate.js'
import { describeSpec, linesOf, textOf } from '../engine/model/lines.js'
import { model, rootsOf, TooLarge } from '../engine/model/model.js'
import { start, stumble } from '../engine/model/run.js'
import { canonical, type Input, type Spec } from '../engine/model/spec.js'
import { isRunning, isTableStep } from '../engine/model/tables.js'

const [first, last] = (process.env.SEEDS ?? '1-60').split('-').map(Number)

/** Random tables, each of which is a sink, and none of which waits for time. */
function tablesOf(random: Random, size: number) {
  const scale = randomScale(random)
  const { nodes } = randomSpec(random, scale, false, true)
  const sinks = nodes.filter((node) => rootsOf(node).every((root) => isTableStep(root) || isRunning(root)))
  const spec: Spec = { bounded: false, nodes, sinks }
  return { spec, input: randomInput(random, spec, scale, size, false) }
}

const expectedOf = (spec: Spec, input: Input) =>
  model(spec, input).outputs.map((events) =>
    events.map((event) => ({ key: textOf(event.key), value: event.row, time: timeOf(event) })),
  )

const cut = (input: Input, lengths: number[]): Input => {
  const left = [...lengths]
  return new Map([...input].map(([name, partitions]) => [name, partitions.map((all) => all.slice(0, left.shift()))]))
}

async function forEachSeed(check: (random: Random, name: string) => Promise<number>) {
  let total = 0
  for (let seed = first; seed <= last; seed++) {
    total += await check(new Random(seed), `seed ${seed}`).catch((error) => {
      if (error instanceof TooLarge) return 0
      throw error
    })
  }
  // A generator that made only empty cases would pass.
  expect(total).toBeGreaterThan(5 * (last - first))
}

it('after each record, every table equals a recomputation from scratch', { timeout: 3_600_000 }, () =>
  forEachSeed(async (random, name) => {
    const { spec, input } = tablesOf(random, 8)
    const partitions = [...input].flatMap(([source, all]) =>
      all.map((messages, number) => ({ source, number, messages })),
    )
    const lengths = partitions.map(() => 0)
    const cluster = await start(random, spec, cut(input, lengths), -Infinity)
    let rows = 0
    for (;;) {
      const open = [...partitions.keys()].filter((at) => lengths[at] < partitions[at].messages.length)
      if (open.length === 0) return rows
      const at = random.pick(open)
      const { source, number, messages } = partitions[at]
      const message = messages[lengths[at]++]
      const { index } = cluster.plan.sources.find((each) => each.name === source)!
      cluster.topics.sources[index].partitions
        .get(number)!
        .push('row' in message ? { kind: 'row', ...message } : { kind: 'removal', key: message.remove, ...message })
      await cluster.settle()
      const expected = expectedOf(spec, cut(input, lengths)).map((all, sink) => linesOf(spec, spec.sinks[sink], all))
      const actual = spec.sinks.map((sink, place) => linesOf(spec, sink, cluster.topics.sinks.get(`out${place}`)!))
      expect(actual, `${name}\n${describeSpec(spec)}\n`).toEqual(expected)
      rows += actual.flat().length
    }
  }),
)

it(
  'every row and tombstone is true for some prefix of each partition, differs from the last, and never goes back',
  { timeout: 3_600_000 },
  () =>
    forEachSeed(async (random, name) => {
      const { spec, input: whole } = tablesOf(random, 12)
      // So few records that every combination of prefixes can be tried.
      const lengths = [...whole.values()].flat().map(({ length }) => length)
      while (lengths.reduce((product, length) => product * (length + 1), 1) > 250) {
        const at = random.int(0, lengths.length - 1)
        lengths[at] = Math.max(0, lengths[at] - 1)
      }
      const input = cut(whole, lengths)
      const cuts = lengths.reduce<number[][]>(
        (all, length) => all.flatMap((some) => Array.from({ length: length + 1 }, (_, count) => [...some, count])),
        [[]],
      )
      const truths = cuts.map((counts) => ({ counts, tables: expectedOf(spec, cut(input, counts)) }))

      const cluster = await start(random, spec, input, -Infinity)
      await stumble(random, cluster)
      await cluster.settle()
      let published = 0
      for (const sink of spec.sinks.keys()) {
        const histories = new Map<string | null, { value: string; since: number[][] }>()
        for (const { key, value } of cluster.topics.sinks.get(`out${sink}`)!) {
          const before = histories.get(key) ?? { value: 'null', since: [cuts[0]] }
          const text = canonical(value)
          const fitting = truths.filter(
            ({ counts, tables }) =>
              canonical(tables[sink].find((row) => row.key === key)?.value) === text &&
              before.since.some((earlier) => earlier.every((count, at) => count <= counts[at])),
          )
          const context = `${name}: ${key} of out${sink} is ${text}\n${describeSpec(spec)}\n`
          expect(fitting.length, context).toBeGreaterThan(0)
          expect(text, context).not.toBe(before.value)
          histories.set(key, { value: text, since: fitting.map(({ counts }) => counts) })
          published++
        }
      }
      return published
    }),
)
