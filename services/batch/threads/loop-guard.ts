/** A replay on one thread runs a user's functions on the calling one, where an endless loop would keep any signal from being handled. */
import type { Plan } from '../../engine/plan/plan.js'
import type { Leftovers } from '../../formats/files/write/staging.js'

/** It watches until what it gives is called. If it ends the process meanwhile, it removes the leftovers first. */
export type LoopGuard = (leftovers: Leftovers) => () => void

/** Only the command line sets one, since a program that calls `replay()` keeps its signals to itself. */
export const loopGuard: { start?: LoopGuard } = {}

/** A guard costs a thread, which a plan of declared steps alone is spared. */
export function callsUserCode({ steps }: Plan): boolean {
  return steps.some(
    (step) =>
      Object.values(step).some((value) => typeof value === 'function') ||
      ('formats' in step && step.formats.some(({ kind }) => kind === 'codec')) ||
      ('aggregations' in step && step.aggregations.some(({ kind, where }) => where !== undefined || kind === 'custom')),
  )
}
