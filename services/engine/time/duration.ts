import { UsageError } from '../diagnostics/errors.js'

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 }

/**
 * A length of time: `'250ms'`, `'5s'`, `'1.5h'`, `'-1s'`, or a number of milliseconds.
 *
 * @example
 * const grace: Duration = '5s'
 */
export type Duration = `${number}${keyof typeof UNIT_MS}` | number

/** Whole milliseconds. `what` names the option for the error. */
export function toMillis(duration: Duration | string, what: string): number {
  if (typeof duration === 'number' && Number.isSafeInteger(duration)) return duration
  const match = /^(-?\d+(?:\.\d+)?)(ms|s|m|h|d|w)$/.exec(String(duration))
  const millis = match ? Number(match[1]) * UNIT_MS[match[2] as keyof typeof UNIT_MS] : Number.NaN
  if (!(Math.abs(millis - Math.round(millis)) < 1e-6)) {
    throw new UsageError(
      `${what}: "${duration}" is not a duration in whole milliseconds. Write it as 250ms, 5s, 1m, 2h, 1d or 1w.`,
    )
  }
  return Math.round(millis) + 0
}

/** A duration that may be zero, and no less. */
export function toLength(duration: Duration | string, what: string): number {
  const millis = toMillis(duration, what)
  if (millis < 0) throw new UsageError(`${what} cannot be negative.`)
  return millis
}

export function toPositiveMillis(duration: Duration | string, what: string): number {
  const millis = toMillis(duration, what)
  if (millis <= 0) throw new UsageError(`${what} must be longer than zero, not ${duration}.`)
  return millis
}

/** The shortest exact spelling, which `toMillis` reads back. */
export function formatDuration(millis: number): string {
  const unit = (['d', 'h', 'm', 's'] as const).find((name) => millis % UNIT_MS[name] === 0) ?? 'ms'
  return millis === 0 ? '0s' : `${millis / UNIT_MS[unit]}${unit}`
}
