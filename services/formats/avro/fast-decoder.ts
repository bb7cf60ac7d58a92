/**
 * Decoders generated from a reading. They only recognise good data: at anything else they throw, and the plain codec
 * has the last word and words the error. In the code, `b` is the bytes, `p` the position, `e` their end and `d` the
 * depth. Reading a few bytes past `e` is harmless, since `p` is checked before anything is allocated, and at the end.
 */

import { TYPE_FIELD } from '../../engine/types/value-type.js'
import { leastValues } from './avsc.js'
import { Code, quote } from './code.js'
import { MAX_NESTING, MAX_VALUES } from './limits.js'
import { valueFromBytes } from './logical.js'
import type { Cursor } from './plain.js'
import { type Reading, type RecordReading, resolve } from './resolve.js'
import type { AvroType, ScalarType } from './types.js'
import { strictUtf8 } from './utf8.js'
import { fitDouble, longAsNumber, setEntry } from './value-checks.js'

export type FastDecode = (bytes: Buffer, start: number, end: number) => unknown

const GIVE_UP = 'throw undefined;'
const LOCALS = 'let c = 0, n = 0, hi = 0, s = 0;'

const words = new Int32Array(2)
const asDouble = new Float64Array(words.buffer)
const asFloat = new Float32Array(words.buffer)

const word = (at: number): string =>
  `b[p + ${at}] | b[p + ${at + 1}] << 8 | b[p + ${at + 2}] << 16 | b[p + ${at + 3}] << 24`

/** Up to four bytes of a varint, into `n`. `c` is the last byte read. */
const LOW_BITS = `c = b[p++]; n = c & 127;
if (c > 127) { c = b[p++]; n |= (c & 127) << 7;
if (c > 127) { c = b[p++]; n |= (c & 127) << 14;
if (c > 127) { c = b[p++]; n |= (c & 127) << 21; } } }`

const INT = `${LOW_BITS}
if (c > 127) { c = b[p++]; if (c > 15) ${GIVE_UP} n |= c << 28; }
n = (n >>> 1) ^ -(n & 1);`

const LENGTH = `${INT} if (n < 0 || n > e - p) ${GIVE_UP}`

/** A long of any size that starts at `start`. */
function wideLong(bytes: Buffer, start: number, end: number): bigint {
  let zigzag = 0n
  for (let at = end - 1; at >= start; at--) zigzag = (zigzag << 7n) | BigInt(bytes[at] & 127)
  return (zigzag >> 1n) ^ -(zigzag & 1n)
}

function takesNoBytes(type: AvroType): boolean {
  if (type.kind === 'record') return type.fields.every((field) => takesNoBytes(field.type))
  return type.kind === 'null' || (type.kind === 'fixed' && type.avsc.size === 0)
}

export function generateDecoder(reading: Reading, cursor: Cursor): FastDecode {
  const code = new Code()
  const generator = new Generator(code, code.bind(cursor))
  const body = generator.value(reading, 'row', 0)
  return code.build(`(b, p, e) => { ${LOCALS} const d = 0; let row; ${generator.values === undefined ? '' : `${generator.values}.count = 0;`}
    ${body}
if (p > e) ${GIVE_UP} ${code.bind(cursor)}.position = p; return row; }`)
}

/** Each method gives code that reads a value into the variable `into`, or with none only checks it and moves on. */
class Generator {
  private readonly skips = new Map<AvroType, Reading>()
  private outermost = true
  /** The name of what counts a record's values, if it has arrays or maps. */
  values: string | undefined

  constructor(
    private readonly code: Code,
    private readonly cursor: string,
  ) {}

  value(reading: Reading, into: string | undefined, depth: number): string {
    const outermost = this.outermost
    this.outermost = false
    const nested = `if (d > ${MAX_NESTING - depth - 1}) ${GIVE_UP}`
    switch (reading.kind) {
      case 'mismatch':
        return GIVE_UP
      case 'scalar':
        return this.scalar(reading.writer, reading.reader, into)
      case 'converted': {
        const read = this.scalar(reading.writer, { ...reading.writer, widens: true }, into)
        return into ? `${read} ${into} = ${this.code.bind(reading.convert)}(${into});` : read
      }
      case 'enum': {
        const symbol = `${this.code.bind(reading.symbols)}[n]`
        return `${INT} if (${symbol} === undefined) ${GIVE_UP} ${into ? `${into} = ${symbol};` : ''}`
      }
      case 'union': {
        const cases = reading.branches.map(
          (branch, at) => `case ${at}: { ${this.value(branch, into, depth + 1)} break; }`,
        )
        return `${nested} ${INT} switch (n) { ${cases.join('\n')} default: ${GIVE_UP} }`
      }
      case 'array':
      case 'map':
        return `${nested} ${this.collection(reading.kind, reading.items, into, depth + 1)}`
      case 'record':
        return outermost ? this.record(reading, into, depth) : this.recordCall(reading, into, depth)
    }
  }

  private recordCall(reading: RecordReading, into: string | undefined, depth: number): string {
    const read = this.code.declare(into ? reading : reading.writer, 'b, p, e, d', () => {
      return `${LOCALS} let row; ${this.record(reading, into && 'row', 0)} ${this.cursor}.position = p; return row;`
    })
    return `${into ? `${into} = ` : ''}${read}(b, p, e, d + ${depth}); p = ${this.cursor}.position;`
  }

  /** One object literal, so that every row of a schema has one hidden class. */
  private record({ writer, fields, tag }: RecordReading, into: string | undefined, depth: number): string {
    const kept = (into ? fields : []).map((field) => ({ ...field, variable: this.code.variable() }))
    const bySource = new Map(kept.map((field) => [field.source?.field, field]))
    const reads = writer.fields.map((written) => {
      const { source, variable } = bySource.get(written) ?? {}
      return source ? `let ${variable}; ${this.value(source.reading, variable, depth)}` : this.skip(written.type, depth)
    })
    const properties = kept.map(({ field, source, variable }) => {
      return `${quote(field.name)}: ${source ? variable : `${this.code.bind(field.makeDefault)}()`}`
    })
    if (tag !== undefined) properties.unshift(`${quote(TYPE_FIELD)}: ${quote(tag)}`)
    return `${reads.join('\n')}\n${into ? `${into} = { ${properties.join(', ')} };` : ''}`
  }

  private skip(type: AvroType, depth: number): string {
    if (!this.skips.has(type)) this.skips.set(type, resolve(type, type))
    return this.value(this.skips.get(type) as Reading, undefined, depth)
  }

  private collection(kind: 'array' | 'map', items: Reading, into: string | undefined, depth: number): string {
    if (kind === 'array' && takesNoBytes(items.writer)) return GIVE_UP
    const [left, key, item] = [this.code.variable(), this.code.variable(), this.code.variable()]
    this.values ??= this.code.bind({ count: 0 })
    const counted = `if ((${this.values}.count += ${left} * ${leastValues(items.writer.avsc)}) > ${MAX_VALUES}) ${GIVE_UP}`
    const readKey = `${LENGTH} ${into ? `const ${key} = ${this.code.bind(strictUtf8)}(b, p, p + n);` : ''} p += n;`
    const keep = kind === 'array' ? `${into}.push(${item});` : `${this.code.bind(setEntry)}(${into}, ${key}, ${item});`
    return `${into ? `${into} = ${kind === 'array' ? '[]' : '{}'};` : ''}
for (;;) {
  ${INT} if (n === 0) break;
  let ${left} = n; if (n < 0) { ${left} = -n; ${INT} }
  ${counted}
        for (; ${left} > 0; ${left}--) {
    if (p >= e) ${GIVE_UP}
    ${kind === 'map' ? readKey : ''}
    let ${item}; ${this.value(items, into && item, depth)}
    ${into ? keep : ''}
  }
}`
  }

  private scalar(writer: ScalarType, reader: ScalarType, into: string | undefined): string {
    const { code } = this
    const set = (value: string): string => (into ? `${into} = ${value};` : '')
    const load = (index: number): string => (into ? `${code.bind(words)}[${index}] = ${word(index * 4)};` : '')
    switch (writer.kind) {
      case 'null':
        return set('null')
      case 'boolean':
        return `c = b[p++]; if (c > 1) ${GIVE_UP} ${set('c === 1')}`
      case 'int':
        return `${INT} ${set(reader.big ? 'BigInt(n)' : 'n')}`
      case 'long':
        return this.long(reader, set)
      case 'float':
        return `${load(0)} ${set(`${code.bind(asFloat)}[0]`)} p += 4;`
      case 'double':
        return `${load(0)} ${load(1)} ${set(`${code.bind(asDouble)}[0]`)} p += 8;`
      default: {
        const length = writer.kind === 'fixed' ? `n = ${writer.avsc.size}; if (n > e - p) ${GIVE_UP}` : LENGTH
        const read =
          reader.kind === 'string' ? `${code.bind(strictUtf8)}(` : `${code.bind(valueFromBytes)}(${code.bind(reader)}, `
        return `${length} ${set(`${read}b, p, p + n)`)} p += n;`
      }
    }
  }

  /** Seven bytes hold 49 bits and an eighth below 16 makes 53, which a double holds with no BigInt. */
  private long(reader: ScalarType, set: (value: string) => string): string {
    const narrow = '(hi * 134217728 + (n >>> 1) + (n & 1)) * (1 - 2 * (n & 1))'
    const wide = `${this.code.bind(wideLong)}(b, s, p)`
    const asNumber = this.code.bind(reader.kind === 'long' ? longAsNumber : fitDouble)
    return `s = p; hi = 0; ${LOW_BITS}
if (c > 127) { c = b[p++]; hi = c & 127;
if (c > 127) { c = b[p++]; hi |= (c & 127) << 7;
if (c > 127) { c = b[p++]; hi |= (c & 127) << 14;
if (c > 127) { c = b[p++]; hi |= c << 21; } } } }
if (hi >= 1 << 25) {
  if (c > 127 && b[p++] > 127 && b[p++] > 1) ${GIVE_UP}
  ${set(reader.big ? wide : `${asNumber}(${wide}, ${reader.widens === true})`)}
} else { ${set(reader.big ? `BigInt(${narrow})` : narrow)} }`
  }
}
