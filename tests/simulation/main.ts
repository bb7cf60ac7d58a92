/** `make simulate`: seed after seed on every core, until enough faults have struck. `SEED=n` replays one, with its trace. */
import { fork } from 'node:child_process'
import { availableParallelism } from 'node:os'
import { fileURLToPath } from 'node:url'
import { loadSimulation } from './load.js'
import type { Outcome } from './run.js'

const LEAST_DURING = 100
const { SEED, FIRST_SEED = '1', FAULTS = '10000' } = process.env
const { runSeed, FAULT_NAMES } = await loadSimulation()

async function replay(seed: number) {
  const { trace, failure } = await runSeed(seed)
  console.log([...trace, failure ?? 'The job did right.'].join('\n'))
  process.exitCode = failure ? 1 : 0
}

async function runSeeds() {
  const startedAt = Date.now()
  const outcomes: Outcome[] = []
  const tally = new Map(FAULT_NAMES.map((name) => [name, { all: 0, during: 0 }]))
  const total = () => [...tally.values()].reduce((sum, { all }) => sum + all, 0)
  const failed = () => outcomes.filter(({ failure }) => failure)
  const isEnough = () => total() >= Number(FAULTS) && [...tally.values()].every(({ during }) => during >= LEAST_DURING)
  let next = Number(FIRST_SEED)
  const work = () =>
    new Promise<void>((resolve, reject) => {
      const child = fork(process.argv[1], [fileURLToPath(import.meta.url)])
      child.on('exit', (status) => (status === 0 ? resolve() : reject(new Error(`A process ended with ${status}.`))))
      child.on('message', (outcome: Outcome | 'ready') => {
        if (outcome !== 'ready') {
          outcomes.push(outcome)
          for (const [name, isDuring] of outcome.faults) {
            tally.get(name)!.all++
            tally.get(name)!.during += Number(isDuring)
          }
          if (outcome.failure)
            console.error(
              `Seed ${outcome.seed} failed. Replay it with: make simulate SEED=${outcome.seed}\n${outcome.failure}\n`,
            )
        }
        if (isEnough() || failed().length >= 5) child.disconnect()
        else child.send(next++)
      })
    })
  await Promise.all(Array.from({ length: availableParallelism() }, work))
  console.table(
    Object.fromEntries(
      [...tally].map(([name, { all, during }]) => [name, { struck: all, 'in a transaction or restore': during }]),
    ),
  )
  const stopped = outcomes.filter((outcome) => outcome.stopped).length
  console.log(
    `${total()} faults in ${outcomes.length} jobs, in ${Math.round((Date.now() - startedAt) / 1000)} s. ` +
      `${outcomes.filter(({ migrated }) => migrated).length} began on release 0.1.0. ` +
      `${stopped} jobs stopped at records that Kafka had lost, and named them. ${failed().length} failed.`,
  )
  process.exitCode = failed().length > 0 ? 1 : 0
}

if (process.send) {
  process.on('message', async (seed: number) => process.send!({ ...(await runSeed(seed)), trace: [] }))
  process.send('ready')
} else await (SEED ? replay(Number(SEED)) : runSeeds())
