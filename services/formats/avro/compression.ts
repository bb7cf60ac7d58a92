/** The codecs of container files. None of them inflates a block past the limit. */
import { snappyLength, zstdBound } from '../../engine/bytes/compressed-sizes.js'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import { MAX_BLOCK_BYTES } from './limits.js'

export type CodecName = 'null' | 'deflate' | 'snappy' | 'zstandard'

export interface BlockCodec {
  compress(data: Buffer): Buffer
  /** Throws BadValueError. */
  decompress(data: Buffer): Buffer
}

export function blockTooLarge(): BadValueError {
  return new BadValueError(`has a block larger than ${MAX_BLOCK_BYTES / 2 ** 20} MiB, the limit`)
}

const CODECS: Readonly<Record<CodecName, () => Promise<BlockCodec>>> = {
  null: async () => ({ compress: (data) => data, decompress: (data) => data }),

  async deflate() {
    const { deflateRawSync, inflateRawSync } = await import('node:zlib')
    return {
      compress: (data) => deflateRawSync(data),
      decompress: (data) => inflateRawSync(data, { maxOutputLength: MAX_BLOCK_BYTES, chunkSize: 128 * 1024 }),
    }
  },

  async snappy() {
    const [snappy, { crc32 }] = await Promise.all([import('snappy'), import('@node-rs/crc32')])
    return {
      compress(data) {
        const checksum = Buffer.alloc(4)
        checksum.writeUInt32BE(crc32(data))
        return Buffer.concat([snappy.compressSync(data), checksum])
      },
      decompress(data) {
        if (snappyLength(data) > MAX_BLOCK_BYTES) throw blockTooLarge()
        const plain = snappy.uncompressSync(data.subarray(0, -4)) as Buffer
        if (crc32(plain) !== data.readUInt32BE(data.length - 4)) throw new Error('its checksum is wrong')
        return plain
      },
    }
  },

  async zstandard() {
    const { Decoder, Encoder } = await import('@toondepauw/node-zstd')
    const [decoder, encoder] = [new Decoder(), new Encoder(3)]
    return {
      compress: (data) => encoder.encodeSync(data),
      decompress(data) {
        if (zstdBound(data) > MAX_BLOCK_BYTES) throw blockTooLarge()
        return decoder.decodeSync(data)
      },
    }
  },
}

export function isCodecName(name: string): name is CodecName {
  return Object.hasOwn(CODECS, name)
}

export const CODEC_NAMES: readonly string[] = Object.keys(CODECS)

export async function loadCodec(name: CodecName): Promise<BlockCodec> {
  const { compress, decompress } = await CODECS[name]()
  return {
    compress,
    decompress(data) {
      try {
        return decompress(data)
      } catch (error) {
        if (error instanceof BadValueError) throw error
        if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') throw blockTooLarge()
        throw new BadValueError(`has a damaged ${name} block (${(error as Error).message})`)
      }
    },
  }
}
