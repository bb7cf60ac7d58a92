/** Work in progress has a hidden name beside its target, so that a rename publishes it and no input picks it up. */
import { randomBytes } from 'node:crypto'
import { existsSync, mkdirSync, rmdirSync, rmSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'

const unfinished = new Set<StagedFile>()

function removeAll(): void {
  for (const stagedFile of [...unfinished].reverse()) stagedFile.remove()
}

/** What must be removed if the process is ended with no chance to run its own code. */
export interface Leftovers {
  readonly paths: readonly string[]
  /** In the order in which they become empty. */
  readonly folders: readonly string[]
}

export function leftovers(): Leftovers {
  const files = [...unfinished].reverse()
  return { paths: files.map(({ path }) => path), folders: files.flatMap(({ made }) => made) }
}

export function stagingName(): string {
  return `.tidemark-${randomBytes(6).toString('hex')}.tmp`
}

export class StagedFile {
  readonly path: string
  /** The folders that were made for it, innermost first. */
  readonly made: string[] = []

  constructor(folder: string) {
    for (let missing = resolve(folder); !existsSync(missing); missing = dirname(missing)) this.made.push(missing)
    for (const missing of this.made.toReversed()) mkdirSync(missing)
    this.path = join(folder, stagingName())
    if (unfinished.size === 0) process.on('exit', removeAll)
    unfinished.add(this)
  }

  /** Makes it a folder, and gives its path. */
  folder(): string {
    try {
      mkdirSync(this.path)
      return this.path
    } catch (error) {
      this.remove()
      throw error
    }
  }

  /** The output is in place, and its folders stay. */
  published(): void {
    this.made.length = 0
    this.remove()
  }

  remove(): void {
    unfinished.delete(this)
    if (unfinished.size === 0) process.off('exit', removeAll)
    try {
      rmSync(this.path, { recursive: true, force: true })
      for (const folder of this.made.splice(0)) rmdirSync(folder)
    } catch {
      // A folder that something else has written to is not ours to remove, and the run's own error matters more.
    }
  }
}
