/**
 * Shares a replay's work items out among its executors, which run on a pool of threads or else on the calling one.
 * Results are taken in the order of the items, and not as they finish, so the output is the same on any number of
 * threads.
 */

import type { Plan } from '../../engine/plan/plan.js'
import type { EncodedRows, RowGroups } from '../../formats/files/write/row-groups.js'
import type { Program } from '../../program.js'
import type { Ports } from '../connectors/ports.js'
import { RANGES_AT_ONCE } from '../range-merger.js'
import type { ResultRange } from '../result-ranges.js'
import type { Control } from './control.js'
import type { ExecutorSettings, OnRead, WorkExecutors, WorkItem, WorkResult } from './work-items.js'

export interface ExecutorsOptions {
  readonly program: Program
  readonly plan: Plan
  readonly ports: Ports
  readonly settings: ExecutorSettings
  readonly control: Control
  readonly writers: readonly RowGroups[]
  readonly onRead: OnRead
}

/** Other threads must be able to load the topology and every driver for themselves. */
export function canUseThreads(program: Program, { sources, sinks }: Ports): boolean {
  return 'module' in program && [...sources, ...sinks].every(({ driver }) => driver.url !== undefined)
}

export class Executors {
  private constructor(
    private readonly executors: WorkExecutors,
    private readonly control: Control,
  ) {}

  static async start({
    program,
    plan,
    ports,
    settings,
    control,
    writers,
    onRead,
  }: ExecutorsOptions): Promise<Executors> {
    const drivers = ports.sources.map(({ driver }) => driver)
    if (settings.sizes.threads === 1) {
      const { Executor } = await import('./executor.js')
      const options = { ...settings, plan, sources: drivers, sinks: ports.sinks, control, onRead, writers }
      const only = await Executor.create(options)
      return new Executors({ count: 1, run: (_, item) => only.run(item), close: () => only.close() }, control)
    }
    const { remoteExecutors } = await import('./remote-executors.js')
    const setup = {
      ...settings,
      program,
      sources: drivers.map(({ url }) => url as string),
      sinks: ports.sinks.map(({ driver, setup }) => ({ url: driver.url as string, setup })),
      control: control.shared,
    }
    return new Executors(
      remoteExecutors(setup, onRead, (error) => control.stop(error)),
      control,
    )
  }

  /** Gives what the items made in their order, so the failure that is reported is the first in the input. */
  async run(items: readonly WorkItem[], take: (made: WorkResult) => Promise<void>): Promise<void> {
    const started: (Promise<WorkResult> | undefined)[] = []
    let failed = false
    const work = (executor: number): void => {
      if (failed || started.length === items.length) return
      const making = this.executors.run(executor, items[started.length])
      started.push(making)
      making.then(
        () => work(executor),
        () => {
          failed = true
        },
      )
    }
    for (let executor = 0; executor < this.executors.count; executor++) work(executor)
    for (let index = 0; index < items.length; index++) {
      await take(await this.control.race(started[index] as Promise<WorkResult>))
      started[index] = undefined
    }
  }

  /** Gives each range's rows in order. The executors take turns, and each has its next range at hand while this thread writes. */
  async merge(
    ranges: readonly ResultRange[],
    take: (rows: EncodedRows, range: ResultRange) => Promise<void>,
  ): Promise<void> {
    const { count } = this.executors
    const start = (index: number): Promise<WorkResult> => {
      const making = this.executors.run(index % count, { kind: 'merge', range: ranges[index] })
      // It is awaited in its turn, unless an earlier one fails.
      making.catch(() => {})
      return making
    }
    const running = ranges.slice(0, RANGES_AT_ONCE * count).map((_, index) => start(index))
    for (const [index, range] of ranges.entries()) {
      const { merged } = await this.control.race(running.shift() as Promise<WorkResult>)
      await take(merged as EncodedRows, range)
      if (index + RANGES_AT_ONCE * count < ranges.length) running.push(start(index + RANGES_AT_ONCE * count))
    }
  }

  onEach(item: WorkItem): Promise<WorkResult[]> {
    const results = Array.from({ length: this.executors.count }, (_, executor) => this.executors.run(executor, item))
    return this.control.race(Promise.all(results))
  }

  close(): Promise<void> {
    return this.executors.close()
  }
}
