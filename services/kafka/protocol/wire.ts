// Kafka's primitive types. Its newer, "flexible" messages write lengths as varints and end each structure with tags.
import { ByteWriter } from '../../engine/bytes/writer.js'

/** One request, and how to read its answer. */
export interface Call<T> {
  readonly apiKey: number
  readonly apiVersion: number
  readonly body: readonly Uint8Array[]
  decode(payload: Buffer): T | Promise<T>
  /** For how many milliseconds a quota now bars the connection. Only reading and writing have quotas that bar it for long. */
  throttleOf?(payload: Buffer): number
}

const TWO_32 = 2 ** 32

export function readInt64(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * TWO_32 + bytes.readUInt32BE(at + 4)
}

export function writeInt64(bytes: Buffer, at: number, value: number): void {
  bytes.writeInt32BE(Math.floor(value / TWO_32), at)
  bytes.writeUInt32BE(value >>> 0, at + 4)
}

export class WireWriter {
  private readonly out = new ByteWriter(256)
  private readonly chunks: Uint8Array[] = []

  constructor(private readonly flexible = false) {
    // The request header's own tags.
    this.tags()
  }

  private int(value: number, size: number): this {
    this.out.reserve(size)
    this.out.length = this.out.bytes.writeIntBE(value, this.out.length, size)
    return this
  }

  int8(value: number): this {
    return this.int(value, 1)
  }

  int16(value: number): this {
    return this.int(value, 2)
  }

  int32(value: number): this {
    return this.int(value, 4)
  }

  int64(value: number): this {
    return this.int32(Math.floor(value / TWO_32)).int32(value | 0)
  }

  private length(count: number, size: number): this {
    if (!this.flexible) return this.int(count, size)
    this.out.varint(count + 1)
    return this
  }

  string(text: string | null): this {
    this.length(text === null ? -1 : Buffer.byteLength(text), 2).out.utf8(text ?? '')
    return this
  }

  /** From Base64 for URLs, as Kafka's tools print it. */
  uuid(id: string): this {
    this.out.append(Buffer.from(id, 'base64url'))
    return this
  }

  /** Not copied: they go to the socket as they are. */
  bytes(bytes: Uint8Array): this {
    this.chunks.push(this.length(bytes.length, 4).out.take(), bytes)
    return this
  }

  array<T>(items: readonly T[], write: (item: T) => unknown): this {
    this.length(items.length, 4)
    for (const item of items) write(item)
    return this
  }

  tags(): this {
    return this.flexible ? this.int8(0) : this
  }

  finish(): Uint8Array[] {
    return [...this.chunks, this.tags().out.take()]
  }

  call<T>(apiKey: number, apiVersion: number, read: (reader: WireReader) => T): Call<T> {
    const decode = (payload: Buffer): T => read(new WireReader(payload, this.flexible))
    return { apiKey, apiVersion, body: this.finish(), decode }
  }
}

export class WireReader {
  private at = 0

  constructor(
    private readonly source: Buffer,
    private readonly flexible = false,
  ) {
    // The response header's own tags.
    this.tags()
  }

  private advance(count: number): number {
    if (this.at + count > this.source.length) throw new RangeError('the message ends too soon')
    this.at += count
    return this.at - count
  }

  skip(count: number): this {
    this.advance(count)
    return this
  }

  int16(): number {
    return this.source.readInt16BE(this.advance(2))
  }

  int32(): number {
    return this.source.readInt32BE(this.advance(4))
  }

  int64(): number {
    return readInt64(this.source, this.advance(8))
  }

  private varint(): number {
    let value = 0
    for (let scale = 1; ; scale *= 128) {
      const byte = this.source[this.advance(1)]
      value += (byte & 0x7f) * scale
      if (byte < 0x80) return value
    }
  }

  private slice(length: number): Buffer {
    return this.source.subarray(this.advance(Math.max(length, 0)), this.at)
  }

  /** Null is read as empty, here and for bytes and arrays. */
  string(): string {
    return this.slice(this.flexible ? this.varint() - 1 : this.int16()).toString()
  }

  uuid(): string {
    return this.slice(16).toString('base64url')
  }

  bytes(): Buffer {
    return this.slice(this.flexible ? this.varint() - 1 : this.int32())
  }

  array<T>(read: () => T): T[] {
    const items: T[] = []
    for (let left = this.flexible ? this.varint() - 1 : this.int32(); left > 0; left--) items.push(read())
    return items
  }

  /** An array of structures, each with its tags. */
  structs<T>(read: () => T, onTag?: (item: T, tag: number, field: Buffer) => void): T[] {
    return this.array(() => {
      const item = read()
      this.tags(onTag && ((tag, field) => onTag(item, tag, field)))
      return item
    })
  }

  private tags(onTag?: (tag: number, field: Buffer) => void): void {
    for (let left = this.flexible ? this.varint() : 0; left > 0; left--) {
      const tag = this.varint()
      const field = this.slice(this.varint())
      onTag?.(tag, field)
    }
  }
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): [key: K, items: T[]][] {
  const groups = new Map<K, T[]>()
  for (const item of items) {
    const key = keyOf(item)
    if (!groups.get(key)?.push(item)) groups.set(key, [item])
  }
  return [...groups]
}

/** Requests list partitions under their topics. */
export function byTopic<T extends { readonly topic: string }>(items: Iterable<T>): [topic: string, items: T[]][] {
  return groupBy(items, (item) => item.topic)
}
