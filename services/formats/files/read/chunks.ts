/** A split's bytes, a chunk at a time: from the disk or a pipe, through gunzip, and for text into UTF-8. */
import { closeSync, createReadStream, openSync, readSync } from 'node:fs'
import { pipeline, Readable } from 'node:stream'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { TextDecoder } from 'node:util'
import { isMainThread } from 'node:worker_threads'
import { createGunzip } from 'node:zlib'
import { messageOf, TidemarkError, UsageError } from '../../../engine/diagnostics/errors.js'
import { isS3Url } from '../../s3/url.js'
import { fileFailure } from '../failure.js'
import { isGzip } from '../format-table.js'
import type { FileSplit, InputFile, Receiver } from './contract.js'
import { isStandardInput } from './globs.js'

export const CHUNK_BYTES = 256 * 1024

/** Each chunk is good until the next is asked for. */
export type Chunks = AsyncIterable<Buffer>

export function nameOfFile({ path }: Pick<InputFile, 'path'>): string {
  return path === '-' ? 'standard input' : path
}

export function decoderFor(encoding = 'utf-8'): TextDecoder {
  try {
    return new TextDecoder(encoding, { fatal: true })
  } catch {
    throw new UsageError(`Unknown encoding ${JSON.stringify(encoding)}. Use a name such as windows-1252 or utf-16le.`)
  }
}

/** Whether the bytes on disk are the bytes that the format reads, so that an offset means the same in both. */
export function isSeekable({ path, size, format }: Pick<InputFile, 'path' | 'size' | 'format'>): boolean {
  return size !== null && !isS3Url(path) && !isGzip(path) && decoderFor(format.encoding).encoding === 'utf-8'
}

/** The bytes of a file from `start`, each chunk in the same buffer. */
export function* diskChunks(path: string, start: number, end: number): Generator<Buffer> {
  const buffer = Buffer.allocUnsafeSlow(Math.min(CHUNK_BYTES, end - start))
  const descriptor = openSync(path, 'r')
  try {
    for (let at = start; at < end; ) {
      const count = readSync(descriptor, buffer, 0, Math.min(buffer.length, end - at), at)
      if (count === 0) throw new Error('it became shorter while it was being read')
      at += count
      yield buffer.subarray(0, count)
    }
  } finally {
    closeSync(descriptor)
  }
}

export async function* byteChunks(split: FileSplit, receiver?: Pick<Receiver, 'progress'>): Chunks {
  let unreported = 0
  for await (const chunk of sourceChunks(split, (count) => (unreported += count))) {
    yield chunk
    const count = unreported
    unreported = 0
    await receiver?.progress?.(count)
  }
  if (unreported > 0) await receiver?.progress?.(unreported)
}

async function* sourceChunks({ file, start, end }: FileSplit, onRead: (count: number) => void): Chunks {
  const { path, size } = file
  try {
    if (size !== null && !isS3Url(path) && !isGzip(path)) {
      for (const chunk of diskChunks(path, start, end ?? size)) {
        onRead(chunk.length)
        yield chunk
        // The reads are synchronous, so signals and messages need a turn of the event loop.
        await nextTurn()
      }
      return
    }
    const source = await streamOf(file)
    const stream = isGzip(path) ? pipeline(source, createGunzip({ chunkSize: CHUNK_BYTES }), () => {}) : source
    source.on('data', (chunk: Buffer | string) => onRead(chunk.length))
    yield* stream
  } catch (error) {
    throw fileFailure('read', nameOfFile(file), error)
  }
}

async function streamOf(file: InputFile): Promise<Readable> {
  const { path, size } = file
  if (isS3Url(path)) {
    const { objectChunks } = await import('../../s3/objects.js')
    return Readable.from(objectChunks(file, 0, size ?? 0), { objectMode: false, highWaterMark: CHUNK_BYTES })
  }
  if (!isStandardInput(path)) return createReadStream(path)
  return isMainThread ? process.stdin : createReadStream(path, { fd: 0, autoClose: false })
}

/** UTF-8 input is passed on unchecked, so that its reader can blame one row for a bad byte. */
export function utf8Chunks(split: FileSplit, receiver?: Pick<Receiver, 'progress'>): Chunks {
  const chunks = byteChunks(split, receiver)
  return decoderFor(split.file.format.encoding).encoding === 'utf-8' ? chunks : encoded(textChunks(split.file, chunks))
}

async function* encoded(texts: AsyncIterable<string>): Chunks {
  for await (const text of texts) yield Buffer.from(text)
}

export async function* textChunks(file: InputFile, chunks: Chunks): AsyncIterable<string> {
  const decoder = decoderFor(file.format.encoding)
  const decode = (chunk?: Buffer): string => {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined })
    } catch (error) {
      throw new TidemarkError(`${nameOfFile(file)} ${notInEncoding(decoder.encoding)}.`, { cause: messageOf(error) })
    }
  }
  for await (const chunk of chunks) yield decode(chunk)
  yield decode()
}

export function notInEncoding(encoding = 'UTF-8'): string {
  return `holds bytes that are not valid ${encoding}. Set the format's encoding, such as 'windows-1252' or 'utf-16le'`
}
