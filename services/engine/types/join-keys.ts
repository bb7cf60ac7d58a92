/** Refuses a join whose keys can never be equal: by their types where those are known, and else by their values. */

import { BadValueError, UsageError } from '../diagnostics/errors.js'
import type { Key } from '../keys/keys.js'
import { keyOfValues, valuesOfKey } from '../keys/keys.js'
import type { Plan, Stage } from '../plan/plan.js'
import { joinsTable } from '../plan/step-queries.js'
import type { KeyedStep } from '../plan/steps.js'
import type { StateStore } from '../state/store.js'
import { KEY_AMBIGUITIES, NEITHER, spellsBoolean } from './ambiguous-keys.js'
import { keyText, mismatchFinder, spellingOf } from './mismatched-keys.js'
import { keyOriginOf, timeUnifierOf, unitAmbiguitiesOf } from './time-keys.js'
import type { ValueType } from './value-type.js'
import { countsAlike, isNumberType, isTemporal, typeAt, UNKNOWN } from './value-type.js'

/** The type of each key field of each input. */
export function keyTypesOf(stage: Stage): ValueType[][] {
  const { step, rowTypes } = stage
  return step.inputs.map((_, input) => {
    const rows = rowTypes.of(keyOriginOf(stage, input))
    return step.keys[input].map((field) => typeAt(rows, field) ?? UNKNOWN)
  })
}

function familyOf(type: ValueType): string | undefined {
  if (type.kind === 'text' || type.kind === 'boolean' || type.kind === 'bytes') return type.kind
  return isNumberType(type) || isTemporal(type) ? 'number' : undefined
}

function canEqual(a: ValueType, b: ValueType): boolean {
  if (isTemporal(a) && isTemporal(b)) return countsAlike(a, b)
  if (a.kind === 'text' && b.kind === 'text' && a.spells && b.spells)
    return spellingOf(a.spells) === spellingOf(b.spells)
  return familyOf(a) === undefined || familyOf(b) === undefined || familyOf(a) === familyOf(b)
}

function remedy(step: KeyedStep): string {
  const table = joinsTable(step)
    ? ' A table keeps the key that its source gave it, so convert the other side, or give the table a schema'
    : ''
  return `Give both one type, with convert or reshape${table && '.'}${table}`
}

export function checkJoinKeys({ stages }: Plan): void {
  for (const stage of stages.filter(({ step }) => step.inputs.length > 1)) {
    const { step } = stage
    const [left, right] = keyTypesOf(stage)
    const at = left.findIndex((type, index) => !canEqual(type, right[index]))
    if (at < 0) continue
    throw new UsageError(
      `Step "${step.id}" can match nothing: ${step.keys[0][at]} is ${keyText(left[at])}, which never equals the other side's ${step.keys[1][at]}, which is ${keyText(right[at])}. ${remedy(step)}.`,
    )
  }
}

/** Throws BadValueError for a key that can never equal the other input's, such as text where that is a number. */
export type CheckKey = (input: number, key: Key) => void

/** Undefined where the types leave nothing to check. */
export function keyChecker(stage: Stage, store: Pick<StateStore, 'note'>, remembersAll = false): CheckKey | undefined {
  const { step } = stage
  if (step.inputs.length < 2) return undefined
  const checkKinds = kindChecker(stage, store, remembersAll)
  const types = keyTypesOf(stage)
  const finders = types.map((side, input) => side.map((type, at) => mismatchFinder(type, types[1 - input][at])))
  if (!finders.flat().some(Boolean)) return checkKinds
  return (input, key) => {
    for (const [at, find] of finders[input].entries()) {
      const mismatch = find?.(valuesOfKey(key)[at])
      if (mismatch === undefined) continue
      throw new BadValueError(
        `is ${mismatch}, which never equals the other side's ${step.keys[1 - input][at]}, which is ${keyText(types[1 - input][at])}. ${remedy(step)}`,
        step.keys[input][at],
      )
    }
    checkKinds?.(input, key)
  }
}

const firstBitOf = (kinds: number): number => 31 - Math.clz32(kinds & -kinds)

/**
 * What each input last held is kept in the store, as a table's rows are
 * not seen again after a restart. `1001` and `"1001"` have one task, so some task sees every match that would be lost.
 * Lasting state forgets the kinds before the last, so that a job goes on once its input is mended. A replay remembers all.
 */
function kindChecker(stage: Stage, store: Pick<StateStore, 'note'>, remembersAll: boolean): CheckKey | undefined {
  const { id, step } = stage
  const types = keyTypesOf(stage)
  if (types.flat().every(familyOf)) return undefined
  const notes = [...KEY_AMBIGUITIES, ...unitAmbiguitiesOf(stage)].map(({ note, kindOfType, kindOf, names }) => {
    const kinds = store.note<number[][]>(id, note)
    const stated = types.map((side) => side.map((type) => kindOfType(familyOf(type))))
    /** Only a change of kind can bring a clash, and whoever makes it looks at the other side. */
    const passed = types.map((side) => side.map(() => NEITHER))
    return (input: number, at: number, value: unknown): void => {
      const kind = kindOf(value, at)
      if (kind === NEITHER || kind === passed[input][at]) return
      const seen = kinds.get() ?? types.map((side) => side.map(() => NEITHER))
      const other = (stated[1 - input][at] || seen[1 - input][at]) & ~kind
      if (other !== NEITHER) {
        throw new BadValueError(
          `is ${names[firstBitOf(kind)]}, which never equals the other side's ${step.keys[1 - input][at]}, which is ${names[firstBitOf(other)]}. ${remedy(step)}`,
          step.keys[input][at],
        )
      }
      passed[input][at] = kind
      if (seen[input][at] === kind) return
      seen[input][at] = remembersAll ? seen[input][at] | kind : kind
      kinds.set(seen)
    }
  })
  const lastPassed: (Key | undefined)[] = [undefined, undefined]
  return (input, key) => {
    if (key === lastPassed[input]) return
    // An outer join's table may have one more value in its key, which tells its sides apart.
    const values = valuesOfKey(key)
    for (let at = 0; at < Math.min(values.length, types[input].length); at++)
      for (let each = 0; each < notes.length; each++) notes[each](input, at, values[at])
    lastPassed[input] = key
  }
}

/**
 * The key by which a replay chooses a record's bucket. Booleans are too few to meet their other spellings by chance, so
 * where a key's type is not known, all that may be one go the same way. So do the forms of one time.
 */
export function meetingKeys(stage: Stage): ((key: Key) => Key) | undefined {
  if (stage.step.inputs.length < 2 || keyTypesOf(stage).flat().every(familyOf)) return undefined
  const unify = timeUnifierOf(stage)
  const meeting = (value: unknown, at: number): unknown =>
    spellsBoolean(value) ? /^[ty1]/i.test(String(value)) : unify(value, at)
  return (key) => {
    const values = valuesOfKey(key)
    return values.some((value, at) => meeting(value, at) !== value) ? keyOfValues(values.map(meeting)) : key
  }
}
