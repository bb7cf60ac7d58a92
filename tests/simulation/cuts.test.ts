import { expect, it } from 'vitest'
import { sim } from './scenes.js'

const [first, last] = (process.env.SEEDS ?? '1-30').split('-').map(Number)

it('random topologies give the rows of one uncut replay through replays, a live job, a rescale and a backup', {
  timeout: 3_600_000,
}, async () => {
  let rows = 0
  for (let seed = first; seed <= last; seed++) {
    const { spec, actual, expected } = await sim.runCuts(seed).catch((error) => {
      throw new Error(`seed ${seed}: ${error.stack}\n${error.trace.slice(-12).join('\n')}`)
    })
    expect.soft(actual, `seed ${seed}\n${spec}\n`).toEqual(expected)
    rows += actual.flat().length
  }
  // A generator that made only empty cases would pass.
  expect(rows).toBeGreaterThan(10 * (last - first))
})
