/**
 * Picks the operator that runs a stage. The switch is exhaustive, so a new kind of keyed step does not compile without
 * its case.
 */

import type { Key } from '../keys/keys.js'
import { ownerOf } from '../plan/step-queries.js'
import type { JoinStep } from '../plan/steps.js'
import type { Stamp } from '../records/order.js'
import { tableAggregate } from '../tables/aggregate.js'
import { TableJoin } from '../tables/join.js'
import { Latest } from '../tables/latest.js'
import { rekey } from '../tables/rekey.js'
import { runningTotals } from '../tables/running-totals.js'
import { streamTop } from '../tables/stream-top.js'
import { TableOperator } from '../tables/table-operator.js'
import { tableTop } from '../tables/table-top.js'
import { windowMath } from '../time/window-math.js'
import { isFixed } from '../time/windows.js'
import { asOfJoin } from './as-of-join.js'
import { dedupe } from './dedupe.js'
import { wholeGroups, windowJoin } from './groups.js'
import { intervalJoin } from './interval-join.js'
import { ownersKeyChecker } from './join-state.js'
import { MergedWindows } from './merged-windows.js'
import type { Operator, OperatorContext } from './operator.js'
import { OrderedOperator } from './ordered.js'
import { orderedAggregate } from './ordered-aggregates.js'
import { processing } from './process.js'
import { ReferenceJoin } from './reference-join.js'
import { Sort } from './sort.js'
import { stepError } from './step-errors.js'

/** An ordered step checks the key of each record, and any other those of its results, which are fewer. */
function checkingKeys(context: OperatorContext): OperatorContext {
  const { stage, emit, emitChange } = context
  const check = stage.kind === 'ordered' ? undefined : ownersKeyChecker(context)
  if (check === undefined) return context
  const checkKey = ({ key, time }: Stamp): void => {
    try {
      check(key as Key)
    } catch (error) {
      throw stepError(ownerOf(stage.id), key, time, error)
    }
  }
  return {
    ...context,
    emit(row, stamp) {
      checkKey(stamp)
      emit(row, stamp)
    },
    emitChange(before, after, stamp) {
      if (after !== null) checkKey(stamp)
      emitChange(before, after, stamp)
    },
  }
}

export function createOperator(given: OperatorContext): Operator {
  const context = checkingKeys(given)
  const { step, kind } = context.stage
  switch (step.kind) {
    case 'aggregate': {
      if (kind === 'ordered') return new OrderedOperator(orderedAggregate(step, context), context)
      if (step.window === undefined && context.isLasting)
        return new TableOperator(context, (scope) => runningTotals(step, context, scope))
      return new MergedWindows(step, windowMath(isFixed(step.window) ? step.window : undefined), context)
    }
    case 'join':
      return createJoin(step, context)
    case 'groups':
      return new OrderedOperator(wholeGroups(step, context), context)
    case 'process':
      return new OrderedOperator(processing(step, context), context)
    case 'dedupe':
      return new OrderedOperator(dedupe(step), context)
    case 'sort':
      return new Sort(step, context)
    case 'latest':
      return new TableOperator(context, (scope) => new Latest(step, context, scope))
    case 'tableAggregate':
      return new TableOperator(context, (scope) => tableAggregate(step, context, scope))
    case 'tableJoin':
      return new TableOperator(context, (scope) => new TableJoin(step, context, scope))
    case 'top':
      return step.ofTable
        ? new TableOperator(context, (scope) => tableTop(step, context, scope))
        : new TableOperator(context, (scope) => streamTop(step, context, scope))
    case 'rekey':
      return new TableOperator(context, rekey)
  }
}

function createJoin(step: JoinStep, context: OperatorContext): Operator {
  const { reach } = step
  switch (reach.kind) {
    case 'interval':
      return new OrderedOperator(intervalJoin(step, reach, context), context)
    case 'asOf':
      return new OrderedOperator(asOfJoin(step, reach), context)
    case 'window':
      return new OrderedOperator(windowJoin(step, reach.window, context), context)
    case 'reference':
      return new ReferenceJoin(step, context)
  }
}
