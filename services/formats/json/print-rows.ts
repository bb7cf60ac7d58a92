/** The fast path of JSON for rows with no schema: each list of field names that occurs is given code of its own. */
import type { ByteWriter } from '../../engine/bytes/writer.js'
import type { Row } from '../../engine/records/schema.js'
import { appendingCode, fieldCode } from '../../engine/values/codegen.js'
import { PLAIN_SHAPE, type RowShape, shapeOf } from '../../engine/values/row-shape.js'
import { Code, quote } from '../avro/code.js'
import { within } from '../avro/value-checks.js'
import { OPEN_OBJECT, type WriteJson, writeJsonValue } from './print-any.js'

/** Each field is written with a comma before it, and the first of those then becomes the brace. */
function writerOf({ names }: RowShape): WriteJson {
  if (names === null) return writeJsonValue
  const code = new Code()
  const writes = names.map(
    (name) => `value = ${fieldCode('row', name)};
      if (value !== undefined) { field = ${quote(name)}; ${appendingCode(`,${quote(name)}:`)} ${code.bind(writeJsonValue)}(out, value, 1); }`,
  )
  return code.build(`(out, row) => {
    const start = out.length;
    let field, value;
    try { ${writes.join('\n')} } catch (error) { throw ${code.bind(within)}(field, error); }
    if (out.length === start) out.byte(0);
    out.bytes[start] = ${OPEN_OBJECT};
    ${appendingCode('}')} }`)
}

const writers = new WeakMap<RowShape, WriteJson>()

/** As `writeJsonValue` at the top of a record. */
export function schemalessRowWriter(): WriteJson {
  let shape = PLAIN_SHAPE
  let write: WriteJson = writeJsonValue
  return (out: ByteWriter, value) => {
    if (value === null || typeof value !== 'object' || Object.getPrototypeOf(value) !== Object.prototype)
      return writeJsonValue(out, value)
    const found = shapeOf(value as Row, shape)
    if (found !== shape) {
      shape = found
      write = writers.get(found) ?? writerOf(found)
      writers.set(found, write)
    }
    write(out, value, 0)
  }
}
