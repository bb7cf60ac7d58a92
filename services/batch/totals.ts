import type { Plan } from '../engine/plan/plan.js'
import type { ReplayReport } from '../engine/report.js'
import type { Tally } from './jobs.js'

/** The tallies of all of a replay's tasks, added up. */
export class Totals {
  readonly sources: { read: number; rejected: number; earliest: number; greatest: number }[]
  private readonly steps: { id: string; recordsIn: number; recordsOut: number; watermark: null }[]
  private readonly counters = new Map<string, number>()

  constructor(private readonly plan: Plan) {
    this.sources = plan.sources.map(() => ({ read: 0, rejected: 0, earliest: Infinity, greatest: -Infinity }))
    this.steps = plan.steps.map(({ id }) => ({ id, recordsIn: 0, recordsOut: 0, watermark: null }))
  }

  add({ sources, steps, counters }: Tally): void {
    for (const [index, total] of this.sources.entries()) {
      total.read += sources[index].read
      total.rejected += sources[index].rejected
      total.earliest = Math.min(total.earliest, sources[index].earliest)
      total.greatest = Math.max(total.greatest, sources[index].greatest)
    }
    for (const [index, total] of this.steps.entries()) {
      total.recordsIn += steps[index].recordsIn
      total.recordsOut += steps[index].recordsOut
    }
    for (const [name, count] of Object.entries(counters))
      this.counters.set(name, (this.counters.get(name) ?? 0) + count)
  }

  report(seconds: number, written: readonly number[]): ReplayReport {
    const { plan } = this
    return {
      topology: plan.name,
      seconds,
      sources: plan.sources.map(({ name, time }, index) => {
        const { read, rejected, earliest, greatest } = this.sources[index]
        const timed = time !== undefined && read > rejected
        return { name, read, rejected, earliest: timed ? earliest : null, latest: timed ? greatest : null }
      }),
      sinks: plan.sinks.map(({ name }, index) => ({ name, written: written[index] })),
      steps: this.steps,
      counters: Object.fromEntries(this.counters),
    }
  }
}
