/**
 * What becomes of a step's results when it has missed the records up to some time: because it was added to a running job,
 * because the job starts from a time, or because retention has removed them. A result that may lack records is left out.
 */
import type { Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { endsHolding, windowMath } from '../time/window-math.js'
import { isFixed } from '../time/windows.js'
import type { Plan, Stage } from './plan.js'
import { windowOf } from './step-queries.js'
import type { KeyedStep } from './steps.js'

/** Event times in whole milliseconds: `from` is in the range, and `until` is not. */
export interface TimeRange {
  readonly from?: number
  readonly until?: number
}

export interface Gap {
  /** The latest time at which the step's input may lack a row. */
  readonly input: number
  /** The same for its results, as far as time alone can tell. */
  readonly results: number
  /** Results of any later time may differ too, as a total or a long session does. */
  readonly lasts: boolean
}

/** How far apart the two rows of an interval join's match can be. */
export function spanOf(step: KeyedStep): number | undefined {
  if (step.kind !== 'join' || step.reach.kind !== 'interval') return undefined
  return Math.max(Math.abs(step.reach.lower), Math.abs(step.reach.upper))
}

export function gapOf(plan: Plan, stage: Stage, missed: number): Gap {
  if (missed === -Infinity) return { input: missed, results: missed, lasts: false }
  const origins = stage.origins.flat()
  const before = plan.stages.filter(({ id }) => origins.includes(id)).map((origin) => gapOf(plan, origin, missed))
  const input = Math.max(missed, ...before.map(({ results }) => results))
  const window = windowOf(stage.step)
  const span = window?.kind === 'sliding' ? window.size : stage.kind === 'lookup' ? 0 : spanOf(stage.step)
  const lasts = before.some((gap) => gap.lasts)
  if (isFixed(window)) return { input, results: Math.max(...endsHolding(windowMath(window), input)) - 1, lasts }
  return { input, results: input + (span ?? 0), lasts: lasts || span === undefined }
}

export type Omission = (row: Row, stamp: Stamp) => boolean

/** Tells the results that are left out, or is undefined if none are. */
export function omissionOf(plan: Plan, stage: Stage, missed: number, until = Infinity): Omission | undefined {
  if (missed === -Infinity && until === Infinity) return undefined
  const { step } = stage
  const { input, results } = gapOf(plan, stage, missed)
  const window = windowOf(step)
  const span = spanOf(step)
  if (window?.kind === 'session')
    return (row, { time }) => (row.windowStart as number) <= input + window.gap || time >= until
  if (window !== undefined && window.kind !== 'count') return (_row, { time }) => time <= results || time >= until
  // A match is true whatever was missed, and a row with no match may not be.
  if (span !== undefined && step.kind === 'join' && (step.gives.left || step.gives.right))
    return (_row, { time }) => time <= results || time + span >= until
  return step.kind === 'process' ? (_row, { time }) => time >= until : undefined
}
