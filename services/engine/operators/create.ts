import type { JoinStep } from '../plan/steps.js'
import { windowMath } from '../time/window-math.js'
import { isFixed } from '../time/windows.js'
import { asOfJoin } from './as-of-join.js'
import { ChangingResults } from './changing-results.js'
import { dedupe } from './dedupe.js'
import { wholeGroups, windowJoin } from './groups.js'
import { intervalJoin } from './interval-join.js'
import { MergedWindows } from './merged-windows.js'
import type { Operator, OperatorContext } from './operator.js'
import { OrderedOperator } from './ordered.js'
import { orderedAggregate } from './ordered-aggregates.js'
import { processing } from './process.js'
import { ReferenceJoin } from './reference-join.js'

export function createOperator(context: OperatorContext): Operator {
  const { step, kind } = context.stage
  switch (step.kind) {
    case 'aggregate': {
      if (kind === 'ordered') return new OrderedOperator(orderedAggregate(step, context), context)
      const math = windowMath(isFixed(step.window) ? step.window : undefined)
      const changing = step.window === undefined && context.mode === 'live'
      return changing ? new ChangingResults(step, math, context) : new MergedWindows(step, math, context)
    }
    case 'join':
      return createJoin(step, context)
    case 'groups':
      return new OrderedOperator(wholeGroups(step, context), context)
    case 'process':
      return new OrderedOperator(processing(step, context), context)
    case 'dedupe':
      return new OrderedOperator(dedupe(step), context)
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
