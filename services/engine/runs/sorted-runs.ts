/**
 * A priority queue of entries that may be far larger than memory: sorted runs of blocks in the store, merged as they are
 * read. A block is logged once and deleted whole, and each run's cursor is saved, so a restore brings nothing back.
 */

import type { Key } from '../keys/keys.js'
import type { BlockTable, Note, ScanRange, StateStore } from '../state/store.js'
import type { WorkSlice } from '../task/work-slice.js'
import { type Block, type CompareEntries, EntryCursor, type EntryHead } from './block.js'
import { BLOCK_BYTES, EntryBuffer } from './entry-buffer.js'
import { Heap } from './heap.js'

interface Run {
  readonly id: number
  /** How many merges its entries have been through. Only runs of one level are merged, which bounds the rewriting. */
  readonly level: number
  /** Its blocks are numbered from `block` up to `blockEnd`, and its next entry is at `offset` in the first. */
  block: number
  blockEnd: number
  offset: number
  cursor: EntryCursor | undefined
  /** Its greatest entry, while blocks may be appended to it. */
  last: EntryHead | undefined
}

type SavedRuns = [
  nextId: number,
  runs: [id: number, level: number, block: number, blockEnd: number, offset: number][],
  bytes?: number,
]

export interface Entries {
  /** The least entry. It is valid until `pop`. */
  peek(): EntryCursor | undefined
  pop(): void
}

export interface RunsOptions {
  readonly compare: CompareEntries
  /** How many runs of one level are merged into one of the next. */
  readonly fanIn: number
  /** Folds the entries that have the least one's time and key into one. Without it, entries are kept as they are. */
  readonly combine?: (from: Entries, into: EntryBuffer) => void
}

/** When nothing more will arrive, rewriting pays only if the open blocks would not fit in memory. */
const FINAL_FAN_IN = 256

export class SortedRuns implements Entries {
  /** Of its blocks. Format 1 kept no count, so those that it wrote are left out. */
  bytes: number
  private readonly blocks: BlockTable
  private readonly saved: Note<SavedRuns>
  private readonly runs = new Set<Run>()
  private nextId = 0
  private changed = false
  /** Over all runs; made when it is first needed, as it loads a block of each. */
  private reading: Heap<Run> | undefined

  constructor(
    store: StateStore,
    stage: string,
    part: string,
    private readonly options: RunsOptions,
  ) {
    this.blocks = store.blocks(stage, part)
    this.saved = store.note(stage, `${part}-runs`)
    const [nextId, runs, bytes = 0] = this.saved.get() ?? [0, []]
    this.bytes = bytes
    this.nextId = nextId
    for (const [id, level, block, blockEnd, offset] of runs) {
      this.runs.add({ id, level, block, blockEnd, offset, cursor: undefined, last: undefined })
    }
  }

  get isEmpty(): boolean {
    return this.runs.size === 0
  }

  add(block: Block, level = 0): void {
    const [first, last] = EntryCursor.bounds(block)
    const run = this.runBefore(first, level) ?? this.newRun(level)
    this.append(run, block)
    run.last = last
  }

  /** For blocks that follow one another in order: gives what appends each to one new run. */
  startRun(): (block: Block) => void {
    let run: Run | undefined
    return (block) => {
      run ??= this.newRun(0)
      this.append(run, block)
    }
  }

  private append(run: Run, block: Block): void {
    this.blocks.add(`${run.id}.${run.blockEnd++}`, block)
    this.bytes += block.length
    this.changed = true
  }

  /** The run that ends closest before `first`. Input that is nearly in order then makes few runs. */
  private runBefore(first: EntryHead, level: number): Run | undefined {
    const { compare } = this.options
    let best: Run | undefined
    for (const run of this.runs) {
      if (run.level !== level || run.last === undefined || compare(run.last, first) >= 0) continue
      if (best === undefined || compare(run.last, best.last as EntryHead) > 0) best = run
    }
    return best
  }

  private newRun(level: number): Run {
    const run: Run = { id: this.nextId++, level, block: 0, blockEnd: 0, offset: 0, cursor: undefined, last: undefined }
    this.runs.add(run)
    this.reading = undefined
    return run
  }

  peek(): EntryCursor | undefined {
    this.reading ??= this.heapOf(this.runs)
    return this.reading.least()?.cursor
  }

  pop(): void {
    this.advance(this.reading as Heap<Run>)
  }

  /** After a `peek`, in runs that go by time. It is false also where only another block could tell. */
  get isLeastAloneInTime(): boolean {
    const heap = this.reading
    const cursor = heap?.least()?.cursor
    if (heap === undefined || cursor === undefined || !(cursor.nextTime > cursor.time)) return false
    return heap.runnerUp(1)?.cursor?.time !== cursor.time && heap.runnerUp(2)?.cursor?.time !== cursor.time
  }

  /** In runs that go by time. */
  greatestTime(): number {
    const lastOf = ({ id, blockEnd }: Run): EntryHead =>
      EntryCursor.bounds(this.blocks.peek(`${id}.${blockEnd - 1}`))[1]
    return [...this.runs].reduce((greatest, run) => Math.max(greatest, (run.last ?? lastOf(run)).time), -Infinity)
  }

  private heapOf(runs: Iterable<Run>): Heap<Run> {
    const { compare } = this.options
    const heap = new Heap<Run>((a, b) => compare(a.cursor as EntryCursor, b.cursor as EntryCursor))
    for (const run of runs) {
      if (run.cursor === undefined) this.open(run)
      heap.push(run)
    }
    return heap
  }

  private open(run: Run): void {
    run.cursor = EntryCursor.over(this.blocks.get(`${run.id}.${run.block}`), run.offset)
    run.cursor.next()
  }

  private advance(heap: Heap<Run>): void {
    const run = heap.least() as Run
    const cursor = run.cursor as EntryCursor
    this.changed = true
    run.offset = cursor.end
    if (!cursor.next()) {
      this.blocks.delete(`${run.id}.${run.block++}`)
      this.bytes = Math.max(0, this.bytes - cursor.reader.bytes.length)
      run.offset = 0
      if (run.block === run.blockEnd) {
        this.runs.delete(run)
        heap.pop()
        return
      }
      this.open(run)
    }
    heap.leastChanged()
  }

  /** Merges runs until no level has too many. It can stop after any entry; it returns whether it finished. */
  compact(slice: WorkSlice, final: boolean): boolean {
    const fanIn = final ? FINAL_FAN_IN : this.options.fanIn
    for (let crowd = this.crowdedLevel(fanIn); crowd !== undefined; crowd = this.crowdedLevel(fanIn)) {
      if (!slice.allows() || !this.merge(crowd, slice)) return false
    }
    return true
  }

  private crowdedLevel(fanIn: number): Run[] | undefined {
    if (this.runs.size < fanIn) return undefined
    const levels: Run[][] = []
    for (const run of this.runs) {
      levels[run.level] ??= []
      levels[run.level].push(run)
    }
    return levels.find((runs) => runs?.length >= fanIn)?.slice(0, FINAL_FAN_IN)
  }

  private merge(runs: readonly Run[], slice: WorkSlice): boolean {
    const heap = this.heapOf(runs)
    const from: Entries = { peek: () => heap.least()?.cursor, pop: () => this.advance(heap) }
    const into = new EntryBuffer()
    const move = this.options.combine ?? moveEntry
    let round = 0
    const seal = (): void => {
      for (const block of into.seal(round)) this.add(block, runs[0].level + 1)
    }
    do {
      const next = from.peek() as EntryCursor
      if (into.byteLength >= BLOCK_BYTES || next.round !== round) seal()
      round = next.round
      move(from, into)
    } while (heap.size > 0 && slice.allows())
    seal()
    this.reading = undefined
    return heap.size === 0
  }

  /** Takes every entry out, as blocks in order. */
  *drain(): Generator<Block> {
    const into = new EntryBuffer()
    for (let entry = this.peek(); entry !== undefined; ) {
      const { round } = entry
      for (; entry?.round === round && into.byteLength < BLOCK_BYTES; entry = this.peek()) moveEntry(this, into)
      yield* into.seal(round)
    }
  }

  /** Visits every entry up to a time, in no order, and removes none. */
  scan(visit: (entry: EntryCursor) => void, until = Infinity): void {
    for (const { id, block, blockEnd, offset } of this.runs) {
      for (let number = block; number < blockEnd; number++) {
        const cursor = EntryCursor.over(this.blocks.peek(`${id}.${number}`), number === block ? offset : 0)
        while (cursor.next() && cursor.time <= until) visit(cursor)
        if (cursor.time > until) break
      }
    }
  }

  /** For runs that are in the order of time and key: visits a key's entries, and passes most blocks unread. */
  scanKey(key: Key, visit: (entry: EntryCursor) => void): void {
    for (const { id, block, blockEnd, offset } of this.runs) {
      const read = (number: number): Block => this.blocks.peek(`${id}.${number}`)
      for (let number = block; number < blockEnd; ) {
        const cursor = EntryCursor.over(read(number), number === block ? offset : 0)
        while (cursor.next()) if (cursor.key === key) visit(cursor)
        const { time } = cursor
        const isPast = cursor.key > key
        number++
        for (let end = blockEnd; number < end; ) {
          const middle = (number + end) >>> 1
          const [, last] = EntryCursor.bounds(read(middle))
          if (last.time === time && (isPast || last.key < key)) number = middle + 1
          else end = middle
        }
      }
    }
  }

  /** The first so many keys of a range that have an entry. */
  owners({ from = '', until }: ScanRange, limit: number): Key[] {
    let found = new Set<Key>()
    let before = until
    this.scan(({ key }) => {
      if (key < from || (before !== undefined && key >= before) || found.add(key).size <= 2 * limit) return
      const keys = [...found].sort()
      before = keys[limit]
      found = new Set(keys.slice(0, limit))
    })
    return [...found].sort().slice(0, limit)
  }

  save(): void {
    if (!this.changed) return
    this.changed = false
    this.saved.set([
      this.nextId,
      [...this.runs].map((run) => [run.id, run.level, run.block, run.blockEnd, run.offset]),
      this.bytes,
    ])
  }
}

function moveEntry(from: Entries, into: EntryBuffer): void {
  into.copy(from.peek() as EntryCursor)
  from.pop()
}
