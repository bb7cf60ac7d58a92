/** Which of a typed file's columns fills each field, by the rule for a CSV's header. */
import { TidemarkError } from '../../../engine/diagnostics/errors.js'
import { matchFields, type Sought, soughtByName } from '../../adapter/fields.js'
import type { RecordField } from '../../avro/types.js'
import { matchNames } from '../../text/names.js'

/** For each field, its column's index, or undefined if it takes its default. `place` names what has the columns. */
export function columnsOfFields(
  place: string,
  fields: readonly (Sought & Pick<RecordField, 'makeDefault'>)[],
  columns: readonly string[],
): (number | undefined)[] {
  const matches = matchFields(fields, columns)
  return matches.map((match, index) => {
    if (match.length === 1 || (match.length === 0 && fields[index].makeDefault && matches.flat().length > 0))
      return match[0]
    const problem = match.length === 0 ? 'no column' : 'more than one column'
    throw new TidemarkError(`${place} has ${problem} ${fields[index].name}. Its columns are ${columns.join(', ')}.`)
  })
}

/** The columns that the plan's fields and paths start at, in its spelling. */
export function soughtColumns(expected: readonly string[], columns: readonly string[]): string[] {
  return [...new Set(expected.map((path) => (matchNames([path], columns)[0].length > 0 ? path : path.split('.')[0])))]
}

/** With no schema, each column's name in rows. One file may lack a column that others have, so that is no error here. */
export function namesInRows(expected: readonly string[], columns: readonly string[]): string[] {
  const sought = soughtColumns(expected, columns)
  const matches = matchFields(soughtByName(sought), columns)
  return columns.map((column, at) => sought[matches.findIndex(([match]) => match === at)] ?? column)
}
