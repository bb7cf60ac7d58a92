import type { DedupeStep } from '../plan/steps.js'
import type { OrderedLogic } from './ordered.js'

/** Passes a key's first record, and drops the others up to and including `within` after it. The state is that record's time. */
export function dedupe({ within }: DedupeStep): OrderedLogic<number> {
  return {
    onRecord(scope, row, order) {
      if (scope.load() !== undefined) return
      const { key, time, emitter } = scope
      scope.keep(time)
      if (within !== undefined) scope.setTimer(time + within)
      emitter.emit(row, key, time, emitter.causeOfRecord(order))
    },
    onTimer: (scope) => scope.clear(),
    describe: (time) => ({ firstSeen: time }),
  }
}
