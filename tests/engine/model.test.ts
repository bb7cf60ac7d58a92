import { expect, it, onTestFinished, vi } from 'vitest'
import { Random } from '../../dev/random.js'
import { PartnerTimes } from '../../services/engine/operators/partner-times.js'
import type { Scale } from './model/generate.js'
import { describeSpec } from './model/lines.js'
import { runSeed } from './model/run.js'
import type { Node, Spec } from './model/spec.js'

/** `SEEDS=1000-20000 npx vitest run tests/engine/model` runs more. */
const [first, last] = (process.env.SEEDS ?? '1-250').split('-').map(Number)

it('random topologies give the naive model’s answer under any schedule, with crashes', {
  timeout: 3_600_000,
}, async () => {
  const seen = { rows: 0, late: 0, bad: 0 }
  for (let seed = first; seed <= last; seed++) {
    const { spec, actual, expected } = await runSeed(seed).catch((cause) => {
      throw new Error(`Seed ${seed} threw`, { cause })
    })
    expect(actual, `seed ${seed}\n${describeSpec(spec)}\n`).toEqual(expected)
    seen.rows += actual.outputs.flat().length
    seen.late += actual.late.length
    seen.bad += actual.bad.length
  }
  // A generator that made only empty cases would pass all of the above.
  expect(Math.min(seen.rows / 20, seen.late, seen.bad)).toBeGreaterThan((last - first) / 2)
})

const COLUMNS = ['count', 'sum v', 'avg v', 'min v', 'max v', 'first v', 'last s'].map((kind) => ({ kind }))

it.each([
  ['hopping windows survive a crash between the slices that spread their panes', 'hopping', 120],
  ['long sliding windows, which are not folded again for each result, give the same', 'sliding', 15],
] as const)('%s', async (_, kind, seeds) => {
  const spec = ({ unit }: Scale): Spec => {
    const source: Node = { op: 'source', name: 'in', inputs: [], timed: true, grace: kind === 'sliding' ? 9 * unit : 0 }
    const window = { kind, size: 9 * unit, hop: 2 * unit }
    const step: Node = {
      op: 'aggregate',
      name: 'a',
      inputs: [source],
      keys: kind === 'sliding' ? [] : ['k'],
      window,
      columns: COLUMNS,
    }
    return { bounded: false, nodes: [source, step], sinks: [step] }
  }
  for (let seed = 1; seed <= seeds; seed++) {
    const { actual, expected } = await runSeed(seed, { spec, dense: kind === 'sliding' })
    expect(actual, `seed ${seed}`).toEqual(expected)
  }
})

it("a stream's top goes on after a crash in the middle of a key's rows", async () => {
  for (let seed = 1; seed <= 40; seed++) {
    const random = new Random(seed)
    const spec = (): Spec => {
      const source: Node = { op: 'source', name: 'in', inputs: [], timed: true, grace: 0 }
      const [keys, by] = [random.pick([[], ['k']]), random.pick([['v'], ['-v'], ['-k', 'j']])]
      const top: Node = { op: 'top', name: 'a', inputs: [source], keys, by, count: random.int(1, 12), ofStream: true }
      return { bounded: false, nodes: [source, top], sinks: [top] }
    }
    const { actual, expected } = await runSeed(seed, { spec, dense: true })
    expect(actual, `seed ${seed}`).toEqual(expected)
    expect(actual.outputs[0].length).toBeGreaterThan(0)
  }
})

it('an interval join with a rare side passes over no record that has a match', async () => {
  const asked = vi.spyOn(PartnerTimes.prototype, 'hasNone')
  onTestFinished(() => asked.mockRestore())
  let rows = 0
  for (let seed = 1; seed <= 150; seed++) {
    const random = new Random(seed)
    const spec = ({ unit }: Scale): Spec => {
      const [common, other] = ['a', 'b'].map(
        (name): Node => ({ op: 'source', name, inputs: [], timed: true, grace: random.int(0, 9) * unit }),
      )
      const nodes = [common, other]
      for (let salt = 0; salt < 6; salt++) nodes.push({ op: 'filter', name: `f${salt}`, salt, inputs: nodes.slice(-1) })
      const [lower, upper] = random.list(2, () => random.int(-3, 3) * unit).sort((a, b) => a - b)
      const inputs = random.chance(0.5) ? [common, nodes[7]] : [nodes[7], common]
      const kind = random.pick(['join', 'join', 'leftJoin', 'rightJoin', 'antiJoin'] as const)
      const reach = { kind: 'interval', lower, upper } as const
      const join: Node = { op: 'join', name: 'j', inputs, kind, keys: ['k'], rightKeys: ['k'], reach }
      return { bounded: false, nodes: [...nodes, join], sinks: [join] }
    }
    const { actual, expected } = await runSeed(seed, { spec, dense: true })
    expect(actual, `seed ${seed}`).toEqual(expected)
    rows += actual.outputs.flat().length
  }
  const passedOver = asked.mock.results.filter(({ value }) => value).length
  expect(Math.min(rows, passedOver)).toBeGreaterThan(500)
})
