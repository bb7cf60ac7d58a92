/**
 * Join keys that are times, where a function has hidden a side's type. A date is then a bare count, which can never equal the other
 * side's text, or its count in another unit. The function may have converted it, so only the values can tell.
 */
import type { Stage } from '../plan/plan.js'
import { joinsTable } from '../plan/step-queries.js'
import { usualSecondsOf } from '../time/epoch.js'
import { spellsNumber } from '../values/numeric.js'
import { type KeyAmbiguity, NEITHER } from './ambiguous-keys.js'
import { ISO_TIME, type TimeCountUnit, unitOfCount, unitsBefore } from './time-counts.js'

// Stored, as bits: never reorder.
const UNITS: readonly TimeCountUnit[] = ['days', 'millis', 'micros', 'nanos']

/** The step whose rows an input's key was read from. A table's rows stay under the key that they had where the table began. */
export function keyOriginOf({ step, rowTypes }: Stage, input: number): string {
  return input === 1 && joinsTable(step) ? rowTypes.tableBefore(step.inputs[input]) : step.inputs[input]
}

/** For each key field: the units that it may have on either side. */
function unitsOfKeys(stage: Stage): TimeCountUnit[][] {
  const { step, rowTypes } = stage
  return step.keys[0].map((_, at) => [
    ...new Set(step.keys.flatMap((fields, input) => unitsBefore(rowTypes, keyOriginOf(stage, input), fields[at]))),
  ])
}

export function unitAmbiguitiesOf(stage: Stage): KeyAmbiguity[] {
  const units = unitsOfKeys(stage)
  if (units.every(({ length }) => length < 2)) return []
  const kindOf = (value: unknown, at: number): number => {
    const unit = unitOfCount(value, units[at])
    return unit === undefined ? NEITHER : 1 << UNITS.indexOf(unit)
  }
  return [{ note: 'key-units', names: UNITS.map((unit) => `a time in ${unit}`), kindOf, kindOfType: () => NEITHER }]
}

/** What it gives makes one value of all the ways in which the key field at a place may hold a time. Any other value stays as it is. */
export function timeUnifierOf(stage: Stage): (value: unknown, at: number) => unknown {
  const units = unitsOfKeys(stage)
  return (value, at) => {
    const isText = typeof value === 'string'
    const time = isText && value[4] === '-' ? ISO_TIME.exec(value) : null
    if (time !== null) return Date.parse(`${time[1]}T${time[2] ?? '00:00:00'}Z`) / 1000 || 0
    if (!units[at]?.length) return value
    const count = isText && spellsNumber(value) ? Number(value) : value
    const unit = unitOfCount(count, units[at])
    return unit === undefined ? value : usualSecondsOf(Number(count), unit)
  }
}
