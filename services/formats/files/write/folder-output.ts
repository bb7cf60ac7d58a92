/**
 * An output that is a folder, with a file for each value of some fields. Rows wait in a spool, and the files are made one
 * after another at the end, so their number costs neither memory nor descriptors, and none is written in slivers.
 */
import { appendFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { inParallel } from '../../../engine/concurrency/in-parallel.js'
import { Semaphore } from '../../../engine/concurrency/semaphore.js'
import { TidemarkError, UsageError } from '../../../engine/diagnostics/errors.js'
import { fileFailure } from '../failure.js'
import { isGzip } from '../format-table.js'
import type { FileFramings, FileOutputPlan, FolderPlan, PendingOutput } from './contract.js'
import type { OutputDestination } from './destination.js'
import { FileBody } from './file-body.js'
import { fitsPattern, freeName, hasSubfolders, isPartOfOtherWriter, originalName } from './file-names.js'
import { bufferOf, forEachLabelled } from './labels.js'
import { Lane, RowSpool } from './row-spool.js'

const MOST_FILES = 100_000
const REQUESTS_AT_ONCE = 16

export class FolderOutput implements PendingOutput {
  private readonly files = new Map<string, Lane>()
  private readonly spool: RowSpool
  private readonly stale: string[] = []

  constructor(
    private readonly plan: FileOutputPlan,
    private readonly names: FolderPlan,
    private readonly framings: FileFramings,
    private readonly destination: OutputDestination,
    private readonly signal?: AbortSignal,
  ) {
    this.spool = new RowSpool(destination.staging)
  }

  /** Partitions share their folder with those of other runs, so each is looked at once it is known. */
  async check(): Promise<void> {
    if (!hasSubfolders(this.names)) await this.attempt(() => this.refuseFilled('.'))
  }

  write(bytes: Uint8Array, start: number, end: number, rows = 1): void {
    const all = bufferOf(bytes, start, end)
    const add = (name: string, from: number, to: number, count = 1): void => {
      this.framings.survey?.(all, from, to)
      const lane = this.laneOf(name)
      this.spool.add(lane, all, from, to, count)
      this.framings.checkCount?.(lane.rows)
    }
    try {
      if (this.names.fields.length === 0) add(this.names.texts[0], 0, all.length, rows)
      else forEachLabelled(all, add)
    } catch (error) {
      throw fileFailure('write', this.plan.path, error)
    }
  }

  finish(): Promise<void> {
    return this.attempt(async () => {
      if (this.names.fields.length === 0) this.laneOf(this.names.texts[0])
      const targets = await this.targets()
      // Files are sent several at a time, but made one at a time.
      const making = new Semaphore(1)
      await inParallel([...this.files].entries(), REQUESTS_AT_ONCE, async ([number, [name, lane]]) => {
        const staged = join(this.destination.staging, String(number))
        await making.run(() => this.make(staged, name, lane))
        await this.destination.prepare(staged, targets.get(name) ?? name)
      })
      this.spool.close()
    })
  }

  publish(): Promise<void> {
    return this.attempt(() => this.destination.publish(this.stale))
  }

  async discard(): Promise<void> {
    this.spool.close()
    await this.destination.discard()
  }

  /** Looks at each folder that is written to, and gives the files that must take another name. */
  private async targets(): Promise<Map<string, string>> {
    const { names, files, plan } = this
    const byFolder = new Map<string, string[]>()
    for (const name of files.keys()) {
      const siblings = byFolder.get(dirname(name))
      if (siblings) siblings.push(name)
      else byFolder.set(dirname(name), [name])
    }
    const targets = new Map<string, string>()
    await inParallel(byFolder, REQUESTS_AT_ONCE, async ([folder, own]) => {
      if (!plan.ifExists) return this.refuseFilled(folder)
      const present = new Set((await this.destination.namesIn(folder)).map((name) => join(folder, name)))
      if (plan.ifExists === 'append') {
        const isTaken = (name: string): boolean => present.has(name)
        for (const name of own.filter(isTaken)) targets.set(name, freeName(name, names, isTaken))
        return
      }
      // A partition is replaced whole. Beside other files, only the copies of this run's own go.
      const isStale = (name: string): boolean =>
        folder === '.'
          ? files.has(originalName(name, names))
          : fitsPattern(name, names) || isPartOfOtherWriter(basename(name), names)
      for (const name of present) if (!files.has(name) && isStale(name)) this.stale.push(name)
    })
    return targets
  }

  private async refuseFilled(folder: string): Promise<void> {
    if (this.plan.ifExists || !(await this.destination.holdsData(folder))) return
    const { path } = this.plan
    const place = folder === '.' ? path : path === '.' ? folder : `${path.replace(/\/$/, '')}/${folder}`
    throw new UsageError(
      `The folder ${place} already holds data. Choose another, give --append or --replace, or set ifExists.`,
    )
  }

  private async make(staged: string, name: string, lane: Lane): Promise<void> {
    const body = new FileBody(this.framings(), isGzip(name), (bytes) => appendFileSync(staged, bytes))
    for (const [bytes, rows] of this.spool.read(lane)) {
      body.rows.add(bytes, 0, bytes.length, rows)
      await nextTurn()
      this.signal?.throwIfAborted()
    }
    body.end()
  }

  private laneOf(name: string): Lane {
    const known = this.files.get(name)
    if (known) return known
    if (this.files.size === MOST_FILES) {
      throw new TidemarkError(
        `${this.plan.path} would hold more than ${MOST_FILES} files. Split it by a field with fewer values.`,
      )
    }
    const lane = new Lane()
    this.files.set(name, lane)
    return lane
  }

  private attempt(work: () => Promise<void>): Promise<void> {
    return work().catch((error: unknown) => {
      throw fileFailure('write', this.plan.path, error)
    })
  }
}
