/** Starts a run for each file that arrives. The history notes the file in the same transaction, so it starts only one. */
import { messageOf } from '../../engine/diagnostics/errors.js'
import { isS3Url } from '../../formats/s3/url.js'
import type { ServedWorkflow } from '../catalogue/served-workflow.js'
import type { RunHistory } from '../history/database.js'
import { addRun } from '../history/run-transitions.js'
import {
  EVERY_IN_BUCKET,
  type File,
  type FileObservation,
  type FileWatch,
  filesAt,
  observeFiles,
} from '../steps/file.js'
import { isBeingWritten } from '../steps/open-files.js'
import type { Clock } from '../time/clock.js'

/** In one transaction, so that a full folder never holds the lock for long. */
const MOST_AT_ONCE = 200

interface Seen {
  readonly sighting: FileObservation
  /** The history knows this version of the file. */
  readonly isNoted: boolean
}

export class FileArrivals {
  /** Folders that cannot be read. */
  problems: readonly string[] = []
  /** By workflow and then by path. */
  readonly #seen = new Map<string, Map<string, Seen>>()
  /** By workflow: the latest. */
  readonly #looks = new Map<string, { readonly at: number; readonly problem?: string }>()

  constructor(
    private readonly history: RunHistory,
    private readonly clock: Clock,
  ) {}

  async look(entries: readonly ServedWorkflow[]): Promise<void> {
    for (const entry of entries) {
      if (!entry.onFile) continue
      const last = this.#looks.get(entry.name)
      if (last && isS3Url(entry.onFile.path) && this.clock.now() - last.at < EVERY_IN_BUCKET) continue
      let whole: File[] = []
      let problem: string | undefined
      try {
        whole = await this.#newFiles(entry.name, entry.onFile)
      } catch (error) {
        problem = `${entry.module.path}: workflow ${entry.name} cannot look for files. ${messageOf(error)}`
      }
      this.#looks.set(entry.name, { at: this.clock.now(), problem })
      while (whole.length > 0) await this.#start(entry, whole.splice(0, MOST_AT_ONCE))
    }
    this.problems = entries.flatMap(({ name, onFile }) => (onFile && this.#looks.get(name)?.problem) ?? [])
  }

  async #newFiles(workflow: string, { path, stableFor }: FileWatch): Promise<File[]> {
    const files = await filesAt(path)
    const now = this.clock.now()
    const before = this.#seen.get(workflow)
    const seen = new Map<string, Seen>()
    const settled = files.filter((file) => {
      const last = before?.get(file.path)
      // A file that was not there at the last look is new, whatever its own times say.
      const sighting = observeFiles(
        [file],
        stableFor,
        now,
        last?.sighting ?? (before && observeFiles([], stableFor, now)),
      )
      const isNoted = sighting === last?.sighting && last.isNoted
      seen.set(file.path, { sighting, isNoted })
      return !isNoted && sighting.readyAt <= now
    })
    this.#seen.set(workflow, seen)
    if (settled.length === 0) return []
    const isOpen = isBeingWritten()
    return settled.filter((file) => !isOpen(file.path))
  }

  /** While the workflow is paused the runs wait in the queue. */
  async #start(entry: ServedWorkflow, files: readonly File[]): Promise<void> {
    await this.history.locked(async (sql) => {
      const now = this.clock.now()
      for (const { path, stats } of files) {
        // A new owner or mode makes no new file, and new content under an old name does.
        const noted = await sql`
          insert into tidemark_files (workflow, path, stamp) values (${entry.name}, ${path}, ${`${stats.size} ${stats.mtimeMs}`})
          on conflict (workflow, path) do update set stamp = excluded.stamp where tidemark_files.stamp <> excluded.stamp
          returning path`
        if (noted.length > 0) await addRun(sql, now, entry, { cause: 'file', scheduledAt: now, file: path })
      }
    })
    const seen = this.#seen.get(entry.name) as Map<string, Seen>
    for (const { path } of files) seen.set(path, { ...(seen.get(path) as Seen), isNoted: true })
  }
}
