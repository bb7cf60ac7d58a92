/** Finding, reading and deleting objects. */
import type { Readable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { DeleteObjectCommand, GetObjectCommand, HeadObjectCommand, ListObjectsV2Command } from '@aws-sdk/client-s3'
import { messageOf, TidemarkError } from '../../engine/diagnostics/errors.js'
import { attempts, request, statusOf } from './client.js'
import { objectAt } from './url.js'

export interface StoredObject {
  /** Its URL. */
  readonly path: string
  readonly size: number
  /** Its ETag. */
  readonly version: string | undefined
  readonly modifiedAt: number
}

export function findObject(url: string): Promise<StoredObject | undefined> {
  return request('read', url, async (client) => {
    try {
      const { ContentLength = 0, ETag, LastModified } = await client.send(new HeadObjectCommand(objectAt(url)))
      return { path: url, size: ContentLength, version: ETag, modifiedAt: Number(LastModified ?? 0) }
    } catch (error) {
      if (statusOf(error) === 404) return undefined
      throw error
    }
  })
}

/** The objects whose URLs start with `prefix`, at any depth or only with no further `/`. */
export async function* listObjects(prefix: string, depth: 'deep' | 'shallow'): AsyncIterable<StoredObject> {
  const { Bucket, Key: Prefix } = objectAt(prefix)
  const Delimiter = depth === 'shallow' ? '/' : undefined
  let ContinuationToken: string | undefined
  do {
    const command = new ListObjectsV2Command({ Bucket, Prefix, Delimiter, ContinuationToken })
    const page = await request('read', prefix, (client) => client.send(command))
    for (const { Key = '', Size = 0, ETag, LastModified } of page.Contents ?? []) {
      // Consoles and Hadoop make such objects to stand for folders.
      if (Key.endsWith('/') || Key.endsWith('_$folder$')) continue
      yield { path: `s3://${Bucket}/${Key}`, size: Size, version: ETag, modifiedAt: Number(LastModified ?? 0) }
    }
    ContinuationToken = page.NextContinuationToken
  } while (ContinuationToken)
}

/** The bytes `[start, end)` of one version of an object. A connection that breaks is taken up where it stopped. */
export async function* objectChunks(
  { path, version }: { readonly path: string; readonly version?: string },
  start: number,
  end: number,
): AsyncIterable<Buffer> {
  for (let at = start, failures = 0; at < end; ) {
    const command = new GetObjectCommand({ ...objectAt(path), Range: `bytes=${at}-${end - 1}`, IfMatch: version })
    const { Body } = await request('read', path, (client) => client.send(command))
    try {
      for await (const chunk of Body as Readable) {
        at += chunk.length
        failures = 0
        yield chunk
      }
      if (at < end) throw new Error('the answer was cut short')
    } catch (error) {
      if (++failures >= attempts()) throw new TidemarkError(`Cannot read ${path}: ${messageOf(error)}.`)
      await sleep(Math.min(50 * 2 ** failures, 5000))
    }
  }
}

export async function deleteObject(url: string): Promise<void> {
  await request('write', url, (client) => client.send(new DeleteObjectCommand(objectAt(url))))
}
