/**
 * Encoders generated from a type. They throw at whatever does not fit, and the plain codec then words the error with
 * the field's path. In the code, `o` is the output and `d` the depth.
 */
import type { ByteWriter } from '../../engine/bytes/writer.js'
import { fieldCode } from '../../engine/values/codegen.js'
import { Code } from './code.js'
import { MAX_NESTING } from './limits.js'
import { valueToBytes } from './logical.js'
import type { AvroType, RecordType, ScalarType } from './types.js'
import { branchOf } from './unions.js'
import {
  fitDouble,
  fitFloat,
  fitInt,
  fitLong,
  fitScalar,
  fitString,
  isMapValue,
  isObject,
  symbolIndex,
} from './value-checks.js'

export type FastEncode = (value: unknown, out: ByteWriter) => void

const GIVE_UP = 'throw undefined;'

/** Beyond this, the zigzag form of a number is not exact as a double. */
const NARROW = 2 ** 52

export function writeLong(out: ByteWriter, value: number | bigint): void {
  const number = Number(value)
  if (Math.abs(number) < NARROW) {
    out.varint(number < 0 ? -2 * number - 1 : 2 * number)
    return
  }
  let zigzag = (BigInt(value) << 1n) ^ (BigInt(value) >> 63n)
  for (; zigzag > 127n; zigzag >>= 7n) out.byte(Number(zigzag & 127n) | 128)
  out.byte(Number(zigzag))
}

function writeString(out: ByteWriter, value: unknown): void {
  if (typeof value === 'string' && value.length < 64) {
    out.reserve(value.length + 1)
    out.bytes[out.length++] = value.length * 2
    if (out.ascii(value)) return
    out.length--
  }
  const text = fitString(value)
  const length = Buffer.byteLength(text)
  out.varint(length * 2)
  out.reserve(length)
  out.length += out.bytes.write(text, out.length)
}

function writeFloat(out: ByteWriter, value: unknown): void {
  out.reserve(4)
  out.view.setFloat32(out.length, fitFloat(value), true)
  out.length += 4
}

function writeBytes(out: ByteWriter, type: ScalarType, value: unknown): void {
  const bytes = valueToBytes(type, fitScalar(type, value))
  if (type.kind === 'bytes') out.varint(bytes.length * 2)
  out.append(bytes)
}

export function generateEncoder(type: AvroType): FastEncode {
  const code = new Code()
  return code.build(`(value, o) => { const d = 0; ${valueCode(code, type, 'value', 0)} }`)
}

function valueCode(code: Code, type: AvroType, value: string, depth: number): string {
  const call = (helper: unknown, ...values: string[]): string => `${code.bind(helper)}(${values.join(', ')})`
  const nested = `if (d > ${MAX_NESTING - depth - 1}) ${GIVE_UP}`
  switch (type.kind) {
    case 'null':
      return `if (${value} !== null) ${GIVE_UP}`
    case 'boolean':
      return `if (typeof ${value} !== 'boolean') ${GIVE_UP} o.byte(${value} ? 1 : 0);`
    case 'int':
      return `${call(writeLong, 'o', call(fitInt, value))};`
    case 'long':
      return `${call(writeLong, 'o', call(fitLong, value))};`
    case 'float':
      return `${call(writeFloat, 'o', value)};`
    case 'double':
      return `o.double(${call(fitDouble, value)});`
    case 'string':
      return `${call(writeString, 'o', value)};`
    case 'bytes':
    case 'fixed':
      return `${call(writeBytes, 'o', code.bind(type), value)};`
    case 'enum':
      return `o.varint(2 * ${call(symbolIndex, code.bind(type), value)});`
    case 'union': {
      const cases = type.branches.map((branch, index) => {
        return `case ${index}: { o.varint(${index * 2}); ${valueCode(code, branch, value, depth + 1)} break; }`
      })
      return `${nested} switch (${call(branchOf, code.bind(type), value)}) { ${cases.join('\n')} }`
    }
    case 'array':
    case 'map': {
      const [list, entry, item] = [code.variable(), code.variable(), code.variable()]
      const isMap = type.kind === 'map'
      return `${nested} if (!${call(isMap ? isMapValue : Array.isArray, value)}) ${GIVE_UP}
const ${list} = ${isMap ? `Object.keys(${value})` : value};
if (${list}.length > 0) o.varint(${list}.length * 2);
for (const ${entry} of ${list}) {
  ${isMap ? `${call(writeString, 'o', entry)};` : ''}
  const ${item} = ${isMap ? `${value}[${entry}]` : entry};
  ${valueCode(code, type.items, item, depth + 1)}
}
o.byte(0);`
    }
    case 'record':
      return `${code.declare(type, 'row, o, d', () => recordCode(code, type))}(${value}, o, d + ${depth});`
  }
}

function recordCode(code: Code, { fields }: RecordType): string {
  const writes = fields.map(({ name, type, makeDefault }) => {
    const value = code.variable()
    const fallback = makeDefault ? `if (${value} === undefined) ${value} = ${code.bind(makeDefault)}();` : ''
    return `let ${value} = ${fieldCode('row', name)}; ${fallback} ${valueCode(code, type, value, 0)}`
  })
  return `if (!${code.bind(isObject)}(row)) ${GIVE_UP}\n${writes.join('\n')}`
}
