export type { Duration } from './engine/duration.js'
export { BadValueError, CancelledError, TidemarkError, UsageError } from './engine/errors.js'
export { type Format, type Row, type Schema, schema } from './engine/schema.js'
export { Decimal } from './engine/values/decimal.js'
