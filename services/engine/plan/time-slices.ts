/**
 * A replay of a slice of time. A result belongs to the slice that its time is in, and is worked out from all the records that
 * it needs, also those around the slice. So the slices of a period add up to the replay of the whole of it.
 */

import { windowMath } from '../time/window-math.js'
import { isFixed, longestLength } from '../time/windows.js'
import type { TimeRange } from './missed-input.js'
import { spanOf } from './missed-input.js'
import type { Plan, Stage } from './plan.js'
import { downstreamOf, stagesAfter } from './plan.js'
import { windowOf } from './step-queries.js'
import type { KeyedStep } from './steps.js'

interface Reach {
  /** How long before and after a result's time its records may be. */
  readonly before: number
  readonly after: number
}

/** Its results come at the end of the input, and sum up the slice's rows. */
function sumsUp(plan: Plan, stage: Stage): boolean {
  const { step } = stage
  if ('inEventTime' in step && step.inEventTime)
    return (
      !downstreamOf(plan, step.id).some(({ kind }) => kind === 'sink') &&
      stagesAfter(plan, stage.id).every((next) => sumsUp(plan, next))
    )
  if (stage.kind === 'table') return true
  const gathers =
    step.kind === 'aggregate' ||
    step.kind === 'groups' ||
    step.kind === 'sort' ||
    (step.kind === 'join' && step.reach.kind === 'window')
  return gathers && windowOf(step) === undefined
}

function ownReach(step: KeyedStep): Reach {
  const window = windowOf(step)
  if (isFixed(window)) return { before: longestLength(window), after: 0 }
  if (window?.kind === 'sliding') return { before: window.size, after: 0 }
  // The end of the input closes count windows early, and stops timers that repeat.
  if (window?.kind === 'count' || step.kind === 'process') return { before: Infinity, after: Infinity }
  if (step.kind === 'join' && step.reach.kind === 'reference') return { before: 0, after: 0 }
  const span = spanOf(step)
  return span === undefined ? { before: Infinity, after: 0 } : { before: span + 1, after: span + 1 }
}

function reachAfter(plan: Plan, origin: string): Reach {
  const reaches = stagesAfter(plan, origin)
    .filter((stage) => !sumsUp(plan, stage))
    .map((stage) => {
      const [own, later] = [ownReach(stage.step), reachAfter(plan, stage.id)]
      return { before: own.before + later.before, after: own.after + later.after }
    })
  return {
    before: Math.max(0, ...reaches.map(({ before }) => before)),
    after: Math.max(0, ...reaches.map(({ after }) => after)),
  }
}

/** The event times of the records that the slice's results can depend on. */
export function rangeAround(plan: Plan, { from = -Infinity, until = Infinity }: TimeRange): TimeRange {
  const reaches = plan.sources.map(({ id }) => reachAfter(plan, id))
  const finite = (time: number): number | undefined => (Number.isFinite(time) ? time : undefined)
  return {
    from: finite(from - Math.max(...reaches.map(({ before }) => before))),
    until: finite(until + Math.max(...reaches.map(({ after }) => after))),
  }
}

/** The earliest time of an origin's rows that results from `from` on depend on. Unlike `rangeAround`, it knows where windows start. */
export function firstNeeded(plan: Plan, origin: string, from: number): number {
  const starts = stagesAfter(plan, origin)
    .filter((stage) => !sumsUp(plan, stage))
    .map(({ id, step }) => {
      const [first, window] = [firstNeeded(plan, id, from), windowOf(step)]
      if (!isFixed(window) || !Number.isFinite(first)) return first - ownReach(step).before
      const math = windowMath(window)
      return math.startOf(math.nextEnd(first))
    })
  return Math.min(from, ...starts)
}

/** The times of an origin's rows that may go on to a sink, or to a stage if one is given. Undefined if all may. */
export function sliceBetween(
  plan: Plan,
  slice: TimeRange,
  origin: string,
  to?: Stage,
): Required<TimeRange> | undefined {
  const isSummary = (id: string): boolean =>
    plan.stages.some((stage) => stage.id === id && (sumsUp(plan, stage) || stage.origins[0].some(isSummary)))
  const source = plan.sources.find(({ id }) => id === origin)
  const sources = source ? [source] : (plan.stages.find(({ id }) => id === origin)?.sources ?? [])
  if ((to && !sumsUp(plan, to)) || isSummary(origin) || sources.some(({ time }) => time === undefined)) return undefined
  // A table's rows from before the slice still hold in it.
  return { from: source?.tableKey ? -Infinity : (slice.from ?? -Infinity), until: slice.until ?? Infinity }
}
