/** The threads of one replay, or the calling thread alone, and the sharing out of jobs among them. */
import type { Plan } from '../../engine/plan/plan.js'
import type { OutputWriter } from '../../formats/files/output.js'
import type { Program } from '../../program.js'
import type { Ports } from '../connectors/ports.js'
import type { Control } from './control.js'
import type { Hand, Job, OnRead, Settings, Yield } from './work-items.js'

export interface CrewOptions {
  readonly program: Program
  readonly plan: Plan
  readonly ports: Ports
  readonly settings: Settings
  readonly control: Control
  readonly writers: readonly OutputWriter[]
  readonly onRead: OnRead
}

/** Other threads must be able to load the topology and every driver for themselves. */
export function canUseThreads(program: Program, { sources, sinks }: Ports): boolean {
  return 'module' in program && [...sources, ...sinks].every(({ driver }) => driver.url !== undefined)
}

export class Crew {
  private constructor(
    private readonly hands: readonly Hand[],
    private readonly control: Control,
  ) {}

  static async start({ program, plan, ports, settings, control, writers, onRead }: CrewOptions): Promise<Crew> {
    const drivers = ports.sources.map(({ driver }) => driver)
    if (settings.sizes.threads === 1) {
      const { Runner } = await import('./executor.js')
      const options = { ...settings, plan, sources: drivers, sinks: ports.sinks, control, onRead, writers }
      return new Crew([await Runner.create(options)], control)
    }
    const { Thread } = await import('./remote-executor.js')
    const setup = {
      ...settings,
      program,
      sources: drivers.map(({ url }) => url as string),
      sinks: ports.sinks.map(({ driver, setup }) => ({ url: driver.url as string, setup })),
      control: control.shared,
    }
    const startThread = (): Hand => new Thread(setup, onRead, (error) => control.stop(error))
    return new Crew(Array.from({ length: settings.sizes.threads }, startThread), control)
  }

  /** Gives what the jobs made in the jobs' order, so the failure that is reported is the first in the input. */
  async run(jobs: readonly Job[], take: (made: Yield) => Promise<void>): Promise<void> {
    const started: (Promise<Yield> | undefined)[] = []
    let failed = false
    const work = (hand: Hand): void => {
      if (failed || started.length === jobs.length) return
      const making = hand.run(jobs[started.length])
      started.push(making)
      making.then(
        () => work(hand),
        () => {
          failed = true
        },
      )
    }
    for (const hand of this.hands) work(hand)
    for (let index = 0; index < jobs.length; index++) {
      await take(await this.control.race(started[index] as Promise<Yield>))
      started[index] = undefined
    }
  }

  onEach(job: Job): Promise<Yield[]> {
    return this.control.race(Promise.all(this.hands.map((hand) => hand.run(job))))
  }

  async close(): Promise<void> {
    await Promise.all(this.hands.map((hand) => hand.close()))
  }
}
