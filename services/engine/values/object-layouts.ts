/**
 * The fast path of the value codec for objects. State holds a few lists of field names over and over, and each that recurs
 * is given code of its own. Objects that serve as dictionaries seldom recur, and stay with the plain path.
 */
import type { ByteReader } from '../bytes/reader.js'
import { ByteWriter } from '../bytes/writer.js'
import type { Row } from '../records/schema.js'
import { appendingCode, fieldCode, generate, hasFields, literalCode } from './codegen.js'

export interface ObjectLayout {
  readonly names: readonly string[]
  /** The names, as they are written. */
  readonly head: Buffer
  /** The names, and then the values. */
  write(out: ByteWriter, object: Row, depth: number): void
  readValues(reader: ByteReader): Row
}

export interface PlainCodec {
  writeNames(out: ByteWriter, names: readonly string[]): void
  writeValue(out: ByteWriter, value: unknown, depth: number): void
  readValue(reader: ByteReader): unknown
}

const PLACES = 1024
const TIMES_SEEN_NEEDED = 16
const MOST_LAYOUTS = 256
const MOST_NAMES = 128
/** Longer names are copied, and not spelt out in the code. */
const MOST_SPELT_BYTES = 256

/** A name counts by its length and its two ends. Those of an ASCII name can be read from its bytes too. */
function mix(hash: number, length: number, first: number, last: number): number {
  return Math.imul(hash ^ (length << 16) ^ (first << 8) ^ last, 0x9e3779b1) >>> 1
}

export class ObjectLayouts {
  private readonly layouts: (ObjectLayout | undefined)[] = new Array(PLACES).fill(undefined)
  /** For each place, the hash that was last seen there, and how many times running. */
  private readonly hashes = new Int32Array(PLACES)
  private readonly timesSeen = new Int32Array(PLACES)
  private count = 0
  /** By depth. The rows of a list are mostly alike. */
  private readonly latest: (ObjectLayout | undefined)[] = []

  constructor(private readonly plain: PlainCodec) {}

  of(object: Row, depth: number): ObjectLayout | undefined {
    const latest = this.latest[depth]
    if (latest !== undefined && hasFields(object, latest.names)) return latest
    this.latest[depth] = this.ofNames(Object.keys(object))
    return this.latest[depth]
  }

  /** Undefined until these names have come often enough. */
  ofNames(names: readonly string[]): ObjectLayout | undefined {
    if (names.length > MOST_NAMES) return undefined
    let hash = 0
    for (const name of names)
      hash = name === '' ? hash : mix(hash, name.length, name.charCodeAt(0), name.charCodeAt(name.length - 1))
    const place = (hash >>> 12) % PLACES
    const layout = this.layouts[place]
    if (layout === undefined) return this.sight(place, hash, names)
    let same = layout.names.length === names.length
    for (let at = 0; same && at < names.length; at++) same = layout.names[at] === names[at]
    return same ? layout : undefined
  }

  /** The layout of the names that the reader stands at. If there is one, the reader is moved past them. */
  at(reader: ByteReader): ObjectLayout | undefined {
    const { bytes, at: start } = reader
    if (bytes[start] > MOST_NAMES) return undefined
    let hash = 0
    for (let left = reader.varint(); left > 0; left--) {
      const length = reader.varint() >>> 1
      if (length > 0) hash = mix(hash, length, bytes[reader.at], bytes[reader.at + length - 1])
      reader.at += length
    }
    const layout = this.layouts[(hash >>> 12) % PLACES]
    if (layout !== undefined && layout.head.length === reader.at - start) {
      const { head } = layout
      let same = 0
      while (same < head.length && head[same] === bytes[start + same]) same++
      if (same === head.length) return layout
    }
    reader.at = start
    return undefined
  }

  private sight(place: number, hash: number, names: readonly string[]): ObjectLayout | undefined {
    this.timesSeen[place] = this.hashes[place] === hash ? this.timesSeen[place] + 1 : 1
    this.hashes[place] = hash
    if (this.timesSeen[place] < TIMES_SEEN_NEEDED || this.count === MOST_LAYOUTS) return undefined
    this.count++
    const { writeNames, writeValue, readValue } = this.plain
    const written = new ByteWriter(64)
    writeNames(written, names)
    const head = written.take()
    const writes = names.map((name) => `writeValue(out, ${fieldCode('object', name)}, depth)`)
    this.layouts[place] = generate<ObjectLayout>(
      { names, head, writeValue, readValue },
      `return {
        names,
        head,
        write(out, object, depth) { ${head.length <= MOST_SPELT_BYTES ? appendingCode(head) : 'out.append(head);'} ${writes.join('; ')} },
        readValues: (reader) => (${literalCode(names.map((name) => [name, 'readValue(reader)']))}),
      }`,
    )
    return this.layouts[place]
  }
}
