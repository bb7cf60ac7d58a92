/**
 * Avro container files, a piece at a time. A reader given too few bytes returns undefined, unless `atEnd` says that
 * the file has no more: then the file is truncated. Errors are BadValueErrors whose reason follows the file's name.
 */
import { createHash } from 'node:crypto'
import { ByteWriter } from '../../engine/bytes/writer.js'
import { BadValueError, messageOf } from '../../engine/diagnostics/errors.js'
import type { AvroJson, Row } from '../../engine/records/schema.js'
import { EndsEarly, StrictTap } from './avsc.js'
import type { AvroDecoder } from './codec.js'
import { type BlockCodec, blockTooLarge, CODEC_NAMES, type CodecName, isCodecName } from './compression.js'
import { MAX_BLOCK_BYTES, MAX_EMPTY_VALUES, MAX_RECORD_BYTES } from './limits.js'
import { parseWriterSchema } from './parse.js'
import { schemaFromText, schemaToText } from './schema-text.js'
import { strictUtf8 } from './utf8.js'

export const CONTAINER_MAGIC: Buffer = Buffer.from('Obj\x01', 'latin1')
const SYNC_BYTES = 16

/** Plain data, so that it can be sent to a thread. */
export interface ContainerHeader {
  /** The writer's schema, already checked. Give it to `parseWriterSchema`. */
  readonly schema: AvroJson
  readonly codec: CodecName
  readonly sync: Uint8Array
  /** Where the first block starts. */
  readonly length: number
}

export interface ContainerBlock {
  readonly count: number
  /** Still compressed, and a view of the bytes given. */
  readonly data: Buffer
  /** Where the next block starts. */
  readonly next: number
}

function whole<T>(bytes: Buffer, start: number, atEnd: boolean, read: (tap: StrictTap) => T): T | undefined {
  const tap = new StrictTap(bytes, start)
  try {
    return read(tap)
  } catch (error) {
    if (!(error instanceof EndsEarly)) throw error
    if (atEnd) throw new BadValueError('is cut short: it ends in the middle of its header or of a block')
    return undefined
  }
}

function take(tap: StrictTap, length: number): Buffer {
  if (length < 0) throw new BadValueError('is damaged: it states a negative length')
  if (tap.pos + length > tap.buf.length) throw new EndsEarly()
  tap.pos += length
  return tap.buf.subarray(tap.pos - length, tap.pos)
}

export function readContainerHeader(bytes: Buffer, atEnd: boolean): ContainerHeader | undefined {
  if (bytes.subarray(0, 4).some((byte, index) => byte !== CONTAINER_MAGIC[index])) {
    throw new BadValueError('is not an Avro container file: it does not start with "Obj"')
  }
  const header = whole(bytes, CONTAINER_MAGIC.length, atEnd, (tap) => {
    const metadata = new Map(tap.items(() => [String(take(tap, tap.readInt())), take(tap, tap.readInt())] as const))
    const sync = Uint8Array.from(take(tap, SYNC_BYTES))
    return {
      schema: schemaOf(metadata.get('avro.schema')),
      codec: codecOf(metadata.get('avro.codec')),
      sync,
      length: tap.pos,
    }
  })
  if ((header?.length ?? bytes.length) <= MAX_RECORD_BYTES) return header
  throw new BadValueError(`has a header larger than ${MAX_RECORD_BYTES / 2 ** 20} MiB, the limit`)
}

function schemaOf(text: Buffer = Buffer.alloc(0)): AvroJson {
  try {
    const schema = schemaFromText(strictUtf8(text, 0, text.length))
    parseWriterSchema(schema)
    return schema
  } catch (error) {
    throw new BadValueError(`has no usable schema in its header (${messageOf(error)})`)
  }
}

function codecOf(text: Buffer | undefined): CodecName {
  const name = text?.toString('utf8', 0, 40) || 'null'
  if (isCodecName(name)) return name
  throw new BadValueError(`uses the codec ${JSON.stringify(name)}. Rewrite it with one of ${CODEC_NAMES.join(', ')}`)
}

/** The block that starts at `start`, with its sync marker checked. */
export function readBlock(bytes: Buffer, start: number, sync: Uint8Array, atEnd: boolean): ContainerBlock | undefined {
  return whole(bytes, start, atEnd, (tap) => {
    const [count, size] = [tap.readInt(), tap.readInt()]
    if (count < 0) throw new BadValueError('is damaged: a block has a negative count of records')
    if (size > MAX_BLOCK_BYTES) throw blockTooLarge()
    const data = take(tap, size)
    if (!take(tap, SYNC_BYTES).equals(sync))
      throw new BadValueError('is damaged: a block does not end with the sync marker')
    return { count, data, next: tap.pos }
  })
}

/** Gives each record of a decompressed block to `each`, and checks that they fill it. */
export function decodeBlock<Value = Row>(
  decoder: Pick<AvroDecoder<Value>, 'next' | 'position'>,
  data: Buffer,
  count: number,
  each: (row: Value) => void,
): void {
  if (count > Math.max(data.length, MAX_EMPTY_VALUES))
    throw new BadValueError('is damaged: a block counts more records than it has bytes')
  let at = 0
  for (let left = count; left > 0; left--) {
    const row = decoder.next(data, at, data.length)
    at = decoder.position
    each(row)
  }
  if (at !== data.length) throw new BadValueError('is damaged: a block has bytes left over after its records')
}

/** A file's header and its sync marker. The marker is a hash of the header, so that two runs write the same bytes. */
export function containerHeader(schema: AvroJson, codec: CodecName): { bytes: Buffer; sync: Buffer } {
  const out = new ByteWriter()
  const metadata = ['avro.schema', schemaToText(schema), 'avro.codec', codec]
  out.append(CONTAINER_MAGIC)
  out.varint(metadata.length)
  for (const text of metadata) {
    out.varint(Buffer.byteLength(text) * 2)
    out.utf8(text)
  }
  out.byte(0)
  const sync = createHash('sha256').update(out.bytes.subarray(0, out.length)).digest().subarray(0, SYNC_BYTES)
  out.append(sync)
  return { bytes: out.take(), sync }
}

/** Appends a block of `count` encoded records. */
export function writeBlock(out: ByteWriter, records: Buffer, count: number, codec: BlockCodec, sync: Uint8Array): void {
  if (records.length > MAX_BLOCK_BYTES) throw blockTooLarge()
  const data = codec.compress(records)
  out.varint(count * 2)
  out.varint(data.length * 2)
  out.append(data)
  out.append(sync)
}
