/** What a source's reader remembers. It belongs to a partition, or to all of them, and not to a key. */
import type { SourceStep } from '../engine/plan/steps.js'
import { StageState } from '../engine/state/stage-state.js'
import type { StateStore } from '../engine/state/store.js'
import { forwardingTo, type MessageTarget, type SourceInput } from '../engine/task/source-input.js'
import { writeText } from '../engine/values/codec.js'
import { refreshedQueryOf } from '../formats/sql/refreshed.js'

/** Of a table that is read by a query: its rows' keys, and how far its first reading has come. */
export const QUERIED = { keys: 'queried', progress: 'queried-records' }
export const MESSAGE_KEYS = 'message-keys'

export function stateOfSource(store: StateStore, { id }: SourceStep): StageState {
  const state = new StageState(store, id)
  state.packed(MESSAGE_KEYS, 'values')
  state.packed(QUERIED.keys, 'values')
  state.note(QUERIED.progress)
  return state
}

/** A job that goes on from a replay deletes the rows that its first query lacks, and so must know which there are. */
export function notingQueriedKeys(input: SourceInput, store: StateStore): MessageTarget {
  const partition = input.partition(0)
  if (refreshedQueryOf(input.step) === undefined) return partition
  const keys = store.sorted(input.step.id, QUERIED.keys)
  return {
    ...forwardingTo(partition),
    push(row, ...place) {
      const inTime = partition.push(row, ...place)
      keys.write(input.keyOf?.(row) ?? '', '', writeText)
      return inTime
    },
  }
}
