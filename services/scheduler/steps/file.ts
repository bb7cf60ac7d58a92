/** Whether files have arrived and stopped changing. It polls, since network and container file systems send no events. */
import { createHash } from 'node:crypto'
import { type Stats, statSync } from 'node:fs'
import { resolve } from 'node:path'
import { TidemarkError } from '../../engine/errors.js'
import { expand } from '../../formats/files/read/expand.js'
import { isBeingWritten } from '../open-files.js'

export const DEFAULT_STABLE_FOR = '10s'

export interface FileWatch {
  readonly path: string
  readonly marker?: string
  readonly stableFor: number
}

export interface File {
  readonly path: string
  readonly stats: Stats
}

/** What one look saw, for the next to compare with. */
export interface Sighting {
  /** Empty while something is missing. */
  readonly stamp: string
  /** When the files last changed. */
  readonly changedAt: number
  /** When they count as whole, if they change no more. */
  readonly readyAt: number
}

/** Files whose own times say that they are old are still watched this long, as those times come from another clock. */
export const SECOND_LOOK = 1000

/** The files that a replay of `path` would read. */
export function filesAt(path: string): File[] {
  try {
    return expand(path).map((found) => ({ path: found.path, stats: statSync(found.path) }))
  } catch (error) {
    const failure = error instanceof TidemarkError ? error.cause : error
    if (failure === undefined || (failure as NodeJS.ErrnoException).code === 'ENOENT') return []
    throw error
  }
}

export function sight(files: readonly File[], stableFor: number, now: number, before?: Sighting): Sighting {
  const hash = createHash('sha256')
  for (const { path, stats } of files) hash.update(`${path}\0${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}\n`)
  const stamp = files.length > 0 ? hash.digest('base64') : ''
  if (stamp === before?.stamp) return before
  const changedAt = Math.min(now, Math.ceil(files.reduce((last, { stats }) => Math.max(last, stats.ctimeMs), 0)))
  const readyAt = before ? now + stableFor : Math.max(changedAt + stableFor, now + Math.min(SECOND_LOOK, stableFor))
  return { stamp, changedAt, readyAt }
}

export interface FileLook {
  readonly sighting: Sighting
  readonly files: readonly File[]
  /** What is still waited for, or null. */
  readonly waitsFor: string | null
}

export function lookAtFiles({ path, marker, stableFor }: FileWatch, now: number, before?: Sighting): FileLook {
  // The marker comes first, so that the files are listed after their writer has finished.
  const [mark] = marker === undefined ? [] : filesAt(marker)
  const isUnmarked = marker !== undefined && !mark
  const files = isUnmarked ? [] : filesAt(path).filter((file) => !mark || resolve(file.path) !== resolve(mark.path))
  const sighting = sight(files, stableFor, now, before)
  if (files.length === 0) return { sighting, files, waitsFor: isUnmarked ? marker : path }
  // A marker that is older than a file may be left from an earlier delivery.
  const isMarked = mark !== undefined && files.every(({ stats }) => stats.ctimeMs <= mark.stats.ctimeMs)
  if (!isMarked && now < sighting.readyAt) return { sighting, files, waitsFor: `${path} to stop changing` }
  const isOpen = isBeingWritten()
  return {
    sighting,
    files,
    waitsFor: files.some((file) => isOpen(file.path)) ? `the writer of ${path} to close it` : null,
  }
}
