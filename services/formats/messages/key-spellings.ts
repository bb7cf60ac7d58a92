/** The ways in which producers spell a row's key fields in a message's key. */

import { isUtf8 } from 'node:buffer'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import { keyOfValues } from '../../engine/keys/keys.js'
import { exactInteger } from '../../engine/values/numeric.js'
import { isMapValue } from '../avro/value-checks.js'
import { isEnvelope, payloadOf } from '../json/connect.js'
import { parseExact, parseJson } from '../json/parse.js'
import type { KeyField } from './key-field.js'
import { isQuotesOnly, type KeyDecoder } from './keys.js'

/** The names are stored: never change them. */
export const SPELLINGS = ['struct', 'struct-numbers', 'json', 'plain', 'number', 'binary'] as const
export type Spelling = (typeof SPELLINGS)[number]

const STRUCT = /^Struct\{(.*)\}$/s

export class KeySpellings {
  private readonly typed: readonly (KeyField | undefined)[]

  constructor(
    private readonly decoder: KeyDecoder,
    private readonly fields: readonly string[],
  ) {
    this.typed = decoder.typed
  }

  /** The key fields' values, or undefined if the key is not spelt that way. It throws SchemaNeeded. */
  read(spelling: Spelling, key: Buffer): unknown[] | undefined {
    try {
      // As a table's sink writes text that is empty, or all quotes.
      if (spelling === 'plain' && key[0] === 0x22 && key.length > 1 && isQuotesOnly(key.toString()))
        return [key.toString().slice(2)]
      if (spelling === 'plain') return this.decoder.decode(key, 0, key.length)
      if (spelling === 'binary') return this.binary(key)
      if (!isText(key)) return undefined
      const text = key.toString()
      if (spelling === 'json') return /^[{"[]/.test(text) ? this.json(text) : undefined
      if (spelling === 'number') return this.fields.length === 1 ? this.fromTexts([text], true) : undefined
      return this.struct(text, spelling === 'struct-numbers')
    } catch (error) {
      if (error instanceof BadValueError) return undefined
      throw error
    }
  }

  /** Every reading of a key of which nothing is known, likeliest first. Throws BadValueError if there is none. */
  readings(key: Buffer): unknown[][] {
    const all = SPELLINGS.filter((spelling) => spelling !== 'binary' || !isText(key)).flatMap((spelling) => {
      const values = this.read(spelling, key)
      return values?.every(isKeyValue) ? [{ spelling, values }] : []
    })
    // Bytes that are no text may still be valid UTF-8, as a small number in Java's binary is, or spell a schema's id.
    const isDoubtful = all.length > 1 && all.at(-1)?.spelling === 'binary'
    const isAvro = isDoubtful && this.decoder.isAvro(key)
    const likely = isAvro ? (this.decoder.mayBeLong(key) ? all.slice(-1) : all.slice(0, -1)) : all
    const readings = (isDoubtful ? likely.toReversed() : likely).map(({ values }) => values)
    if (readings.length === 0) return [this.decoder.decode(key, 0, key.length)]
    return [...new Map(readings.map((values) => [keyOfValues(values), values])).values()]
  }

  /** As Java's `IntegerSerializer` and `LongSerializer` write. */
  private binary(key: Buffer): unknown[] | undefined {
    if (this.fields.length > 1 || (key.length !== 4 && key.length !== 8)) return undefined
    const value = key.length === 4 ? key.readInt32BE() : exactInteger(key.readBigInt64BE())
    return [this.typed[0] ? this.typed[0].fromAvro(value) : value]
  }

  private json(text: string): unknown[] {
    const [loose, exact] = [parseJson(text), parseExact(text)]
    const untyped = this.decoder.split(isEnvelope(loose) ? loose.payload : loose)
    const values = this.decoder.split(isEnvelope(exact) ? payloadOf(exact) : exact)
    return this.typed.map((field, index) => (field ? field.fromJson(values[index]) : untyped[index]))
  }

  /** As Kafka Connect's `StringConverter` writes a record: `Struct{id=7,region=EU}`. */
  private struct(text: string, numbers: boolean): unknown[] | undefined {
    const [, body] = STRUCT.exec(text) ?? []
    if (body === undefined) return undefined
    const members = body.split(/,(?=[\p{L}_][\p{L}\p{N}_]*=)/u).map((member) => member.split(/=(.*)/s, 2))
    return this.fromTexts(this.decoder.split(Object.fromEntries(members)) as string[], numbers)
  }

  private fromTexts(texts: readonly string[], numbers: boolean): unknown[] {
    return texts.map((text, index) => {
      const field = this.typed[index]
      if (field) return field.fromText(text)
      return numbers && /^(?:-?(?:0|[1-9]\d*)(?:\.\d+)?|true|false)$/.test(text) ? parseJson(text) : text
    })
  }
}

function isText(key: Buffer): boolean {
  return key.every((byte) => byte >= 0x20 || byte === 0x09 || byte === 0x0a) && isUtf8(key)
}

export function isKeyValue(value: unknown): boolean {
  return value !== undefined && !Array.isArray(value) && !isMapValue(value)
}
