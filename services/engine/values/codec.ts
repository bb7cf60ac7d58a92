/**
 * Values as bytes, for the shuffle and for state. A value must come back exactly as it went in, or a restore would change
 * the answer. MessagePack libraries drop the sign of zero, rename `__proto__` and replace lone surrogates, so this is ours.
 */
import { utf8Of } from '../bytes/native-text.js'
import { ByteReader } from '../bytes/reader.js'
import { noteAscii } from '../bytes/recent-texts.js'
import { shortAscii } from '../bytes/text.js'
import { ByteWriter, putVarint, SHORT_TEXT, VARINT_ROOM } from '../bytes/writer.js'
import { BadValueError } from '../diagnostics/errors.js'
import type { Row } from '../records/schema.js'
import { Decimal } from './decimal.js'
import { ObjectLayouts } from './object-layouts.js'

// Stored in changelogs: never renumber.
const NULL = 0
const UNDEFINED = 1
const FALSE = 2
const TRUE = 3
const NATURAL = 4
const DOUBLE = 5
const TEXT = 6
const LONG = 7
const BIG_INTEGER = 8
const BYTES = 9
const ARRAY = 10
const OBJECT = 11
const MAP = 12
const SET = 13
const DATE = 14
const DECIMAL = 15
const ASCENDING = 16

const MAX_DEPTH = 200

/** Before it comes its byte length times two, plus one for UTF-16, which only a text with a lone surrogate needs. */
export function writeText(out: ByteWriter, text: string): void {
  const start = out.length
  if (text.length <= SHORT_TEXT) {
    out.reserve(text.length + 1)
    out.bytes[out.length++] = text.length * 2
    if (out.ascii(text)) return
  } else {
    out.varint(text.length * 2)
    if (out.longAscii(text)) return
  }
  out.length = start
  const encoding = text.isWellFormed() ? 'utf8' : 'utf16le'
  const length = Buffer.byteLength(text, encoding)
  out.varint(length * 2 + (encoding === 'utf8' ? 0 : 1))
  out.reserve(length)
  out.length += out.bytes.write(text, out.length, encoding)
}

export function readText(reader: ByteReader): string {
  const header = reader.varint()
  const start = reader.at
  const end = start + (header >>> 1)
  reader.at = end
  if (header & 1) return reader.bytes.toString('utf16le', start, end)
  return shortAscii(reader.bytes, start, end) ?? longText(reader, start, end)
}

/** The bytes are UTF-8 of our own writing, so they are ASCII if each makes a character. */
function longText({ bytes, view }: ByteReader, start: number, end: number): string {
  const text = utf8Of(bytes, start, end)
  return text.length === end - start ? noteAscii(text, view, start) : text
}

export function writeValue(out: ByteWriter, value: unknown, depth = 0): void {
  out.reserve(1 + VARINT_ROOM)
  const { bytes, view, length: at } = out
  if (typeof value === 'number') {
    const isNatural = (value | 0) === value && (value > 0 || Object.is(value, 0))
    bytes[at] = isNatural ? NATURAL : DOUBLE
    if (isNatural) out.length = putVarint(view, at + 1, value | 0)
    else {
      view.setFloat64(at + 1, value, true)
      out.length = at + 9
    }
  } else if (typeof value === 'string' || value === null) {
    bytes[at] = value === null ? NULL : TEXT
    out.length = at + 1
    if (value !== null) writeText(out, value)
  } else writeOther(out, value, depth)
}

function writeOther(out: ByteWriter, value: NonNullable<unknown> | undefined, depth: number): void {
  if (value === undefined) out.byte(UNDEFINED)
  else if (typeof value === 'boolean') out.byte(value ? TRUE : FALSE)
  else if (typeof value === 'bigint') writeBigInt(out, value)
  else if (typeof value !== 'object') throw unstorable(`a ${typeof value}`)
  else if (depth > MAX_DEPTH) throw new BadValueError(`refers to itself, or is nested more than ${MAX_DEPTH} deep`)
  else if (Array.isArray(value)) writeItems(out, ARRAY, value, depth)
  else if (isPlainObject(value)) writeObject(out, value, depth)
  else if (value instanceof Uint8Array) {
    out.byte(BYTES)
    out.varint(value.length)
    out.append(value)
  } else if (value instanceof Decimal) writeItems(out, DECIMAL, [value.unscaled, value.scale], depth)
  else if (value instanceof Map) writeItems(out, MAP, [...value], depth)
  else if (value instanceof Set) writeItems(out, SET, [...value], depth)
  else if (value instanceof Date) {
    out.byte(DATE)
    out.double(value.getTime())
  } else throw unstorable(`an instance of ${value.constructor?.name}`)
}

export function isPlainObject(value: object): value is Row {
  const prototype = Object.getPrototypeOf(value)
  return prototype === Object.prototype || prototype === null
}

function unstorable(what: string): BadValueError {
  return new BadValueError(
    `holds ${what}, which cannot be stored. Use plain objects, arrays, Map, Set, Date, Buffer or Decimal`,
  )
}

function writeBigInt(out: ByteWriter, value: bigint): void {
  if (BigInt.asIntN(64, value) === value) {
    out.reserve(9)
    out.byte(LONG)
    out.view.setBigInt64(out.length, value, true)
    out.length += 8
  } else {
    out.byte(BIG_INTEGER)
    writeText(out, String(value))
  }
}

function writeItems(out: ByteWriter, tag: number, items: readonly unknown[], depth: number): void {
  out.byte(tag)
  out.varint(items.length)
  for (let at = 0; at < items.length; at++) writeValue(out, items[at], depth + 1)
}

/**
 * As `writeValue`, but each item that is a sorted list of ids takes a byte or two for each, as the gaps between them. A row is never
 * written so, as a `call`'s idempotency key is a hash of its bytes.
 */
export function writeStates(out: ByteWriter, states: readonly unknown[]): void {
  out.byte(ARRAY)
  out.varint(states.length)
  for (let at = 0; at < states.length; at++) {
    const state = states[at]
    if (!Array.isArray(state) || !writeAscending(out, state)) writeValue(out, state, 1)
  }
}

/** It writes nothing for any other list. */
function writeAscending(out: ByteWriter, items: readonly unknown[]): boolean {
  if (items.length < 2 || typeof items[0] !== 'number' || typeof items[1] !== 'number') return false
  out.reserve(1 + VARINT_ROOM * (items.length + 1))
  const { view } = out
  view.setUint8(out.length, ASCENDING)
  let to = putVarint(view, out.length + 1, items.length)
  for (let at = 0, last = 0; at < items.length; at++) {
    const item = items[at] as number
    if (!Number.isSafeInteger(item) || item <= last) return false
    to = putVarint(view, to, item - last)
    last = item
  }
  out.length = to
  return true
}

/** The list has an allocation site of its own, so that it stays one of small integers. */
function readAscending(reader: ByteReader): number[] {
  const items: number[] = []
  for (let left = reader.varint(), last = 0; left > 0; left--) {
    last += reader.varint()
    items.push(last)
  }
  return items
}

const layouts = new ObjectLayouts({ writeNames, writeValue, readValue })

function writeNames(out: ByteWriter, names: readonly string[]): void {
  out.varint(names.length)
  for (const name of names) writeText(out, name)
}

/** All the names come first, and then the values. */
function writeObject(out: ByteWriter, object: Row, depth: number): void {
  const layout = layouts.of(object, depth)
  out.byte(OBJECT)
  if (layout === undefined) {
    const names = Object.keys(object)
    writeNames(out, names)
    for (const name of names) writeValue(out, object[name], depth + 1)
  } else {
    layout.write(out, object, depth + 1)
  }
}

export function readValue(reader: ByteReader): unknown {
  const tag = reader.byte()
  if (tag === DOUBLE) return reader.double()
  if (tag === NATURAL) return reader.varint()
  if (tag === TEXT) return readText(reader)
  return tag === NULL ? null : readOther(reader, tag)
}

function readOther(reader: ByteReader, tag: number): unknown {
  switch (tag) {
    case UNDEFINED:
      return undefined
    case FALSE:
    case TRUE:
      return tag === TRUE
    case LONG:
      reader.at += 8
      return reader.view.getBigInt64(reader.at - 8, true)
    case BIG_INTEGER:
      return BigInt(readText(reader))
    case BYTES:
      return reader.copy(reader.varint())
    case ARRAY:
      return readItems(reader)
    case ASCENDING:
      return readAscending(reader)
    case OBJECT:
      return readObject(reader)
    case MAP:
      return new Map(readItems(reader) as [unknown, unknown][])
    case SET:
      return new Set(readItems(reader))
    case DATE:
      return new Date(reader.double())
    case DECIMAL:
      return new Decimal(...(readItems(reader) as [bigint, number]))
    default:
      throw new Error(`Stored bytes hold the unknown tag ${tag}`)
  }
}

function readItems(reader: ByteReader): unknown[] {
  const count = reader.varint()
  const items: unknown[] = []
  while (items.length < count) items.push(readValue(reader))
  return items
}

function readObject(reader: ByteReader): Row {
  const known = layouts.at(reader)
  if (known !== undefined) return known.readValues(reader)
  const names: string[] = []
  for (let left = reader.varint(); left > 0; left--) names.push(readText(reader))
  const layout = layouts.ofNames(names)
  if (layout !== undefined) return layout.readValues(reader)
  const object: Row = {}
  for (const name of names) {
    const value = readValue(reader)
    if (name !== '__proto__') object[name] = value
    else Object.defineProperty(object, name, { value, enumerable: true, writable: true, configurable: true })
  }
  return object
}

const scratch = new ByteWriter()

export function encodeValue(value: unknown): Buffer {
  scratch.length = 0
  writeValue(scratch, value)
  return Buffer.from(scratch.bytes.subarray(0, scratch.length))
}

export function decodeValue(bytes: Buffer): unknown {
  return readValue(new ByteReader(bytes))
}

const SHALLOW_DEPTH = 3

/** A copy of plain objects with plain values, as most rows are. Undefined for anything else. */
function copyOfUsual(value: object, depth: number): Row | undefined {
  if (depth > SHALLOW_DEPTH || Object.getPrototypeOf(value) !== Object.prototype) return undefined
  const copy: Row = { ...value }
  for (const name in copy) {
    const held = copy[name]
    const type = typeof held
    if (type === 'number' || type === 'string' || type === 'bigint' || type === 'boolean' || held === null) continue
    const inner = type === 'object' && name !== '__proto__' ? copyOfUsual(held as object, depth + 1) : undefined
    if (inner === undefined) return undefined
    copy[name] = inner
  }
  return copy
}

/** A value that is kept while user code goes on is copied, so that changing the original cannot reach it. */
export function copyValue<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value
  const usual = copyOfUsual(value, 1)
  if (usual !== undefined) return usual as T
  scratch.length = 0
  writeValue(scratch, value)
  return readValue(new ByteReader(scratch.bytes)) as T
}
