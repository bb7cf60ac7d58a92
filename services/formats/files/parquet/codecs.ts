/** Parquet's page codecs, on the native ones that Kafka's batches use. */
import { brotliCompressSync, brotliDecompressSync, constants, gunzipSync, gzipSync } from 'node:zlib'
import { snappyLength, zstdBound } from '../../../engine/bytes/compressed-sizes.js'
import { bufferOf } from '../write/labels.js'

export const MAX_PAGE_BYTES = 512 * 1024 * 1024

export interface PageCodec {
  compress(bytes: Uint8Array): Uint8Array
  decompress(bytes: Uint8Array, length: number): Uint8Array
}

const asBuffer = (bytes: Uint8Array): Buffer => bufferOf(bytes, 0, bytes.length)

function bounded(length: number): void {
  if (length > MAX_PAGE_BYTES) throw new Error(`a page is larger than ${MAX_PAGE_BYTES / 2 ** 20} MiB, the limit`)
}

async function lz4Raw(): Promise<PageCodec> {
  const { compressSync, uncompressSync } = await import('lz4-napi')
  // The library keeps a block's length in four bytes before it.
  return {
    compress: (bytes) => compressSync(asBuffer(bytes)).subarray(4),
    decompress: (bytes, length) =>
      uncompressSync(Buffer.concat([new Uint8Array(Uint32Array.of(length).buffer), bytes])),
  }
}

const CODECS: Readonly<Record<string, () => Promise<PageCodec>>> = {
  UNCOMPRESSED: async () => ({ compress: (bytes) => bytes, decompress: (bytes) => bytes }),

  async SNAPPY() {
    const { compressSync, uncompressSync } = await import('snappy')
    return {
      compress: (bytes) => compressSync(asBuffer(bytes)),
      decompress(bytes) {
        bounded(snappyLength(asBuffer(bytes)))
        return uncompressSync(asBuffer(bytes)) as Buffer
      },
    }
  },

  async ZSTD() {
    const { Decoder, Encoder } = await import('@toondepauw/node-zstd')
    const [decoder, encoder] = [new Decoder(), new Encoder(3)]
    return {
      compress: (bytes) => encoder.encodeSync(asBuffer(bytes)),
      decompress(bytes) {
        bounded(zstdBound(asBuffer(bytes)))
        return decoder.decodeSync(asBuffer(bytes))
      },
    }
  },

  GZIP: async () => ({
    compress: (bytes) => gzipSync(bytes),
    decompress: (bytes, length) => gunzipSync(bytes, { maxOutputLength: length + 1 }),
  }),

  BROTLI: async () => ({
    compress: (bytes) => brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } }),
    decompress: (bytes, length) => brotliDecompressSync(bytes, { maxOutputLength: length + 1 }),
  }),

  LZ4_RAW: lz4Raw,

  /** Hadoop's framing: each block after its two lengths. Some writers put a bare block under this name. */
  async LZ4() {
    const raw = await lz4Raw()
    const decompress = (given: Uint8Array, length: number): Uint8Array => {
      const bytes = asBuffer(given)
      const blocks: Uint8Array[] = []
      for (let at = 0, left = length; left > 0; ) {
        const [size, packed] = at + 8 > bytes.length ? [0, 0] : [bytes.readUInt32BE(at), bytes.readUInt32BE(at + 4)]
        if (size === 0 || size > left || at + 8 + packed > bytes.length) return raw.decompress(bytes, length)
        blocks.push(raw.decompress(bytes.subarray(at + 8, at + 8 + packed), size))
        at += 8 + packed
        left -= size
      }
      return Buffer.concat(blocks)
    }
    return { ...raw, decompress }
  },
}

const loaded = new Map<string, Promise<PageCodec>>()

/** By its name in a file's footer. */
export function pageCodec(name: string): Promise<PageCodec> {
  if (!Object.hasOwn(CODECS, name)) throw new Error(`it is compressed with ${name}, which is not read`)
  const codec = loaded.get(name) ?? CODECS[name]()
  loaded.set(name, codec)
  return codec
}
