/** Whether files have arrived and stopped changing. It polls, since network and container file systems send no events. */
import { createHash } from 'node:crypto'
import { type Stats, statSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { findObjects } from '../../formats/files/read/find.js'
import { expand } from '../../formats/files/read/globs.js'
import { isS3Url } from '../../formats/s3/url.js'
import { isBeingWritten } from './open-files.js'

export const DEFAULT_STABLE_FOR = '10s'
/** Each look there is a request that is paid for. */
export const EVERY_IN_BUCKET = 30_000

export interface FileWatch {
  readonly path: string
  readonly marker?: string
  readonly stableFor: number
  /** Only a later delivery than this will do. */
  readonly after?: Delivery
}

/** What tells one delivery from the next: its markers, or with none its files. */
export interface Delivery {
  /** Of their names and contents. Empty for a bare time. */
  readonly stamp: string
  readonly changedAt: number
}

export interface File {
  readonly path: string
  /** An object has one time, which stands for both. */
  readonly stats: Pick<Stats, 'size' | 'mtimeMs' | 'ctimeMs'>
  readonly version?: string
}

/** What one look saw, for the next to compare with. */
export interface FileObservation {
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
export async function filesAt(path: string): Promise<File[]> {
  if (isS3Url(path)) {
    return (await findObjects(path)).map(({ size, modifiedAt = 0, ...named }) => ({
      ...named,
      stats: { size: size ?? 0, mtimeMs: modifiedAt, ctimeMs: modifiedAt },
    }))
  }
  try {
    return expand(path).map((found) => ({ path: found.path, stats: statSync(found.path) }))
  } catch (error) {
    // No wait would mend that.
    if (error instanceof UsageError)
      throw new UsageError(`${path} is a URL. Give a path on this machine or on a mount, or an s3:// URL.`)
    const failure = error instanceof TidemarkError ? error.cause : error
    if (failure === undefined || (failure as NodeJS.ErrnoException).code === 'ENOENT') return []
    throw error
  }
}

function lastChangeOf(files: readonly File[]): number {
  return files.reduce((last, { stats }) => Math.max(last, stats.ctimeMs), 0)
}

/** A new owner or mode makes no new delivery. */
function deliveryOf(files: readonly File[]): Delivery {
  const hash = createHash('sha256')
  for (const { path, stats } of files) hash.update(`${path}\0${stats.size} ${stats.mtimeMs}\n`)
  return { stamp: hash.digest('base64'), changedAt: lastChangeOf(files) }
}

export function observeFiles(
  files: readonly File[],
  stableFor: number,
  now: number,
  before?: FileObservation,
): FileObservation {
  const hash = createHash('sha256')
  for (const { path, stats, version = '' } of files)
    hash.update(`${path}\0${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}${version}\n`)
  const stamp = files.length > 0 ? hash.digest('base64') : ''
  if (stamp === before?.stamp) return before
  const changedAt = Math.min(now, Math.ceil(lastChangeOf(files)))
  const readyAt = before ? now + stableFor : Math.max(changedAt + stableFor, now + Math.min(SECOND_LOOK, stableFor))
  return { stamp, changedAt, readyAt }
}

export interface FileLook {
  readonly sighting: FileObservation
  readonly files: readonly File[]
  /** What is still waited for, or null. */
  readonly waitsFor: string | null
  readonly delivery?: Delivery
}

/**
 * When each file's marker was written: the nearest above it, or else the newest. Null for a file in a folder that the
 * marker's pattern covers and that has none yet, since one day's marker says nothing of another day's files.
 */
async function markTimes(marker: string, marks: readonly File[], files: readonly File[]): Promise<(number | null)[]> {
  const byFolder = new Map<string, number>()
  for (const { path, stats } of marks) {
    const folder = resolve(dirname(path))
    byFolder.set(folder, Math.max(stats.ctimeMs, byFolder.get(folder) ?? 0))
  }
  const above = (path: string): number | undefined =>
    dirname(path) === path ? undefined : (byFolder.get(dirname(path)) ?? above(dirname(path)))
  const times = files.map(({ path }) => above(resolve(path)))
  const needsOwn = times.includes(undefined) && !byFolder.has(resolve(dirname(marker)))
  const covered = new Set(needsOwn ? (await filesAt(`${dirname(marker)}/**/*`)).map(({ path }) => resolve(path)) : [])
  const newest = lastChangeOf(marks)
  return files.map(({ path }, index) => times[index] ?? (covered.has(resolve(path)) ? null : newest))
}

export async function lookAtFiles(watch: FileWatch, now: number, before?: FileObservation): Promise<FileLook> {
  const { path, marker, stableFor, after } = watch
  // The marker comes first, so that the files are listed after their writer has finished.
  const marks = marker === undefined ? [] : await filesAt(marker)
  const lacking = (waitsFor: string): FileLook => ({
    sighting: observeFiles([], stableFor, now, before),
    files: [],
    waitsFor,
  })
  if (marker !== undefined && marks.length === 0) return lacking(marker)
  const markPaths = new Set(marks.map((mark) => resolve(mark.path)))
  const files = (await filesAt(path)).filter((file) => !markPaths.has(resolve(file.path)))
  if (files.length === 0) return lacking(path)
  const delivery = deliveryOf(marker === undefined ? files : marks)
  if (after && (delivery.stamp === after.stamp || delivery.changedAt <= after.changedAt)) {
    const reason = after.stamp ? 'an earlier run took what is there' : "what is there is older than this run's interval"
    return lacking(`a new ${marker ?? path}, as ${reason}`)
  }
  const markedAt = marker === undefined ? [] : await markTimes(marker, marks, files)
  const unmarked = files[markedAt.indexOf(null)]
  if (unmarked) return lacking(`${marker} to mark ${unmarked.path}`)
  const sighting = observeFiles(files, stableFor, now, before)
  // A marker that is older than a file may be left from an earlier delivery.
  const isMarked =
    marker !== undefined && files.every(({ stats }, index) => stats.ctimeMs <= (markedAt[index] as number))
  if (!isMarked && now < sighting.readyAt) return { sighting, files, waitsFor: `${path} to stop changing` }
  const isOpen = isBeingWritten()
  return {
    sighting,
    files,
    delivery,
    waitsFor: files.some((file) => isOpen(file.path)) ? `the writer of ${path} to close it` : null,
  }
}
