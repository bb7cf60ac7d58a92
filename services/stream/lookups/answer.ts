/** A task's owner answers questions about its state from the last checkpoint that Kafka has confirmed. */
import { messageOf } from '../../engine/diagnostics/errors.js'
import type { Key } from '../../engine/keys/keys.js'
import { createOperator } from '../../engine/operators/create-operator.js'
import { StageState } from '../../engine/state/stage-state.js'
import type { ScanRange } from '../../engine/state/store.js'
import { encodeValue } from '../../engine/values/codec.js'
import { createCache } from '../../store/cache.js'
import { CachedStore } from '../../store/cached-store.js'
import type { Disk } from '../../store/disk.js'
import type { ThreadContext } from '../task/context.js'

/** For the state of some keys, or for the first keys of a range. */
export type LookupRequest = { readonly task: number; readonly stage: string } & (
  | { readonly keys: readonly Key[] }
  | { readonly range: ScanRange; readonly limit: number }
)

/** `found` has each key's entries, or the keys. */
export type LookupResponse = { readonly found: unknown[] } | { readonly error: string }

const NO_CACHE = createCache(1)

/** An encoded `LookupResponse`, since a decimal cannot cross to another thread as it is. */
export function answer(question: LookupRequest, committed: Disk, { plan, job, values }: ThreadContext): Uint8Array {
  try {
    const stage = plan.stages.find(({ id }) => id === question.stage)
    if (stage === undefined)
      throw new Error(`The worker that has task ${question.task} has no step "${question.stage}" yet.`)
    const store = new CachedStore(NO_CACHE, committed)
    const state = new StageState(store, stage.id)
    const { mode, stages } = job.record
    const idle = {
      emit: () => {},
      emitChange: () => {},
      feedsSinksAlone: false,
      orderMatters: false,
      combineBytes: 0,
      startsEmpty: false,
      isLasting: mode === 'live',
    }
    const operator = createOperator({ stage, mode, state, values, layouts: stages[stage.id].columns, ...idle })
    const found =
      'keys' in question
        ? question.keys.map((key) => operator.inspect(key))
        : state.keys(question.range, question.limit)
    return encodeValue({ found } satisfies LookupResponse)
  } catch (error) {
    return encodeValue({ error: messageOf(error) } satisfies LookupResponse)
  }
}
