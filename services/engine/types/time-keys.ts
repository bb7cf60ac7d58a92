/**
 * Join keys that are times, where a function has hidden a side's type. A date is then a bare count, which can never equal the other
 * side's text, or its count in another unit. The function may have converted it, so only the values can tell.
 */
import type { Stage } from '../plan/plan.js'
import { joinsTable } from '../plan/steps.js'
import { usualSecondsOf } from '../time/epoch.js'
import { isNumeric, spellsNumber } from '../values/numeric.js'
import { ITSELF, type KeyAmbiguity, NEITHER, SPELT } from './ambiguous-keys.js'
import { likelyTypeOf } from './guessed-types.js'
import { type TimeUnit, typeAt } from './value-type.js'

type Unit = 'days' | TimeUnit

/** The step whose rows an input's key was read from. A table's rows stay under the key that they had where the table began. */
export function keyOriginOf({ step, rowTypes }: Stage, input: number): string {
  return input === 1 && joinsTable(step) ? rowTypes.tableBefore(step.inputs[input]) : step.inputs[input]
}

/** For each key field: the units that it has, or last had, on either side. */
function unitsOfKeys(stage: Stage): Unit[][] {
  const { step, rowTypes } = stage
  const sides = step.inputs.map((_, input) =>
    likelyTypeOf({ steps: rowTypes.steps, rowTypes }, keyOriginOf(stage, input)),
  )
  return step.keys[0].map((_, at) => {
    const types = sides.map((rows, input) => typeAt(rows, step.keys[input][at]))
    const units = types.flatMap((type) =>
      type?.kind === 'date' ? 'days' : type?.kind === 'timestamp' ? type.unit : [],
    )
    return [...new Set(units)]
  })
}

export function unitAmbiguitiesOf(stage: Stage): KeyAmbiguity[] {
  return unitsOfKeys(stage).flatMap((units, place): KeyAmbiguity | [] => {
    if (units.length < 2) return []
    const counts = (value: unknown, unit: Unit): boolean =>
      isNumeric(value) && usualSecondsOf(Number(value), unit) !== undefined
    return {
      note: `key-units-${place}`,
      names: [`a time in ${units[0]}`, `a time in ${units[1]}`],
      kindOf: (value, at) =>
        at !== place ? NEITHER : counts(value, units[0]) ? ITSELF : counts(value, units[1]) ? SPELT : NEITHER,
      kindOfType: () => NEITHER,
    }
  })
}

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d:\d\d))?/

/** For each key field that may be a time: what gives one value for all the ways to hold that time. */
export function timeUnifiersOf(stage: Stage): (((value: unknown) => unknown) | undefined)[] {
  return unitsOfKeys(stage).map((units) => {
    if (units.length === 0) return undefined
    return (value) => {
      const [, day, clock = '00:00:00'] = (typeof value === 'string' && ISO_TIME.exec(value)) || []
      if (day !== undefined) return Date.parse(`${day}T${clock}Z`) / 1000 || 0
      if (typeof value === 'string' ? !spellsNumber(value) : !isNumeric(value)) return value
      return usualSecondsOf(Number(value), units[0]) ?? usualSecondsOf(Number(value), units.at(-1) as Unit) ?? value
    }
  })
}
