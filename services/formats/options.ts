/** A misspelt option of a format, or a value that it does not have, would leave the default in force. */

import { checkOptions } from '../engine/diagnostics/check-options.js'
import { UsageError } from '../engine/diagnostics/errors.js'

export const TIME_OPTIONS = ['zone', 'dateOrder', 'clockChange', 'truncateTimes', 'epochUnit'] as const

const BOOLEAN = [true, false]
const CHOICES: Readonly<Record<string, readonly unknown[]>> = {
  dateOrder: ['day-first', 'month-first'],
  clockChange: ['earlier', 'later'],
  epochUnit: ['seconds', 'millis', 'micros', 'nanos', 'yyyymmdd'],
  decimal: ['.', ','],
  quote: ['"', "'", false],
  escape: ['\\', '"'],
  truncateTimes: BOOLEAN,
  header: BOOLEAN,
  trim: BOOLEAN,
  keepTotals: BOOLEAN,
  repeatsHeader: BOOLEAN,
  guardFormulas: BOOLEAN,
  partitions: BOOLEAN,
  skipPartitions: BOOLEAN,
}
const LISTS = ['columns', 'numbers', 'nulls']

export function checkFormatOptions<O extends object>(
  format: string,
  options: O,
  known: readonly (keyof O & string)[],
): void {
  checkOptions(`${format}()`, options, [...known])
  for (const [name, value] of Object.entries(options)) {
    const choices = CHOICES[name]
    const fits = choices?.includes(value) ?? (!LISTS.includes(name) || Array.isArray(value))
    if (fits || value === undefined) continue
    const wanted = choices?.map((choice) => JSON.stringify(choice)).join(' or ') ?? 'a list'
    throw new UsageError(`The ${name} of ${format}() is ${wanted}, not ${JSON.stringify(value)}.`)
  }
}
