/** What an ordered step, and above all a join or a coGroup, does with each entry's key before it looks at its state. */

import type { Key } from '../keys/keys.js'
import { decimalSpellingsOf, joinKeyOf } from '../keys/keys.js'
import type { StateTable } from '../state/store.js'
import { type CheckGroupKey, groupKeyChecker } from '../types/group-keys.js'
import type { CheckKey } from '../types/join-keys.js'
import { keyChecker, keyTypesOf } from '../types/join-keys.js'
import type { OperatorContext } from './operator.js'

export interface JoinStateKeys {
  readonly check: CheckKey | undefined
  /** The key under which the state for this one is, or will be, kept. */
  find(key: Key): Key
  /** The same for a look from outside, which cannot know how the state began. */
  search(key: Key): Key
}

export function ownersKeyChecker({ stage, state, mode, isLasting }: OperatorContext): CheckGroupKey | undefined {
  return groupKeyChecker(stage, { note: (_, name) => state.note(name) }, isLasting && mode === 'bounded')
}

/**
 * Stored state and waiting records may have a decimal key in its own spelling, which `joinKeyOf` no longer gives. Such state
 * stays where it is, with its timers, and equal numbers are led to it.
 */
export function joinKeysOf(context: OperatorContext, states: StateTable<unknown>): JoinStateKeys | undefined {
  const { stage, state, startsEmpty, isLasting } = context
  if (stage.step.inputs.length < 2) {
    const check = ownersKeyChecker(context)
    return check && { check: (_, key) => check(key), search: (key) => key, find: (key) => key }
  }
  const mayBeDecimal = keyTypesOf(stage)
    .flat()
    .some(({ kind }) => ['decimal', 'unknown', 'union'].includes(kind))
  // State that began with today's keys is marked, and needs no second look at each miss.
  const marks = state.note<boolean>('key-spelling')
  let isPlain: boolean | undefined
  const search = (given: Key): Key => {
    const key = joinKeyOf(given)
    if (states.get(key) !== undefined) return key
    return decimalSpellingsOf(key).find((other) => states.get(other) !== undefined) ?? key
  }
  const find = (given: Key): Key => {
    if (given.charCodeAt(0) !== 0) return given
    if (isPlain === undefined && startsEmpty) marks.set(true)
    isPlain ??= marks.get() === true
    return isPlain ? given : search(given)
  }
  return {
    check: keyChecker(stage, { note: (_, name) => state.note(name) }, !isLasting),
    search,
    find: mayBeDecimal ? find : (key) => key,
  }
}
