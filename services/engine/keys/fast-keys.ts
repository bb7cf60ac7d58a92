/** The fast paths of keys, for fields that are numbers and short ASCII texts. Each gives undefined for any other. */
import { latin1Of } from '../bytes/native-text.js'
import { noteAscii } from '../bytes/recent-texts.js'
import { SHORT_TEXT } from '../bytes/writer.js'
import { partitionOfBytes } from './murmur2.js'
import { writeEscapedNumber } from './sortable.js'

export const SEVERAL_TAG = 'c'.charCodeAt(0)
export const NUMBER_TAG = 'n'.charCodeAt(0)

const scratch = Buffer.allocUnsafeSlow(512)
const scratchView = new DataView(scratch.buffer)
const LONGEST_TEXT = 100
/** What the longest field takes, with its marks. */
const FIELD_BYTES = LONGEST_TEXT + 8

/** As `keyOfValues`, for several. */
export function usualCompoundKey(values: readonly unknown[]): string | undefined {
  if (values.length * FIELD_BYTES > scratch.length) return undefined
  scratch[0] = 0
  scratch[1] = SEVERAL_TAG
  let at = 2
  for (const value of values) {
    if (typeof value === 'number') {
      scratch[at] = 0
      scratch[at + 1] = 1
      scratch[at + 2] = NUMBER_TAG
      at = writeEscapedNumber(scratch, at + 3, value)
    } else if (typeof value === 'string' && value.length <= LONGEST_TEXT) {
      for (let index = 0; index < value.length; index++) {
        const code = value.charCodeAt(index)
        if (code === 0 || code > 0x7f) return undefined
        scratch[at++] = code
      }
    } else return undefined
    scratch[at++] = 0
    scratch[at++] = 0
  }
  const key = latin1Of(scratch, 0, at)
  return at > SHORT_TEXT ? noteAscii(key, scratchView, 0) : key
}

/** Appends the digits of a whole number from zero up, and returns where they end. */
function writeDigits(value: number, start: number): number {
  let end = start + 1
  for (let limit = 10; limit <= value; limit *= 10) end++
  let rest = value
  let at = end
  for (; rest > 0x7fffffff; rest = Math.floor(rest / 10)) scratch[--at] = 0x30 + (rest % 10)
  for (let small = rest | 0; at > start; small = (small / 10) | 0) scratch[--at] = 0x30 + (small % 10)
  return end
}

const isWhole = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0

/** As `taskOfKey`, from the key's values. */
export function usualTaskOf(values: readonly unknown[], taskCount: number): number | undefined {
  if (values.length === 1)
    return isWhole(values[0]) ? partitionOfBytes(scratch, 0, writeDigits(values[0], 0), taskCount) : undefined
  if (values.length === 0 || values.length * FIELD_BYTES > scratch.length) return undefined
  let at = 0
  for (const value of values) {
    scratch[at] = at === 0 ? 0x5b : 0x2c
    scratch[at + 1] = 0x22
    at += 2
    if (isWhole(value)) at = writeDigits(value, at)
    else if (typeof value === 'string' && value.length <= LONGEST_TEXT) {
      for (let index = 0; index < value.length; index++) {
        const code = value.charCodeAt(index)
        if (code < 0x20 || code > 0x7e || code === 0x22 || code === 0x5c) return undefined
        scratch[at++] = code
      }
    } else return undefined
    scratch[at++] = 0x22
  }
  scratch[at++] = 0x5d
  return partitionOfBytes(scratch, 0, at, taskCount)
}
