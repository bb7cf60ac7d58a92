// Codecs are synchronous, since records are read in a plain loop. Each library is loaded when first needed.
import { createRequire } from 'node:module'
import { gunzipSync, gzipSync } from 'node:zlib'
import { snappyLength, zstdBound } from '../../engine/bytes/compressed-sizes.js'
import type { Compression } from '../config.js'

/** The most that one batch may hold once decompressed. */
export const MAX_BATCH_BYTES = 64 * 2 ** 20

function lazy<T>(load: (require: NodeJS.Require) => T): () => T {
  let loaded: T | undefined
  return () => {
    loaded ??= load(createRequire(import.meta.url))
    return loaded
  }
}

const snappy = lazy((require) => require('snappy') as typeof import('snappy'))
const lz4 = lazy((require) => require('lz4-napi') as typeof import('lz4-napi'))
const zstd = lazy((require) => {
  const { Encoder, Decoder } = require('@toondepauw/node-zstd') as typeof import('@toondepauw/node-zstd')
  return { encoder: new Encoder(1), decoder: new Decoder() }
})

interface Codec {
  compress(bytes: Buffer): Buffer
  decompress(bytes: Buffer): Buffer
}

const CODECS: Record<Exclude<Compression, 'none'>, Codec> = {
  gzip: { compress: (bytes) => gzipSync(bytes, { level: 1 }), decompress: gunzip },
  // One raw block, as librdkafka writes it. Java reads that as well as its own framing.
  snappy: { compress: (bytes) => snappy().compressSync(bytes), decompress: unsnap },
  lz4: {
    compress: (bytes) => lz4().compressFrameSync(bytes),
    decompress: (bytes) => joined(lz4Frames(bytes).map((frame) => lz4().decompressFrameSync(frame))),
  },
  zstd: {
    compress: (bytes) => zstd().encoder.encodeSync(bytes),
    decompress(bytes) {
      checkBound(zstdBound(bytes))
      return zstd().decoder.decodeSync(bytes)
    },
  },
}

export function compress(compression: Compression, bytes: Buffer): Buffer {
  return compression === 'none' ? bytes : CODECS[compression].compress(bytes)
}

export function decompress(compression: Compression, bytes: Buffer): Buffer {
  const plain = compression === 'none' ? bytes : CODECS[compression].decompress(bytes)
  if (plain.length > MAX_BATCH_BYTES) throw tooLarge()
  return plain
}

function tooLarge(): Error {
  return new Error(
    `it holds more than ${MAX_BATCH_BYTES / 2 ** 20} MiB once decompressed. Have its producer write smaller batches`,
  )
}

function gunzip(bytes: Buffer): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_BATCH_BYTES, chunkSize: 64 * 1024 })
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? tooLarge() : error
  }
}

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1')
const XERIAL_HEADER_BYTES = 16

function unsnap(bytes: Buffer): Buffer {
  const blocks = XERIAL_MAGIC.equals(bytes.subarray(0, XERIAL_MAGIC.length)) ? xerialBlocks(bytes) : [bytes]
  if (blocks.reduce((sum, block) => sum + snappyLength(block), 0) > MAX_BATCH_BYTES) throw tooLarge()
  return joined(blocks.map((block) => snappy().uncompressSync(block, { asBuffer: true }) as Buffer))
}

function joined(parts: Buffer[]): Buffer {
  return parts.length === 1 ? parts[0] : Buffer.concat(parts)
}

function xerialBlocks(bytes: Buffer): Buffer[] {
  const blocks: Buffer[] = []
  for (let at = XERIAL_HEADER_BYTES; at < bytes.length; ) {
    const end = at + 4 + bytes.readUInt32BE(at)
    blocks.push(bytes.subarray(at + 4, end))
    at = end
  }
  return blocks
}

/**
 * The lz4 and zstd libraries take no limit, and frames need not state their size, but block headers bound it.
 * Blocks can be far from full, so only a bound well past the limit is refused unread.
 */
function checkBound(bound: number): void {
  if (bound > 4 * MAX_BATCH_BYTES) throw tooLarge()
}

const LZ4_BEST_RATIO = 255

/** The library stops, with no error, after the first frame. */
function lz4Frames(bytes: Buffer): Buffer[] {
  const frames: Buffer[] = []
  let bound = 0
  for (let at = 0; at < bytes.length; ) {
    const start = at
    if (bytes.readUInt32LE(at) !== 0x184d2204) throw new Error('it is not in the lz4 frame format')
    const flags = bytes[at + 4]
    const fullBlock = 2 ** (8 + 2 * ((bytes[at + 5] >> 4) & 7))
    at += 7 + (flags & 0x08 ? 8 : 0) + (flags & 0x01 ? 4 : 0) // with content size, dictionary id
    for (let header = bytes.readUInt32LE(at); header !== 0; header = bytes.readUInt32LE(at)) {
      const size = header & 0x7fffffff
      bound += Math.min(fullBlock, size * LZ4_BEST_RATIO)
      at += 4 + size + (flags & 0x10 ? 4 : 0) // with block checksum
    }
    at += 4 + (flags & 0x04 ? 4 : 0) // with content checksum
    frames.push(bytes.subarray(start, at))
  }
  checkBound(bound)
  return frames
}
