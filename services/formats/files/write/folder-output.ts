/** An output that is a folder, with a file for each value of a field. */
import {
  appendFileSync,
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { BadValueError, TidemarkError, UsageError } from '../../../engine/errors.js'
import { isGzip } from '../choose.js'
import { fileFailure } from '../failure.js'
import { isHidden } from '../read/expand.js'
import { Aside } from './aside.js'
import type { FileOutputPlan, FolderPlan, Framing, PendingOutput } from './contract.js'
import { FileBody } from './file-body.js'
import { bufferOf, forEachLabelled } from './labels.js'

const LONGEST_NAME_BYTES = 200
const MOST_FILES = 100_000
const MOST_HELD_BYTES = 16 * 1024 * 1024
const ONLY_FILE = 'part'

/** A value as part of a file's name. Different values stay different, and none is hidden or leaves the folder. */
export function fileNameFor(value: string | null, field: string): string {
  if (!value) return value === null ? '%null' : '%empty'
  const percent = (text: string): string => Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '%$&')
  const name = value.replace(/^[._ ]|[^\p{L}\p{N}._ -]/gu, percent)
  if (Buffer.byteLength(name) > LONGEST_NAME_BYTES) throw new BadValueError('is too long to name a file', field, value)
  return name
}

/** The files in the folder that are named as this output names its own. */
export function earlierFiles(path: string, { before, after }: FolderPlan): string[] {
  if (!existsSync(path)) return []
  return readdirSync(path, { withFileTypes: true })
    .filter((entry) => !entry.isDirectory() && !isHidden(entry.name.slice(before.length)))
    .map(({ name }) => name)
    .filter((name) => name.startsWith(before) && name.endsWith(after))
}

export class FolderOutput implements PendingOutput {
  private readonly files = new Map<string, FileBody>()
  private readonly aside: Aside
  private held = 0

  constructor(
    private readonly plan: FileOutputPlan,
    private readonly names: FolderPlan,
    private readonly newFraming: () => Framing,
  ) {
    const { path, ifExists } = plan
    this.aside = this.attempt(() => {
      if (!ifExists && existsSync(path) && !readdirSync(path).every(isHidden)) {
        throw new UsageError(
          `The folder ${path} already holds data. Choose another, give --append or --replace, or set ifExists.`,
        )
      }
      return new Aside(path)
    })
    try {
      mkdirSync(this.aside.path)
    } catch (error) {
      this.aside.remove()
      throw fileFailure('write', path, error)
    }
  }

  write(bytes: Uint8Array, start: number, end: number, rows = 1): void {
    if (this.names.field === undefined) {
      this.fileFor(ONLY_FILE).write(bytes, start, end, rows)
      return
    }
    const labelled = bufferOf(bytes, start, end)
    forEachLabelled(labelled, (value, from, to) => this.fileFor(value).write(labelled, from, to, 1))
    this.held += end - start
    if (this.held < MOST_HELD_BYTES) return
    for (const file of this.files.values()) file.release()
    this.held = 0
  }

  async finish(): Promise<void> {
    if (this.names.field === undefined) this.fileFor(ONLY_FILE)
    for (const [value, file] of this.files) {
      file.end()
      this.attempt(() => {
        const descriptor = openSync(this.stagedPath(value), 'r+')
        fsyncSync(descriptor)
        closeSync(descriptor)
      })
    }
  }

  async publish(): Promise<void> {
    const { path, ifExists } = this.plan
    const { before, after } = this.names
    this.attempt(() => {
      // Stale files go first: where case is not told apart, one of them may be a new file under another spelling.
      const isRenewed = (name: string): boolean => this.files.has(name.slice(before.length, name.length - after.length))
      for (const name of ifExists === 'replace' ? earlierFiles(path, this.names) : []) {
        if (!isRenewed(name)) rmSync(join(path, name))
      }
      for (const value of this.files.keys()) {
        let target = join(path, `${before}${value}${after}`)
        for (let copy = 2; ifExists !== 'replace' && existsSync(target); copy++)
          target = join(path, `${before}${value}~${copy}${after}`)
        renameSync(this.stagedPath(value), target)
      }
    })
    this.aside.published()
  }

  async discard(): Promise<void> {
    this.aside.remove()
  }

  private stagedPath(value: string): string {
    return join(this.aside.path, `${this.names.before}${value}${this.names.after}`)
  }

  /** Files are opened for each block, so that any number of them needs one descriptor. */
  private fileFor(value: string): FileBody {
    const known = this.files.get(value)
    if (known) return known
    if (this.files.size === MOST_FILES) {
      throw new TidemarkError(
        `${this.plan.path} would hold more than ${MOST_FILES} files. Split it by a field with fewer values.`,
      )
    }
    const path = this.stagedPath(value)
    this.attempt(() => writeFileSync(path, '', { flag: 'wx' }))
    const file = new FileBody(this.newFraming(), isGzip(path), (bytes) =>
      this.attempt(() => appendFileSync(path, bytes)),
    )
    this.files.set(value, file)
    return file
  }

  private attempt<Result>(work: () => Result): Result {
    try {
      return work()
    } catch (error) {
      throw fileFailure('write', this.plan.path, error)
    }
  }
}
