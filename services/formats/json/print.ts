/** Rows as JSON. A schema gives the fields and their order, and refuses the same values as it does in Avro. */
import type { ByteWriter } from '../../engine/bytes/writer.js'
import { TYPE_FIELD } from '../../engine/types/value-type.js'
import { appendingCode, fieldCode } from '../../engine/values/codegen.js'
import { Code, quote } from '../avro/code.js'
import { MAX_NESTING, MAX_RECORD_BYTES, tooDeep, tooLarge } from '../avro/limits.js'
import {
  type AvroType,
  fullNameOf,
  hasSeveralRecords,
  nameOf,
  type RecordType,
  type ScalarType,
} from '../avro/types.js'
import { branchOf } from '../avro/unions.js'
import {
  fitDouble,
  fitFloat,
  fitInt,
  fitLong,
  fitScalar,
  fitString,
  isMapValue,
  isObject,
  MAP_ENTRY,
  misfit,
  symbolIndex,
  within,
} from '../avro/value-checks.js'
import {
  formatDate,
  formatFloat32,
  formatTimeOfDay,
  formatTimestamp,
  writeDouble,
  writeTimestamp,
} from '../text/print.js'
import {
  COMMA,
  QUOTE,
  type WriteJson,
  writeJsonArray,
  writeJsonNumber,
  writeJsonObject,
  writeJsonString,
  writeJsonValue,
} from './print-any.js'
import { schemalessRowWriter } from './print-rows.js'

/**
 * Appends a value as compact JSON, with no newline. If the value does not fit, the printer appends nothing and throws
 * a BadValueError with the field's path.
 */
export function jsonPrinter(type: AvroType | undefined): (value: unknown, out: ByteWriter) => void {
  const write = type ? writerOf(type, new Map()) : schemalessRowWriter()
  return (value, out) => {
    const start = out.length
    try {
      write(out, value, 0)
      if (out.length - start > MAX_RECORD_BYTES) throw tooLarge()
    } catch (error) {
      out.length = start
      throw error
    }
  }
}

function writerOf(type: AvroType, records: Map<RecordType, WriteJson>): WriteJson {
  switch (type.kind) {
    case 'record':
      return records.get(type) ?? recordWriter(type, records)
    case 'enum':
      return (out, value) => writeJsonString(out, type.symbols[symbolIndex(type, value)])
    case 'union': {
      const branches = type.branches.map((branch) => writerOf(branch, records))
      if (!hasSeveralRecords(type)) return (out, value, depth) => branches[branchOf(type, value)](out, value, depth)
      const tags = type.branches.map((branch) =>
        branch.kind === 'record' ? `{${quote(TYPE_FIELD)}:${quote(fullNameOf(branch))}` : undefined,
      )
      return (out, value, depth) => {
        const branch = branchOf(type, value)
        const tag = tags[branch]
        if (tag !== undefined) out.utf8(tag)
        const start = out.length
        branches[branch](out, value, depth)
        if (tag === undefined) return
        // The record's own opening brace becomes the comma after the tag, or goes if it has no fields.
        if (out.length - start > 2) out.bytes[start] = COMMA
        else out.bytes[start] = out.bytes[--out.length]
      }
    }
    case 'array':
    case 'map': {
      const write = writerOf(type.items, records)
      return (out, value, depth) => {
        if (depth >= MAX_NESTING) throw tooDeep()
        if (type.kind === 'array' && Array.isArray(value)) writeJsonArray(out, value, write, depth)
        else if (type.kind === 'map' && isMapValue(value)) writeJsonObject(out, value, write, depth, MAP_ENTRY)
        else throw misfit(type.kind, value)
      }
    }
    default:
      return timeWriter(type) ?? scalarWriter(type)
  }
}

function recordWriter(type: RecordType, records: Map<RecordType, WriteJson>): WriteJson {
  let write: WriteJson
  // A recursive type reaches itself through this until its own code is built.
  records.set(type, (out, value, depth) => write(out, value, depth))
  const code = new Code()
  const writes = type.fields.map(({ name, type: held, makeDefault }, index) => {
    const fallback = makeDefault ? `if (value === undefined) value = ${code.bind(makeDefault)}();` : ''
    return `${appendingCode(`${index > 0 ? ',' : ''}${quote(name)}:`)}
field = ${quote(name)}; value = ${fieldCode('row', name)}; ${fallback}
${code.bind(writerOf(held, records))}(out, value, depth + 1);`
  })
  write = code.build(`(out, row, depth) => {
if (!${code.bind(isObject)}(row)) throw ${code.bind(misfit)}(${quote(nameOf(type))}, row);
if (depth >= ${MAX_NESTING}) throw ${code.bind(tooDeep)}();
let field, value;
${appendingCode('{')}
try { ${writes.join('\n')} } catch (error) { throw ${code.bind(within)}(field, error); }
${appendingCode('}')} }`)
  records.set(type, write)
  return write
}

function timeWriter({ logical }: ScalarType): WriteJson | undefined {
  if (logical?.name === 'date') return (out, value) => writeJsonString(out, formatDate(fitInt(value)))
  if (logical?.name === 'time')
    return (out, value) => writeJsonString(out, formatTimeOfDay(Number(fitLong(value)), logical.unit))
  if (logical?.name !== 'timestamp') return undefined
  const { unit, local } = logical
  if (unit !== 'millis' || local)
    return (out, value) => writeJsonString(out, formatTimestamp(fitLong(value), unit, local))
  return (out, value) => {
    out.byte(QUOTE)
    writeTimestamp(out, Number(fitLong(value)))
    out.byte(QUOTE)
  }
}

function scalarWriter(type: ScalarType): WriteJson {
  switch (type.kind) {
    case 'string':
      return (out, value) => writeJsonString(out, fitString(value))
    case 'int':
      return (out, value) => writeJsonNumber(out, fitInt(value))
    case 'double':
      return (out, value) => writeJsonNumber(out, fitDouble(value), writeDouble)
    case 'float':
      return (out, value) => writeJsonNumber(out, Number(formatFloat32(fitFloat(value))), writeDouble)
    default:
      return (out, value) => writeJsonValue(out, fitScalar(type, value))
  }
}
