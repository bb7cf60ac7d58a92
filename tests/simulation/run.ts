/** One seed: a random job, fed and struck at random, and then left in peace until it has the model's answer. */
import { createHash } from 'node:crypto'
import { WorkSlice } from '../../services/engine/task/work-slice.js'
import { describeSpec } from '../engine/model/lines.js'
import { isTableStep } from '../engine/model/tables.js'
import { FAULTS, type FaultName, LOSSES, type Scene } from './faults.js'
import type { Fate } from './kafka/connection.js'
import type { Arrival } from './network.js'
import { type Entries, entriesIn } from './stand-ins/lmdb.js'
import type { Worker } from './worker.js'
import { APP, Workload } from './workload.js'
import { simulate, type World } from './world.js'

const TASKS_WITHOUT_A_HUB = 8

export interface Outcome {
  seed: number
  /** Each fault, and whether it struck during a transaction or a restore. */
  faults: [name: FaultName, isDuring: boolean][]
  /** The job stopped at a loss of Kafka's, and named it. */
  stopped: boolean
  migrated: boolean
  /** Of all that happened. */
  fingerprint: string
  failure?: string
  trace: string[]
}

const FAULTS_IN_A_RUN = 30
const NAMES_A_LOSS = /Kafka has lost|has lost (its )?checkpoint|has a hole|came a second time|log was cut short/
/** A join of its last life that arrives late takes a worker's place in the group. It exits, and is started again. */
const ORDINARY_EXIT =
  /^(killed|stopped|finished)$|with this one's id|^Cannot reach Kafka|closed the connection|gave no answer/

/** Jobs here are too small to fill a slice, so slices are cut at random, by a pause that also makes a checkpoint due. */
let isPaused = () => false
const { allows } = WorkSlice.prototype
WorkSlice.prototype.allows = function () {
  const allowed = allows.call(this)
  if (allowed && isPaused()) this.end()
  return allowed
}

class Run {
  readonly faults: Outcome['faults'] = []
  readonly workload: Workload
  /** Release 0.1.0 runs the first part of its input. */
  readonly migrates: boolean
  private readonly workers: Worker[]
  private readonly backups = new Map<string, Entries>()
  private readonly menders = new Set<() => void>()
  private readonly restarting = new Set<Worker>()
  /** The faults that wait for their moment. */
  private due: { names: FaultName[]; isDuring: boolean } | undefined
  private hasLost = false
  /** The message of the first worker that failed. */
  private failure: string | undefined

  constructor(private readonly world: World) {
    const { random, kafka, clock, network } = world
    this.workload = new Workload(world)
    kafka.fetchBytes = random.pick([1, 500, Infinity])
    const pauses = random.pick([0, 0, 0.01, 0.1])
    clock.workMs = () => (Math.random() < pauses ? 70 * Math.random() : 0.01)
    const cuts = random.pick([0, 0.05, 0.3])
    isPaused = () => {
      if (Math.random() >= cuts) return false
      clock.elapsed += 100
      return true
    }
    network.onRequest = (arrival) => this.strike(arrival)
    const options = {
      tasks: random.int(1, 4) + (world.seed % 12 === 11 ? TASKS_WITHOUT_A_HUB : 0),
      bounded: this.workload.spec.bounded,
      memory: random.pick([10, 20_000, 2 ** 28]),
      standbys: random.int(0, 1),
    }
    // The release has other rules for the order of a table's rows, no steps that follow their changes, and no `withTies`.
    this.migrates =
      random.chance(0.3) &&
      !this.workload.spec.nodes.some(
        (node) =>
          (node.op === 'source' && node.tableKey) ||
          isTableStep(node) ||
          node.op === 'changes' ||
          ('columns' in node && node.columns.some(({ withTies }) => withTies)),
      )
    this.workers = random.list(random.int(1, 3), () =>
      world.start(this.workload.topology, options, { isRelease: this.migrates }),
    )
  }

  /** Gives whether the job stopped at a loss. Throws if it did wrong. */
  async play(): Promise<boolean> {
    const { world, workload } = this
    const { random } = world
    if (this.migrates) await this.runRelease()
    const kinds = Object.keys(FAULTS) as FaultName[]
    // What the release wrote has no epochs or numbers, by which its loss could be told.
    const lossAt = random.chance(0.6) && !this.migrates ? random.int(8, 22) : Infinity
    const loss = random.pick(Object.keys(LOSSES) as FaultName[])
    const isOver = () =>
      this.failure !== undefined || this.hasLost || this.workers.every(({ exit }) => exit === 'finished')
    for (let waits = 0; this.faults.length < FAULTS_IN_A_RUN && waits < 400 && !isOver(); waits++) {
      const isLoss = this.faults.length >= lossAt && world.kafka.brokers.every(({ stale }) => !stale)
      this.due ??= {
        names: isLoss ? [loss] : random.list(random.int(1, 2), () => random.pick(kinds)),
        isDuring: isLoss || random.chance(0.8),
      }
      // Input is held back while no worker runs, or most faults would find nothing to disturb.
      const isRunning = this.workers.some(
        ({ exit, tasks }) => exit === undefined && tasks.some(({ phase }) => phase === 'running'),
      )
      if (isRunning && !workload.writeSome() && random.chance(0.2)) random.pick(this.workers).kill()
      this.supervise()
      await world.sleep(random.pick([20, 100, 300, 1000]))
    }
    this.due = undefined
    // A deposed leader may stay so for good, and the job must get by.
    const staysDeposed = random.chance(0.5) ? world.kafka.brokers.find(({ stale }) => stale) : undefined
    const stale = staysDeposed?.stale
    for (const mend of this.menders) mend()
    if (staysDeposed) Object.assign(staysDeposed, { stale }) && world.kafka.fence(staysDeposed.id)
    while (workload.writeSome());
    return this.settle()
  }

  /** With no faults, as the release does not outlast them all. Its workers are killed with records on their way. */
  private async runRelease() {
    const { world, workload, workers } = this
    await world.sleep(workload.spec.bounded ? world.random.int(100, 500) : 2000)
    for (let writes = world.random.int(3, 12); writes > 0 && workload.writeSome(); writes--)
      await world.sleep(world.random.pick([30, 120, 1500]))
    for (const worker of workers) worker.kill()
    world.note('The release has ended.')
  }

  private async settle(): Promise<boolean> {
    const { world, workload, workers } = this
    const hasFinished = () => !workload.spec.bounded || workers.some(({ exit }) => exit === 'finished')
    const isSettled = () =>
      [this.supervise(), this.failure !== undefined || (hasFinished() && workload.differences().length === 0)][1]
    const written = () =>
      world.kafka.topic(`${APP}-changelog`)?.partitions.reduce((sum, { log }) => sum + log.end, 0) ?? 0
    let isRight = false
    // Many pauses make a large job slow, which is not stuck for as long as it commits.
    for (let before = -1, rounds = 0; !isRight && written() > before && rounds < 40; rounds++) {
      before = written()
      isRight = await world.until(isSettled, 150, 1000)
    }
    if (isRight && this.failure === undefined) {
      // What a wrong restore would double shows only after one.
      world.note('The answer is right. Every worker is killed once more.')
      for (const worker of workers) worker.kill()
      const isBack = () =>
        workers.every(({ exit, job }) => exit === 'finished' || (exit === undefined && job?.workers()[0].ready))
      isRight = await world.until(() => [this.supervise(), this.failure !== undefined || isBack()][1], 150, 500)
      await world.sleep(1500)
      this.supervise()
    }
    if (this.failure !== undefined) {
      if (this.hasLost && NAMES_A_LOSS.test(this.failure)) return true
      throw new Error(`A worker failed: ${this.failure}`)
    }
    const differences = workload.differences()
    if (differences.length > 0)
      throw new Error(`${differences.length} differences:\n${differences.slice(0, 5).join('\n')}`)
    if (!isRight) throw new Error('The job is stuck.')
    return false
  }

  /** Starts workers again, as Kubernetes would. */
  private supervise() {
    const { world, restarting } = this
    for (const worker of this.workers) {
      if (world.random.chance(0.05))
        for (const folder of worker.taskFolders) this.backups.set(folder, new Map(entriesIn(folder)))
      if (worker.exit === undefined || worker.exit === 'finished' || restarting.has(worker)) continue
      const frozeWhileStopping = worker.process.frozenUntil > 0 && worker.exit.includes('did not stop within')
      if (!ORDINARY_EXIT.test(worker.exit) && !frozeWhileStopping) this.failure ??= worker.exit
      restarting.add(worker)
      world.after(world.random.pick([1, 1, 100, 1000, 12_000]), () => {
        const { brokers, addresses } = world.kafka
        const deposed = addresses.filter((_, id) => brokers[id].stale)
        restarting.delete(worker)
        worker.start({ brokers: deposed.length > 0 ? deposed : addresses })
      })
    }
  }

  private strike(arrival: Arrival): Fate | undefined {
    const { world, workload, backups, due } = this
    const worker = this.workers.find(({ process, exit }) => process === arrival.from && exit === undefined)
    if (!due || !worker) return undefined
    const isDuring = this.isInTransactionOrRestore(arrival)
    if (isDuring !== due.isDuring || world.random.chance(0.7)) return undefined
    const mendWithin: Scene['mendWithin'] = (ms, undo) => {
      const mend = () => this.menders.delete(mend) && undo()
      this.menders.add(mend)
      world.after(ms, mend)
    }
    const [name] = due.names.splice(0, 1)
    if (due.names.length === 0) this.due = undefined
    const result = { ...FAULTS, ...LOSSES }[name]({ ...arrival, world, workload, worker, backups, mendWithin })
    if (result === false) return undefined
    this.faults.push([name, isDuring])
    this.hasLost ||= name in LOSSES
    world.note(`FAULT ${name} at ${arrival.api} of ${worker.name} on broker ${arrival.broker.id}`)
    return result === true ? undefined : result
  }

  private isInTransactionOrRestore({ api, frame }: Arrival): boolean {
    if (['addPartitions', 'produce', 'endTxn', 'initProducerId'].includes(api)) return frame.includes(`${APP}-task-`)
    const changelog = this.world.kafka.topic(`${APP}-changelog`)
    return api === 'fetch' && changelog !== undefined && frame.includes(Buffer.from(changelog.id, 'base64url'))
  }
}

export async function runSeed(seed: number): Promise<Outcome> {
  let run: Run | undefined
  let trace: string[] = []
  const play = (world: World) => {
    trace = world.trace
    run = new Run(world)
    return run.play()
  }
  const result = await simulate(play, { seed, brokers: seed % 8 === 0 ? 1 : 3 }).then(
    (stopped) => ({ stopped }),
    (error) => ({ stopped: false, failure: `${error.stack}\n${run ? describeSpec(run.workload.spec) : ''}` }),
  )
  isPaused = () => false
  const fingerprint = createHash('sha256').update(trace.join()).digest('hex')
  return { seed, faults: run?.faults ?? [], migrated: run?.migrates ?? false, fingerprint, trace, ...result }
}
