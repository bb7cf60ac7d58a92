/** The user's own keyed logic, with its state, timers and time to live. */

import { valuesOfKey } from '../keys/keys.js'
import { sortableCount } from '../keys/sortable.js'
import type { CollectionOptions, MapKey, StateList, StateMap } from '../plan/process-collections.js'
import type { ProcessContext, ProcessStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { rowMaker } from '../values/codegen.js'
import { type Heads, KeyCollections, type Stored } from './key-collections.js'
import type { OperatorContext } from './operator.js'
import type { KeyScope, OrderedLogic } from './ordered.js'
import { StateSchemas } from './state-schemas.js'
import { asRow, refusePromise } from './step-errors.js'

interface State {
  value: unknown
  /** Which of the step's schemas the value has. */
  schema: number
  /** The time that each of the user's timers is set for. */
  timers: Map<string, number> | null
  /** When the value expires, or null while no timer is set for that. */
  expires: number | null
  /** The time of the latest timer, and how many rows the timers of that time have emitted, which orders them. */
  emittedAt: number
  emitted: number
  /** Of its maps and lists, while it has any. */
  heads?: Heads
}

// At one time the user's timers run before the value expires.
const USER_TIMER = 'u'
const EXPIRY_TIMER = 'x'
const ENTRIES_TIMER = 'y'

type Open = (scope: KeyScope<State>, state: State) => KeyCollections

class Context implements ProcessContext<unknown, unknown, Row> {
  state: unknown
  /** Made when they are first asked for. */
  collections: KeyCollections | undefined

  constructor(
    private readonly open: Open,
    private readonly scope: KeyScope<State>,
    private readonly stored: State,
    private readonly makeKey: (values: readonly unknown[]) => Row,
    private readonly cause: string,
    public emitted: number,
    private readonly latestTimer: number,
  ) {
    this.state = stored.value
  }

  get key(): Row {
    return this.makeKey(valuesOfKey(this.scope.key))
  }

  get time(): number {
    return this.scope.time
  }

  readonly map = <K extends MapKey, V>(name: string, options?: CollectionOptions): StateMap<K, V> => {
    this.collections ??= this.open(this.scope, this.stored)
    return this.collections.map(name, options)
  }

  readonly list = <V>(name: string, options?: CollectionOptions): StateList<V> => {
    this.collections ??= this.open(this.scope, this.stored)
    return this.collections.list(name, options)
  }

  readonly emit = (row: unknown): void => {
    const { key, time, emitter } = this.scope
    emitter.emit(asRow(row), key, time, emitter.orderMatters ? this.cause + sortableCount(this.emitted++) : '')
  }

  readonly setTimer = (id: string, time: number): void => {
    if (!Number.isFinite(time)) throw new TypeError(`timer "${id}" needs a time in milliseconds, not ${time}`)
    const at = Math.max(time, this.scope.time)
    const set = this.stored.timers?.get(id)
    if (at > this.latestTimer) {
      this.clearTimer(id)
      return
    }
    this.stored.timers ??= new Map()
    this.stored.timers.set(id, at)
    // A timer that is put off is set again when its earlier time comes.
    if (set === undefined || at < set) this.scope.setTimer(at, USER_TIMER + id)
  }

  readonly clearTimer = (id: string): void => {
    this.stored.timers?.delete(id)
  }
}

export function processing(step: ProcessStep, context: OperatorContext): OrderedLogic<State> {
  const makeKey = rowMaker(step.keys[0])
  const schemas = step.state && new StateSchemas(step.state, context)

  const maps = context.state.maps<Stored>('entries')

  const open: Open = (scope, state) => {
    state.heads ??= { byName: new Map(), due: Infinity, expiring: 0 }
    return new KeyCollections(maps, state.heads, scope.key, scope.time, (time) => scope.setTimer(time, ENTRIES_TIMER))
  }

  function finish(scope: KeyScope<State>, state: State, collections: KeyCollections | undefined): void {
    if (collections?.close() === false) state.heads = undefined
    const holdsSome = state.value !== undefined || state.heads !== undefined
    if (holdsSome && state.expires === null && step.ttl !== undefined) {
      state.expires = scope.time + step.ttl
      scope.setTimer(state.expires, EXPIRY_TIMER)
    }
    if (!holdsSome && state.expires === null && !state.timers?.size) scope.clear()
    else scope.keep(state)
  }

  function expire(scope: KeyScope<State>, state: State): void {
    if (state.expires !== null && state.expires > scope.time) {
      scope.setTimer(state.expires, EXPIRY_TIMER)
      return
    }
    state.value = undefined
    state.expires = null
    const collections = state.heads && open(scope, state)
    collections?.clearAll()
    finish(scope, state, collections)
  }

  function expireEntries(scope: KeyScope<State>, state: State): void {
    if (state.heads === undefined || state.heads.due > scope.time) return
    const collections = open(scope, state)
    collections.expire(() => scope.mustPause())
    finish(scope, state, collections)
  }

  function revive(state: State): State {
    if (schemas === undefined || state.schema === schemas.current) return state
    return { ...state, value: state.value && schemas.convert(state.value as Row, state.schema), schema: schemas.use() }
  }

  return {
    revive,
    portable: schemas?.hasOthers ? (state) => ({ ...revive(state), schema: 0 }) : undefined,

    onRecord(scope, row, order) {
      const state = scope.load() ?? {
        value: undefined,
        schema: schemas?.use() ?? 0,
        timers: null,
        expires: null,
        emittedAt: 0,
        emitted: 0,
      }
      const context = new Context(open, scope, state, makeKey, scope.emitter.causeOfRecord(order), 0, Infinity)
      refusePromise(step.onRecord(row, context))
      if (step.onTimer === undefined && state.timers !== null) throw new TypeError('it set a timer, and has no onTimer')
      state.value = context.state
      if (state.expires !== null) state.expires = scope.time + (step.ttl ?? 0)
      finish(scope, state, context.collections)
    },

    onTimer(scope, timer) {
      const state = scope.load()
      if (state === undefined) return
      if (timer === EXPIRY_TIMER) return expire(scope, state)
      if (timer === ENTRIES_TIMER) return expireEntries(scope, state)
      const id = timer.slice(USER_TIMER.length)
      const due = state.timers?.get(id)
      if (due === undefined) return
      if (due > scope.time) return scope.setTimer(due, timer)
      state.timers?.delete(id)
      const emitted = state.emittedAt === scope.time ? state.emitted : 0
      // Timers set by timers stop at the greatest time of bounded input, or a repeating one would never end.
      const context = new Context(
        open,
        scope,
        state,
        makeKey,
        scope.emitter.causeOfKey(scope.key),
        emitted,
        scope.greatest,
      )
      refusePromise(step.onTimer?.(id, context))
      state.value = context.state
      state.emittedAt = scope.time
      state.emitted = context.emitted
      finish(scope, state, context.collections)
    },

    describe: ({ value, timers, heads }, key) => ({
      value: value ?? null,
      timers: Object.fromEntries(timers ?? []),
      ...(heads && { collections: new KeyCollections(maps, heads, key, 0, () => {}).describe() }),
    }),
  }
}
