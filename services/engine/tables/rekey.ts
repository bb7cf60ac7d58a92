/** Brings a join's old and new row of each key together, so that a row that has only moved is never seen to be gone. */
import type { Row } from '../records/schema.js'
import { readChange } from './change-entries.js'
import type { TableLogic, TableScope } from './table-operator.js'

type Work = { before: Row | null; after: Row | null }

export function rekey(scope: TableScope): TableLogic<Work> {
  return {
    canPause: false,
    begin: () => ({ before: null, after: null }),
    take(work, entry) {
      const [before, after] = readChange(entry)
      work.before ??= before
      work.after ??= after
      return true
    },
    end({ before, after }) {
      scope.emit(before, after, scope.key)
      return true
    },
    inspect: () => [],
  }
}
