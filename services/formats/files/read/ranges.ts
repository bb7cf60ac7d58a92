/** Any part of a file or an object, for the formats that are not read from their start. */
import { closeSync, fstatSync, openSync, readSync } from 'node:fs'
import { TidemarkError, UsageError } from '../../../engine/diagnostics/errors.js'
import { isS3Url } from '../../s3/url.js'
import { fileFailure } from '../failure.js'
import { nameOfFile } from './chunks.js'
import type { InputFile } from './contract.js'

export function sizeOf(file: InputFile): number {
  if (file.size !== null) return file.size
  throw new UsageError(`${nameOfFile(file)} is a pipe, and this format is read from its end. Save it as a file first.`)
}

/** Fills `bytes`, and gives it. */
export async function readRange(
  file: InputFile,
  start: number,
  end: number,
  bytes: Buffer = Buffer.allocUnsafeSlow(end - start),
): Promise<Buffer> {
  if (isS3Url(file.path)) {
    let at = 0
    const { objectChunks } = await import('../../s3/objects.js')
    for await (const chunk of objectChunks(file, start, end)) at += chunk.copy(bytes, at)
    return bytes
  }
  try {
    const descriptor = openSync(file.path, 'r')
    try {
      const count = readSync(descriptor, bytes, 0, bytes.length, start)
      const { size, mtimeMs } = fstatSync(descriptor)
      if (count === bytes.length && size === file.size && mtimeMs === file.modifiedAt) return bytes
      throw new TidemarkError(`Cannot read ${file.path}: it changed while it was being read.`)
    } finally {
      closeSync(descriptor)
    }
  } catch (error) {
    throw fileFailure('read', file.path, error)
  }
}
