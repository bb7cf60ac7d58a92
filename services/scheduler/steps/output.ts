import { TidemarkError } from '../../engine/diagnostics/errors.js'
import type { Secrets } from '../run/secrets.js'

const MOST_CHARACTERS = 1024 * 1024

/** A step's output as a rerun will read it from the history. What JSON would silently change is refused. */
export function storable(output: unknown, secrets: Secrets, what = 'output'): unknown {
  const text = JSON.stringify(output ?? null, function (this: Record<string, unknown>, key, value): unknown {
    const original = this[key]
    if (isJson(original) || (original === undefined && !Array.isArray(this))) return value
    // A build puts an underscore before the names of some classes.
    const kind = typeof original === 'object' ? original?.constructor?.name.replace(/^_/, '') : typeof original
    throw new TidemarkError(
      `Its ${what} holds ${typeof original === 'number' || original === undefined ? original : `a ${kind}`}` +
        `${key ? ` at "${key}"` : ''}, which the history cannot keep as JSON. Return it as text.`,
    )
  })
  if (text.length > MOST_CHARACTERS) {
    throw new TidemarkError(`Its ${what} is over 1 MiB of JSON. Write a file, and return its path.`)
  }
  secrets.refuseIn(what, text)
  return JSON.parse(text)
}

function isJson(value: unknown): boolean {
  if (typeof value !== 'object')
    return typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)
  return value === null || Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value))
}
