/** How large compressed bytes become, read from their headers alone, since the libraries that inflate them take no limit. */

/** A raw snappy block begins with its plain length, as a varint. */
export function snappyLength(block: Buffer): number {
  let length = 0
  for (let at = 0; at < 5; at++) {
    length += (block[at] & 0x7f) * 128 ** at
    if (block[at] < 0x80) break
  }
  return length
}

const ZSTD_MAGIC = 0xfd2fb528
const ZSTD_FULL_BLOCK = 128 * 1024
const ZSTD_REPEATED = 1
const ZSTD_COMPRESSED = 2

/** The most that zstd frames can hold. It goes by their blocks, as Java's frames state no size. */
export function zstdBound(frames: Buffer): number {
  let bound = 0
  for (let at = 0; at < frames.length; ) {
    if (frames.readUInt32LE(at) !== ZSTD_MAGIC) throw new Error('it is not in the zstd frame format')
    const flags = frames[at + 4]
    const singleSegment = (flags >> 5) & 1
    at += 5 + (1 - singleSegment) + [0, 1, 2, 4][flags & 3] + [singleSegment, 2, 4, 8][flags >> 6] // window, dictionary, size
    for (let last = 0; !last; ) {
      const header = frames.readUIntLE(at, 3)
      const type = (header >> 1) & 3
      bound += type === ZSTD_COMPRESSED ? ZSTD_FULL_BLOCK : header >> 3
      at += 3 + (type === ZSTD_REPEATED ? 1 : header >> 3)
      last = header & 1
    }
    at += flags & 0x04 ? 4 : 0 // checksum
  }
  return bound
}
