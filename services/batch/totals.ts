import { TidemarkError } from '../engine/diagnostics/errors.js'
import type { FieldPresence } from '../engine/plan/field-tracker.js'
import { describeMissing, mergeFieldPresence } from '../engine/plan/missing-fields.js'
import type { Plan } from '../engine/plan/plan.js'
import type { ReplayReport } from '../engine/reports/job.js'
import { noteMergedTime } from '../engine/types/merged-times.js'
import type { LineKind } from '../formats/files/read/contract.js'
import type { SourcePort } from './connectors/ports.js'
import { checkRejected } from './max-rejected.js'
import type { SourceTally, Tally } from './threads/work-items.js'

/** The tallies of all of a replay's tasks, added up. */
export class ReplayTotals {
  readonly sources: { -readonly [Name in keyof SourceTally]: SourceTally[Name] }[]
  /** By source. */
  readonly firstErrors = new Map<string, string>()
  private readonly guarded: number[]
  private fields: FieldPresence[] = []
  private readonly steps: { id: string; recordsIn: number; recordsOut: number; deadLetters: number; watermark: null }[]
  private readonly counters = new Map<string, number>()

  constructor(private readonly plan: Plan) {
    this.sources = plan.sources.map(() => ({
      read: 0,
      rejected: 0,
      earliest: Infinity,
      greatest: -Infinity,
      outside: 0,
      passedOver: {},
      filled: [],
    }))
    this.guarded = plan.sinks.map(() => 0)
    this.steps = plan.steps.map(({ id }) => ({ id, recordsIn: 0, recordsOut: 0, deadLetters: 0, watermark: null }))
  }

  add({ sources, steps, counters, fields, mergedTimes, guarded }: Tally): void {
    for (const time of mergedTimes) noteMergedTime(this.plan, time)
    this.fields = mergeFieldPresence([...this.fields, ...fields])
    for (const [index, count] of guarded.entries()) this.guarded[index] += count
    for (const [index, total] of this.sources.entries()) {
      total.read += sources[index].read
      total.rejected += sources[index].rejected
      total.filled = [...new Set([...total.filled, ...sources[index].filled])]
      total.outside += sources[index].outside
      for (const [kind, lines] of Object.entries(sources[index].passedOver) as [LineKind, number][])
        total.passedOver[kind] = (total.passedOver[kind] ?? 0) + lines
      total.earliest = Math.min(total.earliest, sources[index].earliest)
      total.greatest = Math.max(total.greatest, sources[index].greatest)
    }
    for (const [index, total] of this.steps.entries()) {
      total.recordsIn += steps[index].recordsIn
      total.recordsOut += steps[index].recordsOut
      total.deadLetters += steps[index].deadLetters
    }
    for (const [name, count] of Object.entries(counters))
      this.counters.set(name, (this.counters.get(name) ?? 0) + count)
  }

  /** Once all input has been read. */
  checkRejected(share: number): void {
    for (const [index, { name }] of this.plan.sources.entries()) {
      const { read, outside, rejected } = this.sources[index]
      checkRejected(name, { read: read + outside, rejected, firstError: this.firstErrors.get(name) }, share)
    }
  }

  /** Once every step has run. */
  checkFields(): void {
    const missing = this.fields.find(({ seen, hasDefault }) => !seen && !hasDefault)
    if (missing) throw new TidemarkError(`${describeMissing(missing)}.`)
  }

  report(seconds: number, written: readonly number[], inputs: readonly SourcePort[]): ReplayReport {
    const { plan } = this
    return {
      topology: plan.name,
      seconds,
      sources: plan.sources.map(({ name, time }, index) => {
        const { read, rejected, earliest, greatest, outside, passedOver } = this.sources[index]
        const timed = time !== undefined && read > rejected
        return {
          name,
          read,
          rejected,
          outside,
          ...(inputs[index].unopened && { unopened: inputs[index].unopened }),
          passedOver,
          earliest: timed ? earliest : null,
          latest: timed ? greatest : null,
        }
      }),
      sinks: plan.sinks.map(({ name }, index) => ({ name, written: written[index], guarded: this.guarded[index] })),
      defaulted: this.fields
        .filter(({ seen, lackedByFile }) => !seen || lackedByFile)
        .map(({ step, field }) => ({ step, field })),
      steps: this.steps,
      counters: Object.fromEntries(this.counters),
    }
  }
}
