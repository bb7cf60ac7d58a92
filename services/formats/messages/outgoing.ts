/** A sink's row as a message: its key, value and headers. A live job, a replay, `verify` and the test driver all make it here. */
import { ByteWriter } from '../../engine/bytes/writer.js'
import { valuesOfKey } from '../../engine/keys/keys.js'
import type { Address } from '../../engine/operators/sink-addressing.js'
import { passHeaders, writeHeaders } from '../../engine/records/envelope.js'
import type { Stamp } from '../../engine/records/order.js'
import type { Row } from '../../engine/records/schema.js'
import type { MessageEncoder } from './codecs.js'
import { isQuotesOnly } from './keys.js'

/** The key is `bytes[0, keyEnd)`, the value `bytes[keyEnd, valueEnd)` and the headers `bytes[valueEnd, end)`. */
export class OutgoingMessage {
  hasKey = false
  hasValue = false
  keyEnd = 0
  valueEnd = 0
  headerCount = 0
  private readonly out = new ByteWriter()

  get bytes(): Buffer {
    return this.out.bytes
  }

  get end(): number {
    return this.out.length
  }

  /**
   * Takes the place of the last. A null row is a deletion. It throws as the encoder does.
   * `isTable`: a compacted topic refuses a record with no key, so a table's null key is an empty one. Empty text is then `""`, and text of quotes alone has two more.
   */
  make(encoder: MessageEncoder, isTable: boolean, row: Row | null, stamp: Stamp, address?: Address): void {
    const { out } = this
    const { envelope } = stamp
    const key = address?.key ?? (stamp.key === undefined ? undefined : valuesOfKey(stamp.key))
    out.length = 0
    if (key !== undefined) {
      this.hasKey = encoder.encodeKey(key, out) || isTable
      if (isTable && isQuotesOnly(key[0]) && out.length === key[0].length) out.utf8('""')
    } else if (envelope === undefined || envelope.keyIsNull) this.hasKey = isTable
    else {
      this.hasKey = true
      out.append(envelope.bytes, envelope.keyStart, envelope.keyEnd)
    }
    this.keyEnd = out.length
    this.hasValue = row !== null
    if (row !== null) encoder.encode(row, out)
    this.valueEnd = out.length
    const headers = address?.headers
    if (headers !== undefined) writeHeaders(headers, out)
    this.headerCount = headers?.length ?? (envelope === undefined ? 0 : passHeaders(envelope, out))
  }
}
