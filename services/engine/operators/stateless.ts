/** Each of these wraps the push that follows it. Only the user's own function is guarded, not what comes after. */

import { sortableCount } from '../keys/sortable.js'
import type { FunctionStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import type { Push } from './operator.js'
import type { StepCounts } from './step-counts.js'
import { asRow, FunctionError, refusePromise } from './step-errors.js'

export function mapping({ id, apply }: Pick<FunctionStep, 'id' | 'apply'>, counts: StepCounts, next: Push): Push {
  return (row, stamp) => {
    let result: Row
    try {
      result = asRow(counts.take() ? counts.timed(apply, row) : apply(row))
    } catch (error) {
      throw new FunctionError(id, error, apply)
    }
    counts.recordsOut++
    next(result, stamp)
  }
}

export function filtering({ id, apply }: FunctionStep, counts: StepCounts, next: Push): Push {
  return (row, stamp) => {
    let passes: unknown
    try {
      passes = counts.take() ? counts.timed(apply, row) : apply(row)
      if (typeof passes === 'object') refusePromise(passes)
    } catch (error) {
      throw new FunctionError(id, error, apply)
    }
    if (!passes) return
    counts.recordsOut++
    next(row, stamp)
  }
}

export function flatMapping({ id, apply }: FunctionStep, counts: StepCounts, next: Push): Push {
  return (row, stamp) => {
    let results: Row[]
    try {
      const given = counts.take() ? counts.timed(apply, row) : apply(row)
      refusePromise(given)
      results = [...(given as Iterable<unknown>)].map(asRow)
    } catch (error) {
      throw new FunctionError(id, error, apply)
    }
    counts.recordsOut += results.length
    const { rest } = stamp
    for (let index = 0; index < results.length; index++) {
      stamp.rest = rest + sortableCount(index)
      next(results[index], stamp)
    }
    stamp.rest = rest
  }
}

/** One record can reach a merge by two ways. `tag` then tells the two apart in the order; it is empty where that cannot be. */
export function merging(tag: string, counts: StepCounts, next: Push): Push {
  return (row, stamp) => {
    counts.recordsIn++
    counts.recordsOut++
    const { rest } = stamp
    stamp.rest = rest + tag
    next(row, stamp)
    stamp.rest = rest
  }
}

export function fanningOut(pushes: readonly Push[]): Push {
  if (pushes.length === 1) return pushes[0]
  return (row, stamp) => {
    for (let at = 0; at < pushes.length; at++) pushes[at](row, stamp)
  }
}
