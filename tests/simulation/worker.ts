/** A worker process in the simulation: the real `LiveJob`, with a state directory that outlives it. */
import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { planOf, type Topology } from '../../services/engine/builder/topology.js'
import { LiveJob } from '../../services/stream/live-job.js'
import { type LiveOptions, liveSettingsOf } from '../../services/stream/options.js'
import { Process } from './clock.js'
import * as release from './release.js'
import type { World } from './world.js'

export type WorkerOptions = Partial<LiveOptions> & {
  readonly brokers?: readonly string[]
  readonly isRelease?: boolean
}

export class Worker {
  process = new Process('')
  job?: LiveJob
  /** How the latest process ended: with the message of its failure, or with `stopped`, `finished` or `killed`. */
  exit?: string
  readonly logs: string[] = []
  /** Of each line of the log. */
  readonly fields: object[] = []
  readonly stateDir: string

  constructor(
    private readonly world: World,
    readonly name: string,
    private readonly topology: Topology,
    private readonly options: WorkerOptions,
  ) {
    this.stateDir = join(world.folder, name)
  }

  start(more: WorkerOptions = {}, topology = this.topology) {
    const { world, name, stateDir } = this
    const { brokers = world.kafka.addresses, memory = 2 ** 28, isRelease, ...options } = { ...this.options, ...more }
    const process = new Process(name)
    const write = (fields: object, message: string) => {
      this.fields.push(fields)
      this.logs.push(message)
      world.note(`${name}: ${message}`)
    }
    const end = (exit: string) => this.process === process && this.end(exit)
    Object.assign(this, { process, exit: undefined, job: undefined })
    const run = async () => {
      const code = isRelease ? release : { planOf, liveSettingsOf, LiveJob }
      const plan = code.planOf(topology)
      // Less memory than a user may give, so that small state goes through the disk.
      const settings = { ...code.liveSettingsOf(plan, { kafka: { brokers }, stateDir, ...options }), memory }
      this.job = new code.LiveJob({ topology, params: {} }, plan, settings, {
        debug: write,
        info: write,
        warn: write,
        error: write,
      })
      return this.job.done
    }
    const main = () =>
      run().then(
        ({ finished }) => end(finished ? 'finished' : 'stopped'),
        (error) => end(error.name.match(/^(Type|Range|Reference)?Error$/) ? error.stack : error.message),
      )
    world.clock.schedule(0, main, process)
    return this
  }

  /** SIGTERM. */
  stop() {
    this.world.clock.schedule(0, () => this.job?.stop(), this.process)
  }

  kill() {
    this.end('killed')
  }

  freeze(ms: number) {
    this.process.frozenUntil = this.world.clock.elapsed + ms
  }

  /** Runs something in its process. */
  ask<T>(question: (job: LiveJob) => T | Promise<T>): Promise<T> {
    return this.world.within(this.process, async () => question(this.job!))
  }

  get said() {
    return this.logs.join('\n')
  }

  get tasks() {
    return this.job?.workers().flatMap(({ tasks }) => tasks) ?? []
  }

  get taskFolders(): string[] {
    const inside = (folder: string) =>
      existsSync(folder)
        ? readdirSync(folder)
            .sort()
            .map((name) => join(folder, name))
        : []
    return inside(this.stateDir)
      .flatMap(inside)
      .flatMap(inside)
      .filter((path) => existsSync(join(path, 'data.mdb')))
  }

  private end(exit: string) {
    if (this.exit !== undefined) return
    this.exit = exit
    this.world.note(`${this.name} ends: ${exit}`)
    this.process.isDead = true
    for (const socket of this.process.sockets) socket.cut()
  }
}
