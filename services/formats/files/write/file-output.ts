/** An output that is one file, or a stream such as standard output. */
import {
  closeSync,
  fchmodSync,
  fdatasync,
  fsyncSync,
  lstatSync,
  openSync,
  readlinkSync,
  realpathSync,
  renameSync,
  statSync,
  writeSync,
} from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import { CancelledError, UsageError } from '../../../engine/diagnostics/errors.js'
import { isS3Url } from '../../s3/url.js'
import { fileFailure } from '../failure.js'
import { isGzip } from '../format-table.js'
import type { FileFraming, FileOutputPlan, PendingOutput } from './contract.js'
import { FileBody } from './file-body.js'
import { StagedFile } from './staging.js'

/** The open descriptor that a path stands for. Even if a shell has pointed it at a file, that file is not replaced. */
export function descriptorOf(path: string): number | undefined {
  if (path === '-' || path === '/dev/stdout') return 1
  if (path === '/dev/stderr') return 2
  const [, number] = /^\/(?:dev|proc\/self)\/fd\/(\d+)$/.exec(path) ?? []
  return number === undefined ? undefined : Number(number)
}

/** Where a path leads, through any links, whether or not something is there yet. */
export function destinationOf(path: string): string {
  // An object stands where no file can, so that paths and URLs are compared alike.
  if (isS3Url(path)) return join('/dev/null', path.replace(/\/+$/, ''))
  if (statSync(path, { throwIfNoEntry: false })) return realpathSync(path)
  const inRealFolder = join(destinationOf(dirname(path)), basename(path))
  const isLink = lstatSync(inRealFolder, { throwIfNoEntry: false })?.isSymbolicLink()
  return isLink ? destinationOf(resolve(dirname(inRealFolder), readlinkSync(inRealFolder))) : inRealFolder
}

export function isStream(path: string): boolean {
  return descriptorOf(path) !== undefined || statSync(path, { throwIfNoEntry: false })?.isFile() === false
}

export function refuseAppend(path: string): never {
  throw new UsageError(`${path} is one file, which can only be replaced whole. To append, name a folder, ending in /.`)
}

const PAUSE = new Int32Array(new SharedArrayBuffer(4))
/** So much is sent on to the disk while the run goes on, or the end would wait for all of it. */
const UNSYNCED_BYTES = 32 * 2 ** 20

export class FileOutput implements PendingOutput {
  private readonly path: string
  private readonly body: FileBody
  private readonly descriptor: number
  private mustClose: boolean
  private readonly staged?: { readonly stagedFile: StagedFile; readonly target: string }
  private unsyncedBytes = 0
  /** The sync in flight, or the one that has failed. A disk's error is told only once. */
  private syncing: Promise<NodeJS.ErrnoException | undefined> | undefined

  constructor({ path, ifExists }: Pick<FileOutputPlan, 'path' | 'ifExists'>, framing: FileFraming) {
    this.path = path
    this.body = new FileBody(framing, isGzip(path), (bytes) => this.attempt(() => this.emit(bytes)))
    this.mustClose = descriptorOf(path) === undefined
    try {
      if (isStream(path)) {
        this.descriptor = descriptorOf(path) ?? openSync(path, 'w')
        return
      }
      const target = destinationOf(path)
      const earlier = statSync(target, { throwIfNoEntry: false })
      if (earlier && ifExists === 'append') refuseAppend(path)
      this.staged = { stagedFile: new StagedFile(dirname(target)), target }
      this.descriptor = openSync(this.staged.stagedFile.path, 'wx', earlier?.mode)
      if (earlier) fchmodSync(this.descriptor, earlier.mode)
    } catch (error) {
      this.staged?.stagedFile.remove()
      throw fileFailure('write', path, error)
    }
  }

  write(bytes: Uint8Array, start: number, end: number, rows = 1): void {
    this.body.rows.add(bytes, start, end, rows)
  }

  async finish(): Promise<void> {
    this.body.end()
    const failure = await this.syncing
    this.attempt(() => {
      if (failure) throw failure
      if (this.staged) fsyncSync(this.descriptor)
      this.close()
    })
  }

  async publish(): Promise<void> {
    const { staged } = this
    if (!staged) return
    this.attempt(() => renameSync(staged.stagedFile.path, staged.target))
    staged.stagedFile.published()
  }

  async discard(): Promise<void> {
    this.staged?.stagedFile.remove()
    await this.syncing
    try {
      this.close()
    } catch {
      // The bytes that it could not write are not wanted.
    }
  }

  private close(): void {
    if (!this.mustClose) return
    this.mustClose = false
    closeSync(this.descriptor)
  }

  private emit(bytes: Uint8Array): void {
    for (let at = 0; at < bytes.length; ) {
      try {
        at += writeSync(this.descriptor, bytes, at)
      } catch (error) {
        const { code } = error as NodeJS.ErrnoException
        if (code === 'EPIPE') throw new CancelledError('The program that was reading the output has closed it.')
        if (code !== 'EAGAIN') throw error
        // A full pipe that does not block: wait for its reader.
        Atomics.wait(PAUSE, 0, 0, 1)
      }
    }
    this.unsyncedBytes += bytes.length
    if (this.staged && this.unsyncedBytes >= UNSYNCED_BYTES) this.syncing ??= this.sync()
  }

  private async sync(): Promise<NodeJS.ErrnoException | undefined> {
    this.unsyncedBytes = 0
    const failure = await new Promise<NodeJS.ErrnoException | null>((done) => fdatasync(this.descriptor, done))
    if (failure === null) this.syncing = undefined
    return failure ?? undefined
  }

  private attempt(work: () => void): void {
    try {
      work()
    } catch (error) {
      throw fileFailure('write', this.path === '-' ? 'standard output' : this.path, error)
    }
  }
}
