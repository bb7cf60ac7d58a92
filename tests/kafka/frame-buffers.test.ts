import { expect, it } from 'vitest'
import { ByteWriter } from '../../services/engine/bytes/writer.js'
import { copyEnvelope, headersOf } from '../../services/engine/records/envelope.js'
import { AvroDecoder, AvroEncoder } from '../../services/formats/avro/codec.js'
import { parseSchema } from '../../services/formats/avro/parse.js'
import { envelopeOf, messageFieldAdder } from '../../services/formats/messages/message-fields.js'
import { holdFrameBuffer, releaseFrameBuffer, takeFrameBuffer } from '../../services/kafka/records/frame-buffers.js'

const LARGE = 3 * 2 ** 20
const HEADERS = [
  ['span', Buffer.of(1, 2)],
  ['empty', null],
] as const

it("uses an answer's memory again only when its last reader is done, and only once", () => {
  const frame = takeFrameBuffer(LARGE)
  const parts = [frame.subarray(0, 100), frame.subarray(100)]
  for (const part of parts) holdFrameBuffer(part)
  const isReused = (length = LARGE - 5) => takeFrameBuffer(length).buffer === frame.buffer
  releaseFrameBuffer(parts[0])
  expect(isReused()).toBe(false)
  releaseFrameBuffer(parts[1])
  expect([isReused(LARGE + 1), isReused(LARGE / 4), isReused(), isReused()]).toEqual([false, false, true, false])
})

it('takes back no memory that it did not give', () => {
  const other = Buffer.alloc(LARGE)
  holdFrameBuffer(other)
  releaseFrameBuffer(other)
  expect(takeFrameBuffer(LARGE).buffer === other.buffer).toBe(false)
})

it("leaves nothing that is kept of a message in its fetch's bytes", () => {
  const envelope = envelopeOf('key', HEADERS)
  const waiting = copyEnvelope(envelope)
  const place = { topic: 'in', partition: 0, offset: 0, timestamp: 0 }
  const row = messageFieldAdder({ as: 'meta', key: 'bytes', headers: 'bytes' })({}, envelope, () => null, place)

  const fields = [
    { name: 'bytes', type: 'bytes' },
    { name: 'fixed', type: { type: 'fixed', name: 'Pair', size: 2 } },
  ]
  const type = parseSchema({ type: 'record', name: 'Blobs', fields })
  const [given, out] = [{ bytes: Buffer.of(3), fixed: Buffer.of(4, 5) }, new ByteWriter()]
  new AvroEncoder(type).encode(given, out)
  const decoded = new AvroDecoder(type).decode(out.bytes, 0, out.length)

  envelope.bytes.fill(0)
  out.bytes.fill(0)
  expect([String(waiting.bytes.subarray(waiting.keyStart, waiting.keyEnd)), headersOf(waiting)]).toEqual([
    'key',
    HEADERS,
  ])
  expect(row.meta).toEqual({ ...place, key: Buffer.from('key'), headers: { span: Buffer.of(1, 2) } })
  expect(decoded).toEqual(given)
})
