/** The one rule by which a loose record's names are matched to a schema's fields. */

import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { RecordType } from '../avro/types.js'
import { fullNameOf } from '../avro/types.js'
import { matchNames } from '../text/names.js'

export interface Sought {
  readonly name: string
  readonly aliases: readonly string[]
}

/**
 * For each field, the indexes in `found` that spell it best: by its name or else by an alias, exactly or else in another
 * case or spacing. None means that it is missing, and more than one that it is ambiguous.
 */
export function matchFields(fields: readonly Sought[], found: readonly string[]): number[][] {
  const spellings = [
    ...fields.map(({ name }, field) => ({ field, name })),
    ...fields.flatMap(({ aliases }, field) => aliases.map((name) => ({ field, name }))),
  ]
  const matches = matchNames(
    spellings.map(({ name }) => name),
    found,
  )
  const byField = fields.map((): number[] => [])
  for (const [index, { field }] of spellings.entries()) if (byField[field].length === 0) byField[field] = matches[index]
  return byField
}

/** The fields that a plan names in rows with no schema. */
export function soughtByName(names: readonly string[]): Sought[] {
  return names.map((name) => ({ name, aliases: [] }))
}

/** An object with fields, none of them the schema's, would otherwise be a row of nulls. */
export function noneOfOurs(type: RecordType, found: readonly string[]): BadValueError {
  const ours = type.fields
    .slice(0, 8)
    .map(({ name }) => name)
    .join(', ')
  return new BadValueError(
    `has none of the fields of ${fullNameOf(type)} (${ours}${type.fields.length > 8 ? ', …' : ''})`,
    undefined,
    found.slice(0, 8).join(', '),
  )
}
