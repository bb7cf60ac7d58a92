/** Writing objects. The parts of a multipart upload cannot be seen until it is completed, so it is the staging area. */
import { createHash } from 'node:crypto'
import { open } from 'node:fs/promises'
import {
  AbortMultipartUploadCommand,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  PutObjectCommand,
  UploadPartCommand,
} from '@aws-sdk/client-s3'
import { inParallel } from '../../engine/concurrency/in-parallel.js'
import { Semaphore } from '../../engine/concurrency/semaphore.js'
import { request } from './client.js'
import { objectAt } from './url.js'

const PART_BYTES = 8 * 1024 * 1024
const MOST_PARTS = 10_000
const PARTS_AT_ONCE = 4
/** Shared by all uploads, as each large part is in memory while it is sent. */
const largeParts = new Semaphore(PARTS_AT_ONCE)

/** With it, the server refuses bytes that were damaged on the way. */
const checked = (Body: Uint8Array) => ({ Body, ContentMD5: createHash('md5').update(Body).digest('base64') })

export async function putObject(url: string, bytes: Uint8Array): Promise<void> {
  await request('write', url, (client) => client.send(new PutObjectCommand({ ...objectAt(url), ...checked(bytes) })))
}

export class Upload {
  private id: string | undefined
  private readonly tags: (string | undefined)[] = []

  constructor(readonly url: string) {}

  async begin(): Promise<void> {
    const command = new CreateMultipartUploadCommand(objectAt(this.url))
    this.id = (await request('write', this.url, (client) => client.send(command))).UploadId
  }

  /** Begins, and sends a local file. Nothing shows at the URL yet. */
  send(path: string, abortSignal?: AbortSignal): Promise<void> {
    const name = objectAt(this.url)
    return request('write', this.url, async (client) => {
      const file = await open(path)
      try {
        const { size } = await file.stat()
        const step = Math.max(PART_BYTES, Math.ceil(size / MOST_PARTS))
        await this.begin()
        const UploadId = this.id
        const sendPart = async (part: number): Promise<void> => {
          const bytes = Buffer.allocUnsafeSlow(Math.min(step, size - part * step))
          await file.read(bytes, 0, bytes.length, part * step)
          const command = new UploadPartCommand({ ...name, UploadId, PartNumber: part + 1, ...checked(bytes) })
          this.tags[part] = (await client.send(command, { abortSignal })).ETag
        }
        if (size < PART_BYTES / 8) await sendPart(0)
        else {
          const parts = Array(Math.ceil(size / step)).keys()
          await inParallel(parts, PARTS_AT_ONCE, (part) => largeParts.run(() => sendPart(part)))
        }
      } catch (error) {
        throw abortSignal?.aborted ? abortSignal.reason : error
      } finally {
        await file.close()
      }
    })
  }

  /** The object appears, whole. */
  async complete({ overwrites }: { readonly overwrites: boolean }): Promise<void> {
    const command = new CompleteMultipartUploadCommand({
      ...objectAt(this.url),
      UploadId: this.id,
      MultipartUpload: { Parts: this.tags.map((ETag, part) => ({ ETag, PartNumber: part + 1 })) },
      IfNoneMatch: overwrites ? undefined : '*',
    })
    await request('write', this.url, (client) => client.send(command))
    this.id = undefined
  }

  /** Frees the parts, unless it was completed. */
  async abort(): Promise<void> {
    const { id: UploadId } = this
    this.id = undefined
    if (UploadId === undefined) return
    const command = new AbortMultipartUploadCommand({ ...objectAt(this.url), UploadId })
    await request('write', this.url, (client) => client.send(command))
  }
}
