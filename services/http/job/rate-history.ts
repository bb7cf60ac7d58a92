import type { WorkerReport } from '../../engine/reports/job.js'
import { partitionReportsOf, secondsBehind, sum, tasksOf } from './reports.js'

export const SAMPLE_MILLIS = 2000
const KEPT_MILLIS = 15 * 60_000
/** Reports come in steps of half a second, and checkpoints of one, so a shorter span would give jumpy rates. */
const RATE_MILLIS = 10_000

/** This process at one moment. Rates are records a second. */
export interface Point {
  readonly at: number
  readonly read: number
  readonly written: number
  readonly late: number
  readonly bad: number
  readonly lag: number
  readonly lagSeconds: number | null
}

type Counts = ReadonlyMap<string, number>

/** Rates of counters that are kept by several owners, which come, go and start again from zero. */
export class Rates {
  private latest: ReadonlyMap<string, Counts> | undefined
  private at = 0
  private spans: { readonly from: number; readonly growth: Counts }[] = []

  add(at: number, byOwner: ReadonlyMap<string, Counts>): void {
    const growth = new Map<string, number>()
    for (const [owner, counts] of byOwner) {
      for (const [name, count] of counts) {
        const before = this.latest?.get(owner)?.get(name) ?? 0
        growth.set(name, (growth.get(name) ?? 0) + (count >= before ? count - before : count))
      }
    }
    this.spans = this.spans.filter(({ from }) => from >= at - RATE_MILLIS - SAMPLE_MILLIS / 2)
    if (this.latest && at > this.at) this.spans.push({ from: this.at, growth })
    this.latest = byOwner
    this.at = at
  }

  perSecond(name: string): number {
    if (this.spans.length === 0) return 0
    return (sum(this.spans, ({ growth }) => growth.get(name) ?? 0) * 1000) / (this.at - this.spans[0].from)
  }
}

/** The last quarter of an hour, so that the console has charts and rates from the moment that it is opened. */
export class RateHistory {
  points: readonly Point[] = []
  private readonly rates = new Rates()

  add(at: number, workers: readonly WorkerReport[]): void {
    const byTask = tasksOf(workers).map(({ task, partitions, steps }): [string, Counts] => [
      String(task),
      new Map([
        ...(['read', 'late', 'bad'] as const).map((name) => [name, sum(partitions, (each) => each[name])] as const),
        ['written', sum(steps, (step) => (step.id.startsWith('sink:') ? step.recordsIn : 0))],
        ...steps.map((step) => [`in ${step.id}`, step.recordsIn] as const),
        ...steps.map((step) => [`out ${step.id}`, step.recordsOut] as const),
      ]),
    ])
    this.rates.add(at, new Map(byTask))
    const partitions = partitionReportsOf(workers)
    const point: Point = {
      at,
      read: this.rates.perSecond('read'),
      written: this.rates.perSecond('written'),
      late: this.rates.perSecond('late'),
      bad: this.rates.perSecond('bad'),
      lag: sum(partitions, (partition) => partition.lag),
      lagSeconds: secondsBehind(Math.min(...partitions.map(({ watermark }) => watermark ?? Infinity)), at),
    }
    this.points = [...this.points.filter((earlier) => earlier.at > at - KEPT_MILLIS), point]
  }

  stepRates(id: string): { readonly id: string; readonly in: number; readonly out: number } {
    return { id, in: this.rates.perSecond(`in ${id}`), out: this.rates.perSecond(`out ${id}`) }
  }
}
