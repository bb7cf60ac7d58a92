/** JSON for values with no schema. Unlike `JSON.stringify`, it never writes null or `{}` for what it cannot hold. */
import { ByteWriter, SHORT_TEXT } from '../../engine/bytes/writer.js'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import { Decimal } from '../../engine/values/decimal.js'
import { MAX_NESTING, tooDeep } from '../avro/limits.js'
import { isMapValue, within } from '../avro/value-checks.js'
import { writeNumber } from '../text/print.js'
import { oddBytesOf } from './odd-bytes.js'

export const QUOTE = 0x22
export const COMMA = 0x2c
export const COLON = 0x3a
export const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('[]{}')

/** The fast path of a long text, which is written natively and then checked four bytes at a time. */
function writeLongString(out: ByteWriter, text: string): void {
  const start = out.length
  out.byte(QUOTE)
  let odd = out.longAscii(text) ? 0 : -1
  const { view, length } = out
  // The last word may overlap the one before.
  for (let at = start + 1; at < length; at += 4) odd |= oddBytesOf(view.getInt32(Math.min(at, length - 4), true))
  if (odd === 0) out.byte(QUOTE)
  else {
    out.length = start
    out.utf8(JSON.stringify(text))
  }
}

export function writeJsonString(out: ByteWriter, text: string): void {
  if (text.length > SHORT_TEXT) writeLongString(out, text)
  else writeShortString(out, text)
}

function writeShortString(out: ByteWriter, text: string): void {
  out.reserve(text.length + 2)
  const { bytes } = out
  let at = out.length
  bytes[at++] = QUOTE
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index)
    if (code < 0x20 || code > 0x7e || code === QUOTE || code === 0x5c) {
      out.utf8(JSON.stringify(text))
      return
    }
    bytes[at++] = code
  }
  bytes[at++] = QUOTE
  out.length = at
}

/** JSON has no NaN or infinity. They are written as strings, which a `float` or `double` field reads back. */
export function writeJsonNumber(out: ByteWriter, value: number, write = writeNumber): void {
  if (Number.isFinite(value)) write(out, value)
  else writeJsonString(out, String(value))
}

export function writeJsonValue(out: ByteWriter, value: unknown, depth = 0): void {
  if (typeof value === 'string') writeJsonString(out, value)
  else if (typeof value === 'number') writeJsonNumber(out, value)
  else if (value === null || value === undefined) out.utf8('null')
  else if (typeof value === 'boolean' || typeof value === 'bigint' || value instanceof Decimal) out.utf8(String(value))
  else if (value instanceof Uint8Array) writeJsonString(out, Buffer.from(value).toString('base64'))
  else if (value instanceof Date && !Number.isNaN(value.getTime())) writeJsonString(out, value.toISOString())
  else if (depth >= MAX_NESTING) throw tooDeep()
  else if (Array.isArray(value)) writeJsonArray(out, value, writeJsonValue, depth)
  else if (isMapValue(value)) writeJsonObject(out, value, writeJsonValue, depth)
  else throw new BadValueError(`is ${Object.prototype.toString.call(value)}, which JSON cannot hold`)
}

export type WriteJson = (out: ByteWriter, value: unknown, depth: number) => void

export function writeJsonArray(out: ByteWriter, items: readonly unknown[], write: WriteJson, depth: number): void {
  out.byte(OPEN_ARRAY)
  for (let index = 0; index < items.length; index++) {
    if (index > 0) out.byte(COMMA)
    try {
      write(out, items[index], depth + 1)
    } catch (error) {
      throw within(`[${index}]`, error)
    }
  }
  out.byte(CLOSE_ARRAY)
}

/** An error's path names the key, unless `step` stands for it. */
export function writeJsonObject(
  out: ByteWriter,
  object: Record<string, unknown>,
  write: WriteJson,
  depth: number,
  step?: string,
): void {
  out.byte(OPEN_OBJECT)
  const first = out.length
  for (const key of Object.keys(object)) {
    const value = object[key]
    if (value === undefined && step === undefined) continue
    if (out.length > first) out.byte(COMMA)
    writeJsonString(out, key)
    out.byte(COLON)
    try {
      write(out, value, depth + 1)
    } catch (error) {
      throw within(step ?? key, error)
    }
  }
  out.byte(CLOSE_OBJECT)
}

/** Compact JSON text, with bigints and decimals as exact numbers and bytes as base64. */
export function printJson(value: unknown): string {
  const out = new ByteWriter(256)
  writeJsonValue(out, value)
  return out.bytes.toString('utf8', 0, out.length)
}
