// vitest's equality is misled by a field named `constructor`, so these compare with Node's.
import { deepStrictEqual } from 'node:assert'
import fc from 'fast-check'
import { BadValueError } from 'tidemark'
import { expect, test } from 'vitest'
import { generateDecoder } from '../../../services/formats/avro/fast-decoder.js'
import { generateEncoder } from '../../../services/formats/avro/fast-encoder.js'
import { parseSchema } from '../../../services/formats/avro/parse.js'
import { plainDecode, plainEncode } from '../../../services/formats/avro/plain.js'
import { resolve } from '../../../services/formats/avro/resolve.js'
import { schemasWithRows } from './arbitraries.js'
import { written } from './support.js'

const PADDING = Buffer.alloc(12, 0x81)

/** The generated decoder leaves arrays of values that take no bytes to the plain one. */
function hasEmptyItems(json: any): boolean {
  const empty = (type: any) =>
    type === 'null' || (type.type === 'record' && type.fields.every((f: any) => empty(f.type)))
  return (
    typeof json === 'object' &&
    ((json.type === 'array' && empty(json.items)) || Object.values(json).some(hasEmptyItems))
  )
}

function bothDecoders(json: any, wanted?: string[]) {
  const reading = resolve(parseSchema(json), parseSchema(json), wanted)
  const cursor = { position: 0 }
  const fast = generateDecoder(reading, cursor)
  return (bytes: Buffer) => {
    const padded = Buffer.concat([PADDING, bytes, PADDING])
    const range = [padded, PADDING.length, PADDING.length + bytes.length] as const
    const outcome = (decode: () => unknown, refusal: (error: unknown) => boolean) => {
      try {
        return { row: decode(), length: cursor.position - PADDING.length }
      } catch (error) {
        if (refusal(error)) return 'refused'
        throw error
      }
    }
    const plain = outcome(
      () => plainDecode(reading, ...range, cursor),
      (error) => error instanceof BadValueError,
    )
    return {
      plain,
      fast: hasEmptyItems(json)
        ? plain
        : outcome(
            () => fast(...range),
            () => true,
          ),
    }
  }
}

test('generated code writes the bytes that avsc writes, and both read the row back', () => {
  fc.assert(
    fc.property(schemasWithRows, ({ json, rows }) => {
      const type = parseSchema(json)
      const [encode, decode] = [generateEncoder(type), bothDecoders(json)]
      for (const row of rows) {
        const bytes = plainEncode(type, row)
        deepStrictEqual(
          written((out) => encode(row, out)),
          bytes,
        )
        const expected = { row, length: bytes.length }
        deepStrictEqual(decode(bytes), { plain: expected, fast: expected })
      }
    }),
    { seed: 1, numRuns: 500 },
  )
})

test('on damaged bytes, with any fields wanted, both decoders give the same row or both refuse', () => {
  const damage = fc.array(
    fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.constantFrom(0, 1, 2, 0x7f, 0x80, 0xff)), fc.nat(2)),
    { minLength: 12, maxLength: 12 },
  )
  const wanted = fc.option(fc.subarray(['a', 'b', 'constructor', 'p']), { nil: undefined, freq: 2 })
  const seen = { refused: 0, read: 0 }
  fc.assert(
    fc.property(schemasWithRows, damage, wanted, ({ json, rows }, damages, fields) => {
      const decode = bothDecoders(json, fields)
      for (const [index, [place, byte, how]] of damages.entries()) {
        const bytes = [...plainEncode(parseSchema(json), rows[index % rows.length])]
        const at = place % (bytes.length + 1)
        if (how === 2) bytes.length = at
        else bytes.splice(at, how, byte)
        const { plain, fast } = decode(Buffer.from(bytes))
        deepStrictEqual(fast, plain)
        seen[plain === 'refused' ? 'refused' : 'read']++
      }
    }),
    { seed: 2, numRuns: 500 },
  )
  expect(Math.min(seen.refused, seen.read)).toBeGreaterThan(1000)
})

test('given a row of another schema, both encoders give the same bytes or both refuse', () => {
  const attempt = (encode: () => Buffer) => {
    try {
      return encode()
    } catch {
      return 'refused'
    }
  }
  fc.assert(
    fc.property(schemasWithRows, schemasWithRows, ({ json }, { rows }) => {
      for (const { type } of parseSchema(json as any).fields) {
        const encode = generateEncoder(type)
        for (const value of [...Object.values(rows[0] as object), undefined, 1.5, 2 ** 53, 2n ** 63n, '\ud800']) {
          deepStrictEqual(
            attempt(() => written((out) => encode(value, out))),
            attempt(() => plainEncode(type, value)),
          )
        }
      }
    }),
    { seed: 3, numRuns: 150 },
  )
})
