/**
 * Sorted entries of any number, as a log-structured merge tree whose pages are blocks of the store. A flush packs what changed
 * into a new run, and runs are merged in step with what is written. So the changelog and the disk both take whole pages, each
 * once, and a checkpoint's cost follows its changes.
 */
import type { ByteReader } from '../../engine/bytes/reader.js'
import type { ByteWriter } from '../../engine/bytes/writer.js'
import type { BlockTable, Note, ScanRange, SortedTable } from '../../engine/state/store.js'
import { binaryOf, END, hashOfBinary, type Range, rangeHolding, textOf } from './binary.js'
import { Fresh } from './fresh.js'
import { Merge } from './merge.js'
import { dueForMerge, isWorthSampling } from './merge-policy.js'
import { Run, type StoredRun } from './run.js'
import { RunCursor } from './run-cursor.js'
import { RunWriter } from './run-writer.js'

/** What each merge may take for a byte that is written. It is then done before the tree has grown by a quarter of its size. */
const CREDIT = 4
/** A smaller step would leave pages and segments half empty. */
const LEAST_STEP_BYTES = 2 ** 20

const FILTERS_AT_ONCE = 16
const SAMPLED_KEYS = 16

type SavedRun = [
  id: number,
  first: number,
  end: number,
  from: string,
  bytes: number,
  entries: number,
  freed: number,
  cleared: readonly Range[],
]
export type Manifest = readonly SavedRun[]

export class Tree implements SortedTable {
  /** Newest first. */
  private runs: Run[]
  private merges: Merge[] = []
  private fresh = new Fresh()
  /** Since the last flush that had work. */
  private isScanned = false

  constructor(
    private readonly blocks: BlockTable,
    private readonly manifest: Note<Manifest>,
    /** Told how much more memory the changes take. */
    private readonly onGrowth: (bytes: number) => void,
  ) {
    this.runs = (manifest.get() ?? []).map(
      ([id, first, end, from, bytes, entries, freed, cleared]) =>
        new Run({ id, first, end, from, bytes, entries, freed, cleared }, blocks),
    )
  }

  get bytes(): number {
    return this.runs.reduce((sum, { record }) => sum + record.bytes, 0)
  }

  /** Merging that earlier changes have called for is left, as one flush may do only so much. */
  get isBehind(): boolean {
    return this.merges.some(canStep)
  }

  read(given: string): ByteReader | undefined {
    const key = binaryOf(given)
    const { fresh } = this
    const found = fresh.find(key)
    if (found === 'value') return fresh.reader
    return found === 'deleted' || rangeHolding(fresh.cleared, key) ? undefined : this.readRuns(key)
  }

  private readRuns(key: string): ByteReader | undefined {
    const hash = hashOfBinary(key)
    const { runs } = this
    let lacking = 0
    for (let at = 0; at < runs.length; at++, lacking >>>= 1) {
      if (at % FILTERS_AT_ONCE === 0) lacking = lackingFrom(runs, at, hash)
      const run = runs[at]
      const found = lacking & 1 ? 'absent' : run.find(key)
      if (found === 'value') return run.page
      if (found === 'deleted' || rangeHolding(run.record.cleared, key)) break
    }
    return undefined
  }

  write<T>(key: string, value: T, write: (out: ByteWriter, value: T) => void): void {
    const { fresh } = this
    const before = fresh.memory
    fresh.put(binaryOf(key), value, write)
    this.onGrowth(fresh.memory - before)
  }

  delete(key: string, bytes: number): void {
    const { fresh } = this
    const before = fresh.memory
    fresh.delete(binaryOf(key))
    fresh.freed += bytes
    this.onGrowth(fresh.memory - before)
  }

  clear(from: string, until: string, bytes: number): void {
    this.fresh.clear(binaryOf(from), binaryOf(until))
    this.fresh.freed += bytes
  }

  *scan({ from: givenFrom = '', until: givenUntil, reverse = false }: ScanRange): Generator<[string, ByteReader]> {
    const [from, until] = [binaryOf(givenFrom), givenUntil === undefined ? END : binaryOf(givenUntil)]
    const { fresh, runs } = this
    this.isScanned = true
    const cursors = runs.map((run) => new RunCursor(run, 'fetch'))
    const seek = (cursor: RunCursor, key: string): string | undefined =>
      (reverse ? cursor.seekBefore(key) : cursor.seek(key)) ? cursor.binaryKey : undefined
    let bound = reverse ? until : from
    const heads = cursors.map((cursor) => seek(cursor, bound))
    for (;;) {
      if (fresh !== this.fresh) throw new TypeError('a scan cannot outlast the call that began it')
      // The caller may have changed the fresh entries since the last turn.
      let key = fresh.keyAt(bound, reverse)
      let holder = -1
      for (const [at, head] of heads.entries()) {
        if (head !== undefined && (key === undefined || (reverse ? head > key : head < key))) [key, holder] = [head, at]
      }
      if (key === undefined || key < from || key >= until) return
      const cleared = holder < 0 ? undefined : this.clearedAbove(holder, key)
      if (cleared !== undefined) {
        heads[holder] = seek(cursors[holder], cleared[reverse ? 0 : 1])
        continue
      }
      if (holder < 0) {
        if (fresh.find(key) === 'value') yield [textOf(key), fresh.reader]
      } else if (!cursors[holder].isDeleted) {
        const { page, valueStart } = cursors[holder]
        page.at = valueStart
        yield [textOf(key), page]
      }
      bound = reverse ? key : `${key}\0`
      for (const [at, cursor] of cursors.entries()) {
        if (heads[at] === key) heads[at] = reverse ? seek(cursor, key) : cursor.advance() ? cursor.binaryKey : undefined
      }
    }
  }

  /** Every entry in order, as bytes. There must be no change since the last flush. */
  *entries(): Generator<RunCursor> {
    const cursors = this.runs.map((run) => new RunCursor(run, 'peek'))
    let open = cursors.filter((cursor) => cursor.seek(''))
    const hasCleared = this.runs.some(({ record }) => record.cleared.length > 0)
    while (open.length > 0) {
      let least = open[0]
      for (let at = 1; at < open.length; at++) if (open[at].compare(least) < 0) least = open[at]
      if (!least.isDeleted && !(hasCleared && this.clearedAbove(cursors.indexOf(least), least.binaryKey))) yield least
      for (const cursor of open)
        if (cursor !== least && cursor.compare(least) === 0 && !cursor.advance())
          open = open.filter((other) => other !== cursor)
      if (!least.advance()) open = open.filter((other) => other !== least)
    }
  }

  /** For an empty tree: takes entries in order, with no sorting and no merging. */
  fill(): Pick<RunWriter, 'add' | 'seal'> {
    const run = this.newRun(0)
    const writer = new RunWriter(run)
    const seal = (): void => {
      writer.seal()
      if (!run.isEmpty) this.runs = [run]
      this.saveManifest()
    }
    return { add: writer.add.bind(writer), seal }
  }

  private clearedAbove(place: number, key: string): Range | undefined {
    let range = rangeHolding(this.fresh.cleared, key)
    for (let at = 0; range === undefined && at < place; at++) range = rangeHolding(this.runs[at].record.cleared, key)
    return range
  }

  /** Packs the changes, and merges up to so many bytes. Returns how many of those it has used. */
  flush(mergeBytes: number): number {
    const written = this.pack()
    if (written === 0 && !this.isBehind) return 0
    this.startMerges()
    this.isScanned = false
    let used = 0
    for (const merge of this.merges) {
      merge.credit += CREDIT * written
      if (used < mergeBytes && canStep(merge)) used += merge.step(Math.min(merge.credit, mergeBytes - used))
    }
    const spent = this.merges
      .filter(({ isDone }) => isDone)
      .flatMap(({ inputs, output }) => [...inputs, ...(isBlank(output) ? [output] : [])])
    this.merges = this.merges.filter(({ isDone }) => !isDone)
    this.runs = this.runs.filter((run) => !spent.includes(run))
    this.saveManifest()
    return used
  }

  private saveManifest(): void {
    this.manifest.set(
      this.runs.map(({ record: r }) => [r.id, r.first, r.end, r.from, r.bytes, r.entries, r.freed, r.cleared]),
    )
  }

  /** Gives the new run's weight. */
  private pack(): number {
    const { fresh } = this
    if (fresh.size === 0 && fresh.cleared.length === 0) {
      if (fresh.hasGrown) this.fresh = fresh.emptied()
      return 0
    }
    const hasOlder = this.runs.length > 0
    const run = this.newRun(fresh.size)
    if (hasOlder) Object.assign(run.record, { cleared: fresh.cleared, freed: fresh.freed })
    fresh.writeTo(new RunWriter(run), hasOlder)
    if (!this.isScanned && isWorthSampling(run)) {
      const { length } = fresh.sample(SAMPLED_KEYS).filter((key) => this.readRuns(key) === undefined)
      run.newBytes = (run.record.bytes * length) / SAMPLED_KEYS
    }
    this.fresh = fresh.emptied()
    if (!isBlank(run)) this.runs.unshift(run)
    return Math.max(1, run.weight)
  }

  private startMerges(): void {
    const isBusy = (run: Run): boolean =>
      this.merges.some(({ inputs, output }) => output === run || inputs.includes(run))
    const due = (): Run[] | undefined => dueForMerge(this.runs, isBusy, this.isScanned)
    for (let inputs = due(); inputs !== undefined; inputs = due()) {
      const after = this.runs.indexOf(inputs[0]) + inputs.length
      const output = this.newRun(inputs.reduce((sum, { record }) => sum + record.entries, 0))
      this.merges.unshift(new Merge(inputs, output, after === this.runs.length))
      this.runs.splice(after, 0, output)
    }
  }

  /** Ids are used again, so that compaction leaves the changelog no trail of deleted keys. */
  private newRun(mostEntries: number): Run {
    let id = 0
    while (this.runs.some(({ record }) => record.id === id)) id++
    const record: StoredRun = { id, first: 0, end: 0, from: '', bytes: 0, entries: 0, freed: 0, cleared: [] }
    return new Run(record, this.blocks, mostEntries)
  }
}

/** A bit for each run from `first` on. Each filter is a wait for memory, and those overlap only if no answer is used before the last. */
function lackingFrom(runs: readonly Run[], first: number, hash: number): number {
  const count = Math.min(FILTERS_AT_ONCE, runs.length - first)
  let lacking = 0
  for (let at = 0; at < count; at++) lacking |= runs[first + at].lacks(hash) << at
  return lacking
}

const canStep = (merge: Merge): boolean => merge.credit >= Math.min(merge.bytesLeft, LEAST_STEP_BYTES)
const isBlank = (run: Run): boolean => run.isEmpty && run.record.cleared.length === 0
