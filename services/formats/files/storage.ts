/** A folder of whole files, on disk or in a bucket, for what is neither a source nor a sink. */
import { mkdir, readdir, readFile, rename, rm, rmdir, writeFile } from 'node:fs/promises'
import { dirname, join, relative } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { asFolderUrl, isS3Url } from '../s3/url.js'
import { fileFailure } from './failure.js'
import { refuseUrl } from './format-table.js'
import { stagingName } from './write/staging.js'

/** Names are relative to the folder, and may hold `/`. Each method throws a TidemarkError that names the file. */
export interface Storage {
  /** The files at any depth of the folder, or of a folder in it, sorted. None if it does not exist. */
  list(folder?: string): Promise<string[]>
  /** Undefined if there is no such file. */
  read(name: string): Promise<Buffer | undefined>
  /** The file appears whole and durably, in place of any earlier one, or not at all. */
  write(name: string, bytes: Uint8Array): Promise<void>
  /** It is no error if there is none. */
  remove(name: string): Promise<void>
}

/** `location` is a path or an `s3://` URL. It touches nothing. */
export async function openStorage(location: string): Promise<Storage> {
  refuseUrl(location)
  return isS3Url(location) ? inBucket(asFolderUrl(location)) : onDisk(location)
}

function onDisk(root: string): Storage {
  const reading = <Result>(path: string, read: Promise<Result>): Promise<Result | undefined> =>
    read.catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT') return undefined
      throw fileFailure('read', path, error)
    })
  return {
    async list(folder = '') {
      const path = join(root, folder)
      const entries = (await reading(path, readdir(path, { recursive: true, withFileTypes: true }))) ?? []
      return entries
        .filter((entry) => entry.isFile() && !entry.name.startsWith('.tidemark-'))
        .map((entry) => relative(root, join(entry.parentPath, entry.name)))
        .sort()
    },
    read: (name) => reading(join(root, name), readFile(join(root, name))),
    async write(name, bytes) {
      const path = join(root, name)
      const aside = join(dirname(path), stagingName())
      try {
        await mkdir(dirname(path), { recursive: true })
        await writeFile(aside, bytes, { flush: true })
        await rename(aside, path)
      } catch (error) {
        await rm(aside, { force: true }).catch(() => {})
        throw fileFailure('write', path, error)
      }
    },
    async remove(name) {
      await rm(join(root, name), { force: true }).catch((error: unknown) => {
        throw fileFailure('write', join(root, name), error)
      })
      // As in a bucket, a subfolder goes with its last file.
      if (name.includes('/')) await rmdir(dirname(join(root, name))).catch(() => {})
    },
  }
}

async function inBucket(root: string): Promise<Storage> {
  const { deleteObject, findObject, listObjects, objectChunks } = await import('../s3/objects.js')
  const { putObject } = await import('../s3/upload.js')
  return {
    async list(folder = '') {
      const names: string[] = []
      for await (const { path } of listObjects(asFolderUrl(root + folder), 'deep')) names.push(path.slice(root.length))
      return names.sort()
    },
    async read(name) {
      const found = await findObject(root + name)
      return found && buffer(objectChunks(found, 0, found.size))
    },
    write: (name, bytes) => putObject(root + name, bytes),
    remove: (name) => deleteObject(root + name),
  }
}
