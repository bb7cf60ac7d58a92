/** A message's key and headers. They travel beside its row, in Kafka's own bytes, and are read only where they are needed. */
import { ByteReader } from '../bytes/reader.js'
import type { ByteWriter } from '../bytes/writer.js'

/** Stretches of `bytes`. Its owner reuses it for the next record, and later the bytes too. */
export interface Envelope {
  readonly bytes: Buffer
  readonly keyIsNull: boolean
  readonly keyStart: number
  readonly keyEnd: number
  readonly headerCount: number
  readonly headersStart: number
}

export type HeaderBytes = Pick<Envelope, 'bytes' | 'headerCount' | 'headersStart'>

export type Header = readonly [name: string, value: Uint8Array | null]

/** Headers that start so say where a record came from, and would mislead the next job if they were passed on. */
export const OWN_HEADERS = 'tidemark.'
const OWN = Buffer.from(OWN_HEADERS)

export function copyEnvelope({ bytes, keyIsNull, keyStart, keyEnd, headerCount, headersStart }: Envelope): Envelope {
  let end = headersStart
  for (let parts = 2 * headerCount; parts > 0; parts--) end = endOfPart(bytes, end)
  const key = bytes.subarray(keyStart, keyEnd)
  const own = Buffer.concat([key, bytes.subarray(headersStart, end)])
  return { bytes: own, keyIsNull, keyStart: 0, keyEnd: key.length, headerCount, headersStart: key.length }
}

/** Where the name or value that starts at `at` ends. It has its length before it, in zigzag form, with -1 for null. */
function endOfPart(bytes: Buffer, start: number): number {
  let at = start
  let length = bytes[at] & 0x7f
  for (let shift = 7; bytes[at++] > 0x7f; shift += 7) length |= (bytes[at] & 0x7f) << shift
  return length & 1 ? at : at + (length >>> 1)
}

const wordAt = (bytes: Buffer, at: number): number =>
  bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24)
const [OWN_FIRST, OWN_SECOND, OWN_LAST] = [wordAt(OWN, 0), wordAt(OWN, 4), OWN[8]]

/** For the name that starts at `at`. Ours are short enough for one byte to hold their length. */
function isOwn(bytes: Buffer, at: number): boolean {
  const fits = bytes[at] >= 2 * OWN.length && bytes[at] < 0x80
  return (
    fits && wordAt(bytes, at + 1) === OWN_FIRST && wordAt(bytes, at + 5) === OWN_SECOND && bytes[at + 9] === OWN_LAST
  )
}

/** Appends the headers that are not Tidemark's own, as they are, and gives their number. */
export function passHeaders({ bytes, headerCount, headersStart }: Envelope, out: ByteWriter): number {
  let count = 0
  for (let left = headerCount, at = headersStart; left > 0; left--) {
    const isPassed = !isOwn(bytes, at)
    // The usual record has one header, of our own, and its end does not matter.
    if (!isPassed && left === 1) break
    const end = endOfPart(bytes, endOfPart(bytes, at))
    if (isPassed) {
      out.append(bytes, at, end)
      count++
    }
    at = end
  }
  return count
}

/** The same headers, in order. Their values are views of the envelope's bytes. */
export function headersOf({ bytes, headerCount, headersStart }: HeaderBytes): [name: string, value: Buffer | null][] {
  const reader = new ByteReader(bytes, headersStart)
  const part = (): Buffer | null => {
    const length = reader.varint()
    if (length & 1) return null
    reader.at += length / 2
    return bytes.subarray(reader.at - length / 2, reader.at)
  }
  const all = Array.from({ length: headerCount }, (): [string, Buffer | null] => [String(part()), part()])
  return all.filter(([name]) => !name.startsWith(OWN_HEADERS))
}

export function writeHeaders(headers: readonly Header[], out: ByteWriter): void {
  for (const part of headers.flatMap(([name, value]) => [Buffer.from(name), value])) {
    out.varint(part === null ? 1 : part.length * 2)
    if (part !== null) out.append(part)
  }
}

const TRAILER_BYTES = 8

/** Appends the headers to an entry of a block, with their number and size last. Gives whether there were any. */
export function packHeaders(envelope: Envelope, out: ByteWriter): boolean {
  const start = out.length
  const count = passHeaders(envelope, out)
  if (count === 0) return false
  out.reserve(TRAILER_BYTES)
  out.view.setInt32(out.length, count, true)
  out.view.setInt32(out.length + 4, out.length - start, true)
  out.length += TRAILER_BYTES
  return true
}

/** For an entry that ends at `end`. */
export function unpackHeaders(bytes: Buffer, end: number): Envelope {
  const trailer = end - TRAILER_BYTES
  const headersStart = trailer - bytes.readInt32LE(trailer + 4)
  return { bytes, keyIsNull: true, keyStart: 0, keyEnd: 0, headerCount: bytes.readInt32LE(trailer), headersStart }
}
