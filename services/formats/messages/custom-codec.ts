/** Values in a format of the user's own. With a schema, rows pass through it on their way, so they are what their type says. */
import type { ByteWriter } from '../../engine/bytes/writer.js'
import { BadValueError, OtherTypeError, UsageError } from '../../engine/diagnostics/errors.js'
import { asRow, FunctionError } from '../../engine/operators/step-errors.js'
import type { AvroRecord, Row } from '../../engine/records/schema.js'
import { describeType } from '../../engine/values/numeric.js'
import { conformer } from '../avro/codec.js'
import { parseSchema } from '../avro/parse.js'
import type { CodecMessages } from './formats.js'

const conformerTo = (schema: AvroRecord | undefined): ((row: Row) => Row) =>
  schema ? conformer(parseSchema(schema)) : (row) => ({ ...row })

function guarded<T>(name: string, apply: object, work: () => T): T {
  try {
    return work()
  } catch (error) {
    throw error instanceof BadValueError ? error : new FunctionError(`the codec's ${name}`, error, apply)
  }
}

export function customDecoder(
  { decode }: CodecMessages,
  schema?: AvroRecord,
): (bytes: Buffer, start: number, end: number) => Row {
  if (decode === undefined) throw new UsageError('The codec has no decode function, so it can only be written.')
  const conform = conformerTo(schema)
  const other = new OtherTypeError(
    "is nothing that its codec reads. To pass such records over, give the source otherTypes: 'skip'",
  )
  return (bytes, start, end) =>
    conform(
      guarded('decode', decode, () => {
        // A copy: a bad record is kept as it came, and a row must not keep a part of its fetch.
        const row = decode(Buffer.from(bytes.subarray(start, end)))
        if (row === null) throw other
        return asRow(row)
      }),
    )
}

export function customEncoder({ encode }: CodecMessages, schema?: AvroRecord): (row: Row, out: ByteWriter) => void {
  if (encode === undefined) throw new UsageError('The codec has no encode function, so it can only be read.')
  const conform = conformerTo(schema)
  return (given, out) => {
    const row = conform(given)
    guarded('encode', encode, () => {
      const bytes: unknown = encode(row as never)
      if (!(bytes instanceof Uint8Array))
        throw new TypeError(`it gave ${describeType(bytes)}, and a value must be bytes`)
      out.append(bytes)
    })
  }
}
