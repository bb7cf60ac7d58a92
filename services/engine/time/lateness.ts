/**
 * Where a record is judged late. A record is late once the watermark has passed its own time or, if only fixed windows that
 * merge follow, the end of its first window. A source asks once for each record, as it reads it.
 */

import { firstTimeDependent, type Plan } from '../plan/plan.js'
import type { SourceStep } from '../plan/steps.js'
import { windowMath } from './window-math.js'
import { isFixed } from './windows.js'

/** Gives the greatest watermark at which a record of a time is not late: the least over the first time-dependent steps. */
export function latenessDeadlineReader(plan: Plan, source: SourceStep): (time: number) => number {
  const deadlines = firstTimeDependent(plan, source.id).map(({ kind, step }): ((time: number) => number) => {
    if (kind !== 'mergeable' || step.kind !== 'aggregate' || !isFixed(step.window)) return Math.floor
    const math = windowMath(step.window)
    return (time) => math.nextEnd(time) - 1
  })
  return (time) => {
    let least = Infinity
    for (const deadline of deadlines) least = Math.min(least, deadline(time))
    return least
  }
}

/** `watermark` is the one that the record's own partition had before it. */
export function isLate(time: number, watermark: number, deadlineOf: (time: number) => number): boolean {
  return time < watermark && deadlineOf(time) < watermark
}
