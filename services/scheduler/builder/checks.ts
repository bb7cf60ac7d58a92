/** Checks on what comes from plain JavaScript or a settings file, where a misspelt key would otherwise do nothing. */
import { UsageError } from '../../engine/diagnostics/errors.js'

export function checkKeys(what: string, value: unknown, known?: readonly string[]): void {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw new UsageError(`${what} must be an object, not ${JSON.stringify(value)}.`)
  }
  const unknown = Object.keys(value).find((key) => known && !known.includes(key))
  if (unknown !== undefined) throw new UsageError(`${what} has no option "${unknown}". It takes ${known?.join(', ')}.`)
}

export function checkWhole(what: string, value: unknown, least: number, most: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) return value
  throw new UsageError(`${what} must be a whole number from ${least} to ${most}, not ${JSON.stringify(value)}.`)
}

export function checkChoice<T extends string>(what: string, value: T | undefined, choices: readonly T[]): T {
  if (value === undefined) return choices[0]
  if (choices.includes(value)) return value
  throw new UsageError(`${what} must be one of ${choices.join(', ')}, not ${JSON.stringify(value)}.`)
}

export function checkWorkflowName(what: string, name: unknown): void {
  if (typeof name === 'string' && /^[A-Za-z0-9][\w.-]{0,99}$/.test(name)) return
  throw new UsageError(
    `${what} cannot be named ${JSON.stringify(name)}. Use up to 100 letters, digits, dots, dashes and underscores.`,
  )
}
