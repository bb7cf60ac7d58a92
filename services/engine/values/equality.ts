import { isDeepStrictEqual } from 'node:util'
import type { Row } from '../records/schema.js'

/** Deep equality. It is asked of every changed row of a table, and most differ in a plain field, which this finds at once. */
export function sameValue(a: unknown, b: unknown): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null || a === b) return Object.is(a, b)
  if (a.constructor !== Object || b.constructor !== Object) return isDeepStrictEqual(a, b)
  let count = 0
  for (const name in a) {
    if (!sameValue((a as Row)[name], (b as Row)[name])) return false
    count++
  }
  return count === Object.keys(b).length
}
