/**
 * A key is one string that stands for the decoded values of the key fields, and sorts as they do. A single text is its
 * own key, which is the common case and costs nothing. Every other key starts with NUL and a tag.
 */
import { BadValueError } from '../diagnostics/errors.js'
import type { Row } from '../records/schema.js'
import { fieldReader, generate, pathCode } from '../values/codegen.js'
import { Decimal } from '../values/decimal.js'
import { exactInteger } from '../values/numeric.js'
import { NUMBER_TAG, SEVERAL_TAG, usualCompoundKey, usualTaskOf } from './fast-keys.js'
import { partitionOfText } from './murmur2.js'
import {
  escapedNumber,
  parseEscapedNumber,
  parseSortableNumber,
  SORTABLE_NUMBER_LENGTH,
  sortableNumber,
  sortableText,
} from './sortable.js'

export type Key = string

const NULL = '\0a'
const BOOLEAN = '\0b'
const SEVERAL = String.fromCharCode(0, SEVERAL_TAG)
const NUMBER = String.fromCharCode(0, NUMBER_TAG)
const TEXT = '\0s'
const BYTES = '\0x'
const NUMBER_END = NUMBER.length + SORTABLE_NUMBER_LENGTH

/** Ids recur. A key that was made before costs no allocation, and already has its hash for the Map that it is looked up in. */
const RECENT_NUMBERS = 4096
const recentNumbers = new Float64Array(RECENT_NUMBERS).fill(Number.NaN)
const recentKeys: Key[] = new Array(RECENT_NUMBERS).fill('')
/** For each, a count of tasks and its task among those. The count is 0 until that has been asked for. */
const recentTasks = new Int32Array(2 * RECENT_NUMBERS)
const lastNumber = { place: 0 }

function keyOfNumber(value: number): Key {
  const place = value & (RECENT_NUMBERS - 1)
  lastNumber.place = place
  if (recentNumbers[place] !== value) {
    recentNumbers[place] = value
    recentTasks[2 * place] = 0
    recentKeys[place] = NUMBER + sortableNumber(value)
  }
  return recentKeys[place]
}

/** With no zeros at the end of its fraction, so that equal decimals of any scale have the same. */
export function shortDigitsOf(value: Decimal): string {
  return value.scale > 0 ? value.toString().replace(/\.?0*$/, '') : value.toString()
}

export function keyOfValue(value: unknown): Key {
  if (typeof value === 'string') return value.charCodeAt(0) === 0 ? TEXT + value : value
  if (typeof value === 'number') return keyOfNumber(value)
  if (value === null || value === undefined) return NULL
  if (typeof value === 'bigint') return `${NUMBER}${sortableNumber(Number(value))}L${value}`
  if (typeof value === 'boolean') return BOOLEAN + Number(value)
  if (value instanceof Uint8Array) return BYTES + Buffer.from(value).toString('hex')
  if (value instanceof Decimal) return `${NUMBER}${sortableNumber(value.toNumber())}D${shortDigitsOf(value)}`
  throw new BadValueError('a key field must hold text, a number, a boolean, a decimal, bytes or null')
}

/** The last key of several numbers and texts that was made or read. One record's key is asked for its values several times on its way. */
const recent: { key: Key | undefined; values: readonly unknown[] } = { key: undefined, values: [] }

/** A copy with no negative zero. It holds any value from the start, as V8 would convert a list of small integers at its first time or text. */
function keptValues(values: readonly unknown[]): unknown[] {
  const kept: unknown[] = values.length === 2 ? [null, null] : [null]
  for (let at = 0; at < values.length; at++) kept[at] = values[at] === 0 ? 0 : values[at]
  return kept
}

export function keyOfValues(values: readonly unknown[]): Key {
  if (values.length === 1) return keyOfValue(values[0])
  if (values.length === 0) return SEVERAL
  const key = usualCompoundKey(values)
  if (key === undefined) return SEVERAL + values.map((value) => sortableText(keyOfValue(value))).join('')
  recent.key = key
  recent.values = keptValues(values)
  return key
}

/** What the keys of so many fields begin with, whose first values are these. The last field's text may be cut short. */
export function keyPrefixOf(values: readonly unknown[], fields: number): string {
  if (fields === 1) return keyOfValue(values[0])
  const key = SEVERAL + values.map((value) => sortableText(keyOfValue(value))).join('')
  return values.length === fields ? key.slice(0, -2) : key
}

export function valueOfKey(key: Key): unknown {
  if (key.charCodeAt(0) !== 0) return key
  if (key.length === NUMBER_END && isNumberKey(key)) return parseSortableNumber(key, NUMBER.length)
  switch (key.slice(0, 2)) {
    case NULL:
      return null
    case BOOLEAN:
      return key[2] === '1'
    case TEXT:
      return key.slice(2)
    case BYTES:
      return Buffer.from(key.slice(2), 'hex')
    default:
      return key[NUMBER_END] === 'L' ? BigInt(key.slice(NUMBER_END + 1)) : Decimal.from(key.slice(NUMBER_END + 1))
  }
}

const isCompound = (key: Key): boolean => key.charCodeAt(0) === 0 && key.charCodeAt(1) === SEVERAL_TAG
const unescaped = (text: string): string => (text.includes('\0') ? text.replaceAll('\0\x01', '\0') : text)

/** Where the end mark is of the field of a compound key that goes on at `from`. */
function endOfField(key: Key, from: number): number {
  let end = from
  while (end < key.length && (key.charCodeAt(end) !== 0 || key.charCodeAt(end + 1) === 1)) end++
  return end
}

const isEscapedNumber = (key: Key, at: number): boolean =>
  key.charCodeAt(at) === 0 && key.charCodeAt(at + 1) === 1 && key.charCodeAt(at + 2) === NUMBER_TAG

/** Adds the value of a compound key's field, and gives where its end mark is. */
function readField(key: Key, at: number, values: unknown[]): number {
  if (isEscapedNumber(key, at)) {
    const number = parseEscapedNumber(key, at + 3)
    // A bigint or a decimal has its digits after that.
    if (key.charCodeAt(escapedNumber.end) === 0) {
      values.push(number)
      return escapedNumber.end
    }
  }
  const end = endOfField(key, at)
  values.push(valueOfKey(unescaped(key.slice(at, end))))
  return end
}

const isNumberOrText = (value: unknown): boolean => typeof value === 'number' || typeof value === 'string'

/** One value for each key field. */
export function valuesOfKey(key: Key): readonly unknown[] {
  if (!isCompound(key)) return [valueOfKey(key)]
  if (key === recent.key) return recent.values
  const values: unknown[] = []
  for (let at = SEVERAL.length; at < key.length; ) at = readField(key, at, values) + 2
  if (values.every(isNumberOrText)) {
    recent.key = key
    recent.values = values
  }
  return values
}

export function keyReader(fields: readonly string[]): (row: Row) => Key {
  const values = fields.map((field) => pathCode('row', field)).join(', ')
  const code = fields.length === 1 ? `keyOfValue(${values})` : `keyOfValues([${values}])`
  return generate({ keyOfValue, keyOfValues }, `return (row) => ${code}`)
}

/** A row that lacks a key field altogether could replace no row, and no join could find it. */
export function tableKeyReader(fields: readonly string[]): (row: Row) => Key {
  const keyOf = keyReader(fields)
  const readers = fields.map(fieldReader)
  return (row) => {
    const key = keyOf(row)
    const lacking =
      key === NULL || (key !== recent.key && isCompound(key))
        ? readers.findIndex((read) => read(row) === undefined)
        : -1
    if (lacking >= 0) throw new BadValueError("is missing, and is the table's key", fields[lacking])
    return key
  }
}

export function isNumberKey(key: Key): boolean {
  return key.charCodeAt(0) === 0 && key.charCodeAt(1) === NUMBER_TAG
}

function asSafeNumber(value: unknown): unknown {
  return typeof value === 'bigint' ? exactInteger(value) : value
}

/** One id may come as an int and as a long. */
export function keyWithoutLongs(key: Key): Key {
  const isPlain = key.charCodeAt(0) !== 0 || (key.length === NUMBER_END && isNumberKey(key)) || !key.includes('L')
  return isPlain ? key : keyOfValues(valuesOfKey(key).map(asSafeNumber))
}

/**
 * Equal numbers of any type have one key in a join. Groups keep the difference, to give back the type they were given.
 * A key's text stays the same, and so does its task.
 */
export function joinKeyOf(key: Key): Key {
  if (key.charCodeAt(0) !== 0 || (key.length === NUMBER_END && isNumberKey(key))) return key
  if (key === recent.key) return key
  if (!key.includes('D') && !key.includes('L')) return key
  const values = valuesOfKey(key)
  if (!values.some((value) => typeof value === 'bigint' || value instanceof Decimal)) return key
  const plain = (value: unknown): unknown => {
    if (!(value instanceof Decimal)) return asSafeNumber(value)
    if (value.scale === 0) return asSafeNumber(value.unscaled)
    return String(value.toNumber()) === value.toString() ? value.toNumber() : value
  }
  return keyOfValues(values.map(plain))
}

/** The other keys that `joinKeyOf` makes this one of: those with some of its numbers as decimals. */
export function decimalSpellingsOf(key: Key): Key[] {
  let spellings: unknown[][] = [[]]
  for (const value of valuesOfKey(key)) {
    const ways = typeof value === 'bigint' || Number.isFinite(value) ? [value, Decimal.from(value as number)] : [value]
    spellings = spellings.flatMap((before) => ways.map((way) => [...before, way]))
  }
  return spellings.slice(1).map(keyOfValues)
}

/** Such a key matches nothing in a join. */
export function holdsNull(key: Key): boolean {
  return key.charCodeAt(0) === 0 && (key === NULL || (isCompound(key) && valuesOfKey(key).includes(null)))
}

/** For messages, and for choosing a task: what a producer would use as its string key. */
export function textOfKey(key: Key): string {
  if (key.charCodeAt(0) !== 0) return key
  const texts = valuesOfKey(key).map((value) => (value instanceof Buffer ? value.toString('hex') : String(value)))
  return texts.length === 1 ? texts[0] : JSON.stringify(texts)
}

/** Java's choice of partition for a string key, so that input keyed the usual way is already with its task. */
export function taskOfKey(key: Key, taskCount: number): number {
  if (taskCount === 1) return 0
  if (key.charCodeAt(0) !== 0) return partitionOfText(key, taskCount)
  const { place } = lastNumber
  if (key !== recentKeys[place]) return taskOfValues(key, valuesOfKey(key), taskCount)
  if (recentTasks[2 * place] !== taskCount) {
    recentTasks[2 * place] = taskCount
    recentTasks[2 * place + 1] = taskOfValues(key, [recentNumbers[place] + 0], taskCount)
  }
  return recentTasks[2 * place + 1]
}

function taskOfValues(key: Key, values: readonly unknown[], taskCount: number): number {
  return usualTaskOf(values, taskCount) ?? partitionOfText(textOfKey(key), taskCount)
}
