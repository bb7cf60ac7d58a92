/** Where finished files go, once the whole run has succeeded. */
import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, readdirSync, renameSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { isHidden } from '../read/globs.js'
import { StagedFile } from './staging.js'

/** Names are paths from the output's folder. */
export interface OutputDestination {
  /** A local folder for files in the making. */
  readonly staging: string
  /** The names directly in one of its folders, without the folder. */
  namesIn(folder: string): Promise<string[]>
  /** Whether anything that is not hidden is in the folder, at any depth. */
  holdsData(folder: string): Promise<boolean>
  /** Takes a finished file of `staging`, and does all that can fail short of showing it. */
  prepare(staged: string, name: string): Promise<void>
  /** Shows every prepared file, and then deletes the `stale` ones. */
  publish(stale: readonly string[]): Promise<void>
  /** It does not throw. */
  discard(): Promise<void>
}

export class LocalFolder implements OutputDestination {
  readonly staging: string
  private readonly stagedFile: StagedFile
  private readonly prepared: [staged: string, name: string][] = []

  /** `freeName` gives another name for a file, if another run has taken its own by then. */
  constructor(
    private readonly root: string,
    private readonly freeName: (name: string, isTaken: (name: string) => boolean) => string,
  ) {
    this.stagedFile = new StagedFile(root)
    this.staging = this.stagedFile.folder()
  }

  async namesIn(folder: string): Promise<string[]> {
    const path = join(this.root, folder)
    return existsSync(path) ? readdirSync(path) : []
  }

  async holdsData(folder: string): Promise<boolean> {
    return !(await this.namesIn(folder)).every(isHidden)
  }

  async prepare(staged: string, name: string): Promise<void> {
    const descriptor = openSync(staged, 'r+')
    fsyncSync(descriptor)
    closeSync(descriptor)
    this.prepared.push([staged, name])
  }

  async publish(stale: readonly string[]): Promise<void> {
    const { root } = this
    for (const [, name] of this.prepared) mkdirSync(join(root, dirname(name)), { recursive: true })
    for (const [staged, name] of this.prepared) {
      const free = this.freeName(name, (other) => existsSync(join(root, other)))
      renameSync(staged, join(root, free))
    }
    for (const name of stale) rmSync(join(root, name), { force: true })
    this.stagedFile.published()
  }

  async discard(): Promise<void> {
    this.stagedFile.remove()
  }
}
