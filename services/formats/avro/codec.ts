/** Avro values to and from bytes, with no framing: the generated code first, and the plain codec for what it gives up on. */
import { ByteWriter } from '../../engine/bytes/writer.js'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { Row } from '../../engine/records/schema.js'
import { EndsEarly } from './avsc.js'
import { type FastDecode, generateDecoder } from './fast-decoder.js'
import { type FastEncode, generateEncoder } from './fast-encoder.js'
import { MAX_RECORD_BYTES, tooLarge } from './limits.js'
import { plainDecode, plainEncode } from './plain.js'
import { type Reading, resolve } from './resolve.js'
import type { AvroType } from './types.js'

/** Reads what was written with `writer` as values of `reader`. Each method throws BadValueError. */
export class AvroDecoder<Value = Row> {
  /** Where the last value that was read ends. */
  position = 0
  private readonly reading: Reading
  private readonly fast: FastDecode

  /** With `wanted`, rows have only those fields. The others are checked for their structure, and skipped. */
  constructor(reader: AvroType, writer: AvroType = reader, wanted?: readonly string[]) {
    this.reading = resolve(reader, writer, wanted)
    this.fast = generateDecoder(this.reading, this)
  }

  /** The value that fills `bytes[start, end)`. */
  decode(bytes: Buffer, start = 0, end = bytes.length): Value {
    if (end - start > MAX_RECORD_BYTES) throw tooLarge()
    const value = this.next(bytes, start, end)
    if (this.position !== end) throw new BadValueError('has bytes left over after an Avro value of its schema')
    return value
  }

  /** The value that begins at `start`, where others may follow it before `end`. */
  next(bytes: Buffer, start: number, end: number): Value {
    const limit = end - start > MAX_RECORD_BYTES ? start + MAX_RECORD_BYTES : end
    try {
      return this.fast(bytes, start, limit) as Value
    } catch {
      return this.plain(bytes, start, limit, limit < end) as Value
    }
  }

  private plain(bytes: Buffer, start: number, end: number, cut: boolean): unknown {
    try {
      return plainDecode(this.reading, bytes, start, end, this)
    } catch (error) {
      throw cut && error instanceof EndsEarly ? tooLarge() : error
    }
  }
}

const NO_HEADER = Buffer.alloc(0)

export class AvroEncoder {
  private readonly fast: FastEncode

  constructor(private readonly type: AvroType) {
    this.fast = generateEncoder(type)
  }

  /**
   * Appends `header` and the value. If the value does not fit, this appends nothing and throws a BadValueError with
   * the field's path.
   */
  encode(value: unknown, out: ByteWriter, header: Uint8Array = NO_HEADER): void {
    const start = out.length
    try {
      out.append(header)
      this.fast(value, out)
    } catch {
      out.length = start
      out.append(Buffer.concat([header, plainEncode(this.type, value)]))
    }
    if (out.length - start - header.length <= MAX_RECORD_BYTES) return
    out.length = start
    throw tooLarge()
  }
}

/** Gives a value of `writer` as it would be read back as `reader`: checked, with its defaults, and with no other fields. */
export function conformer(reader: AvroType, writer: AvroType = reader): (value: unknown) => Row {
  const [encoder, decoder, out] = [new AvroEncoder(writer), new AvroDecoder(reader, writer), new ByteWriter()]
  return (value) => {
    out.length = 0
    encoder.encode(value, out)
    return decoder.decode(out.bytes, 0, out.length)
  }
}
