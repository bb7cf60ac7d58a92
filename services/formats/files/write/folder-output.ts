/** An output that is a folder, with a file for each value of some fields. */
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
import { basename, dirname, join } from 'node:path'
import { TidemarkError, UsageError } from '../../../engine/errors.js'
import { isGzip } from '../choose.js'
import { fileFailure } from '../failure.js'
import { isHidden } from '../read/expand.js'
import { Aside } from './aside.js'
import type { FileOutputPlan, FolderPlan, Framing, PendingOutput } from './contract.js'
import { FileBody } from './file-body.js'
import { copyName, fitsPattern, hasSubfolders, originalName } from './file-names.js'
import { bufferOf, forEachLabelled } from './labels.js'

const MOST_FILES = 100_000
const MOST_HELD_BYTES = 16 * 1024 * 1024
function holdsData(folder: string): boolean {
  return existsSync(folder) && !readdirSync(folder).every(isHidden)
}

function refuseFilled(folder: string): void {
  if (holdsData(folder))
    throw new UsageError(
      `The folder ${folder} already holds data. Choose another, give --append or --replace, or set ifExists.`,
    )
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
      // Partitions share their folder with those of other runs, so each is looked at once it is known.
      if (!ifExists && !hasSubfolders(names)) refuseFilled(path)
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
    if (this.names.fields.length === 0) {
      this.fileFor(this.names.texts[0]).write(bytes, start, end, rows)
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
    if (this.names.fields.length === 0) this.fileFor(this.names.texts[0])
    if (!this.plan.ifExists)
      for (const folder of this.folders()) this.attempt(() => refuseFilled(join(this.plan.path, folder)))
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
    const { names, files } = this
    this.attempt(() => {
      for (const folder of this.folders()) {
        mkdirSync(join(path, folder), { recursive: true })
        if (ifExists !== 'replace') continue
        // A partition is replaced whole. Beside other files, only the copies of this run's own go.
        const isPartition = folder !== '.'
        for (const name of readdirSync(join(path, folder)).map((file) => join(folder, file))) {
          if (!files.has(name) && (isPartition ? fitsPattern(name, names) : files.has(originalName(name, names))))
            rmSync(join(path, name))
        }
      }
      for (const name of files.keys()) {
        let target = join(path, name)
        for (let copy = 2; ifExists !== 'replace' && existsSync(target); copy++)
          target = join(path, copyName(name, copy, names))
        renameSync(this.stagedPath(name), target)
      }
    })
    this.aside.published()
  }

  async discard(): Promise<void> {
    this.aside.remove()
  }

  /** Those that this run's files are in, from the output's own. */
  private folders(): Set<string> {
    return new Set([...this.files.keys()].map((name) => dirname(name)))
  }

  private stagedPath(name: string): string {
    return join(this.aside.path, name)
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
    this.attempt(() => {
      if (basename(value) !== value) mkdirSync(dirname(path), { recursive: true })
      writeFileSync(path, '', { flag: 'wx' })
    })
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
