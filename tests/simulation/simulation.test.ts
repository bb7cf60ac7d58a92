import { expect, it } from 'vitest'
import { loadSimulation } from './load.js'
import { PLANTS } from './plants.js'

it('loses and doubles nothing through several hundred faults of every kind', async () => {
  const { runSeed, FAULT_NAMES } = await loadSimulation()
  const struck = []
  for (let seed = 1; seed <= 25; seed++) {
    const { failure, faults } = await runSeed(seed)
    expect(failure, `make simulate SEED=${seed}`).toBeUndefined()
    struck.push(...faults.map(([name]) => name))
  }
  expect(struck.length).toBeGreaterThan(300)
  expect(new Set(struck)).toEqual(new Set(FAULT_NAMES))
})

it('plays a seed the same way each time, whatever ran before it', async () => {
  const [one, other] = [await loadSimulation(), await loadSimulation()]
  const earlier = await other.runSeed(2)
  const { trace } = await one.runSeed(3)
  expect((await other.runSeed(3)).trace).toEqual(trace)
  expect(earlier.trace).not.toEqual(trace)
})

it.each(Object.entries(PLANTS))(
  'finds %s when that is planted',
  { timeout: 900_000 },
  async (_, { edits, firstSeed }) => {
    const planted = await loadSimulation(edits)
    let outcome = await planted.runSeed(firstSeed)
    while ((outcome.failure ?? 'is stuck').includes('is stuck') && outcome.seed < firstSeed + 400)
      outcome = await planted.runSeed(outcome.seed + 1)
    // A mistake in the edit would fail in some other way, and a bug of the product's own would fail without it.
    expect(outcome.failure).toMatch(
      /^Error: (\d+ differences|A worker failed: (Partition|Kafka has lost|Message|Cannot read))/,
    )
    expect((await (await loadSimulation()).runSeed(outcome.seed)).failure).toBeUndefined()
  },
)
