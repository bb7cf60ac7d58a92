import { BadValueError } from '../../engine/diagnostics/errors.js'

/** One record, as Avro or as JSON. */
export const MAX_RECORD_BYTES = 16 * 2 ** 20
/** One block of a container file, compressed or not. */
export const MAX_BLOCK_BYTES = 64 * 2 ** 20
/** Levels of arrays, maps and unions in Avro, and of arrays and objects in JSON. */
export const MAX_NESTING = 100
/** Values that take no bytes, such as nulls in an array. The bytes left cannot bound their count. */
export const MAX_EMPTY_VALUES = 65_536

/** In one record that is read. A few kilobytes, compressed, can hold enough empty objects to fill a thread's heap. */
export const MAX_VALUES = 1_000_000

export function tooManyValues(): BadValueError {
  return new BadValueError(`holds more than ${MAX_VALUES} values, the limit for one record`)
}

export function tooLarge(): BadValueError {
  return new BadValueError(`is larger than ${MAX_RECORD_BYTES / 2 ** 20} MiB, the limit for one record`)
}

export function tooDeep(): BadValueError {
  return new BadValueError(`is nested more than ${MAX_NESTING} levels deep`)
}
