/**
 * The fast way from panes to windows, at a constant cost for each result however many windows overlap. It is the method of two
 * stacks, kept in sorted runs so that it needs no memory for each key.
 *
 * Time is cut into spans that are no longer than a window. A window's panes are then a prefix of the span in which it ends, and a
 * suffix of the span before.
 *
 * - A key's prefix is carried from each window to the next as they close, and gains one pane each time.
 * - Once a span is complete, its panes are merged from the last to the first, and each later window is given its suffix.
 *
 * Both parts only ever add to a window, so work can stop after any entry, and a pane that comes in parts needs no care.
 */
import type { Aggregation } from '../aggregates/aggregation.js'
import type { Columns } from '../aggregates/columns.js'
import { Partials } from '../aggregates/partials.js'
import { ByteWriter } from '../bytes/writer.js'
import type { Key } from '../keys/keys.js'
import { byTimeAndKey, type CompareEntries } from '../runs/block.js'
import { BLOCK_BYTES, EntryBuffer } from '../runs/entry-buffer.js'
import type { SortedRuns } from '../runs/sorted-runs.js'
import type { WorkSlice } from '../task/work-slice.js'
import { endsHolding, floorTo, type WindowMath } from '../time/window-math.js'
import { stepError } from './step-errors.js'

/** A waiting pane has its span's end as its time, and as `seq` how long before that it starts. */
export const latestPaneFirst: CompareEntries = (a, b) => {
  if (a.time !== b.time) return a.time < b.time ? -1 : 1
  return a.key === b.key ? a.seq - b.seq : a.key < b.key ? -1 : 1
}

export interface SpanRuns {
  /** Partial results by the end of their window. It is given the suffixes. */
  readonly windows: SortedRuns
  /** The same, of which each also belongs to the later windows that end in its span. */
  readonly prefixes: SortedRuns
  /** Panes that wait for the end of their span. */
  readonly suffixes: SortedRuns
}

/** A key's suffixes of one span, shortest first: where each starts in time, and where its bytes end. */
interface KeySuffixes {
  readonly key: Key
  readonly starts: number[]
  /** It has one more, in front. */
  readonly bounds: number[]
}

const ENTRY_BYTES = 24
/** Writing suffixes out cannot pause, so it is done at least this often. */
const MOST_SUFFIX_BYTES = 4 * 2 ** 20

export class PaneSpans {
  private readonly span: number
  private readonly overlap: number
  private readonly newPrefixes = new EntryBuffer(byTimeAndKey)
  private readonly newSuffixes = new EntryBuffer(latestPaneFirst)
  private readonly carried = new EntryBuffer()
  private readonly scratch: Partials
  private readonly suffixBytes = new ByteWriter()
  private readonly order: { time: number; lane: number; seq: number; rest: string }
  /** What is known of the pane, and of the window, that were last met. */
  private readonly pane = { end: Number.NaN, start: 0, firstEnd: 0, spanEnd: 0, outlastsSpan: false }
  private readonly closing = { end: Number.NaN, next: Number.NaN }

  constructor(
    private readonly step: { readonly id: string; readonly aggregations: readonly Aggregation[] },
    columns: Columns,
    private readonly math: WindowMath,
    readonly runs: SpanRuns,
    private readonly limitBytes: number,
  ) {
    this.span = math.many?.span ?? 1
    this.overlap = math.many?.count ?? 1
    this.scratch = new Partials(step.aggregations, columns)
    this.order = { time: 0, lane: columns.number, seq: 0, rest: '' }
  }

  private spanEndAfter(time: number): number {
    return floorTo(time, this.span) + this.span
  }

  private open(buffer: EntryBuffer, time: number, key: Key, seq = 0): ByteWriter {
    this.order.time = time
    this.order.seq = seq
    return buffer.open(this.order, key, 0)
  }

  add(paneEnd: number, key: Key, partial: ByteWriter): void {
    const { pane, math, newPrefixes, newSuffixes } = this
    if (paneEnd !== pane.end) {
      pane.end = paneEnd
      pane.start = math.paneStart(paneEnd - 1)
      pane.firstEnd = math.nextEnd(pane.start)
      pane.spanEnd = this.spanEndAfter(pane.start)
      pane.outlastsSpan = math.startOf(math.nextEnd(pane.spanEnd)) <= pane.start
    }
    if (pane.firstEnd <= pane.spanEnd) {
      this.open(newPrefixes, pane.firstEnd, key).append(partial.bytes, 0, partial.length)
      newPrefixes.close()
    }
    if (pane.outlastsSpan) {
      this.open(newSuffixes, pane.spanEnd, key, pane.spanEnd - pane.start).append(partial.bytes, 0, partial.length)
      newSuffixes.close()
    }
    // Sorting takes an object for each entry.
    if (newPrefixes.byteLength + newSuffixes.byteLength > this.limitBytes / 4) this.flush()
  }

  flush(): void {
    const { prefixes, suffixes } = this.runs
    for (const block of this.newPrefixes.seal()) prefixes.add(block)
    for (const block of this.newSuffixes.seal()) suffixes.add(block)
    this.flushCarried()
  }

  /** Hands a key's prefix, which is in a slot, on from the window that is closing to the next. */
  carry(end: number, key: Key, partials: Partials, slot: number): void {
    const { closing, carried } = this
    if (end !== closing.end) {
      closing.end = end
      const next = this.math.nextEnd(end)
      closing.next = next <= this.spanEndAfter(end - 1) ? next : Number.NaN
    }
    if (Number.isNaN(closing.next)) return
    partials.write(slot, this.open(carried, closing.next, key))
    carried.close()
    if (this.runs.prefixes.peek()?.time !== end || carried.byteLength >= BLOCK_BYTES) this.flushCarried()
  }

  private flushCarried(): void {
    for (const block of this.carried.seal()) this.runs.prefixes.add(block)
  }

  /** Gives the windows their suffixes of the spans that have ended. Returns whether it finished. */
  release(watermark: number, slice: WorkSlice): boolean {
    const { suffixes } = this.runs
    for (let next = suffixes.peek(); next !== undefined && next.time <= watermark; next = suffixes.peek()) {
      if (!slice.allows()) return false
      const spanEnd = next.time
      const keys: KeySuffixes[] = []
      let bytes = 0
      this.suffixBytes.length = 0
      do {
        const own = this.takeKey(spanEnd, next.key)
        const largest = this.suffixBytes.length - own.bounds[own.starts.length - 1]
        bytes += this.overlap * (ENTRY_BYTES + own.key.length + largest)
        keys.push(own)
        next = suffixes.peek()
      } while (next?.time === spanEnd && bytes + this.suffixBytes.length < Math.min(this.limitBytes, MOST_SUFFIX_BYTES))
      this.writeSuffixes(spanEnd, keys)
    }
    return true
  }

  private takeKey(spanEnd: number, key: Key): KeySuffixes {
    const { scratch, suffixBytes } = this
    const { suffixes } = this.runs
    const own: KeySuffixes = { key, starts: [], bounds: [suffixBytes.length] }
    scratch.clear()
    const slot = scratch.allocate()
    for (let pane = suffixes.peek(); pane?.time === spanEnd && pane.key === key; pane = suffixes.peek()) {
      try {
        scratch.absorb(slot, pane.reader, pane.lane)
        scratch.write(slot, suffixBytes)
      } catch (error) {
        throw stepError(this.step.id, key, spanEnd - pane.seq, error)
      }
      own.starts.push(spanEnd - pane.seq)
      own.bounds.push(suffixBytes.length)
      suffixes.pop()
      // The rest of its panes then make suffixes of their own.
      if (suffixBytes.length >= MOST_SUFFIX_BYTES) break
    }
    return own
  }

  /** The keys are in order, so the entries come out in the order of time and key, and need no sorting. */
  private writeSuffixes(spanEnd: number, keys: KeySuffixes[]): void {
    const { math, suffixBytes } = this
    const buffer = new EntryBuffer()
    const seal = (): void => {
      for (const block of buffer.seal()) this.runs.windows.add(block)
    }
    for (let end = math.nextEnd(spanEnd); keys.length > 0; end = math.nextEnd(end)) {
      const start = math.startOf(end)
      let kept = 0
      for (const own of keys) {
        const { starts, bounds } = own
        while (starts.length > 0 && starts[starts.length - 1] < start) starts.pop()
        if (starts.length === 0) continue
        keys[kept++] = own
        this.open(buffer, end, own.key).append(suffixBytes.bytes, bounds[starts.length - 1], bounds[starts.length])
        buffer.close()
      }
      keys.length = kept
      if (buffer.byteLength >= MOST_SUFFIX_BYTES) seal()
    }
    seal()
  }

  /** The windows that an entry of `prefixes` belongs to. */
  endsOfPrefix(end: number): number[] {
    const spanEnd = this.spanEndAfter(end - 1)
    return endsHolding(this.math, end - 1).filter((each) => each <= spanEnd)
  }

  /** The same for one of `suffixes`. */
  endsOfSuffix(spanEnd: number, before: number): number[] {
    return endsHolding(this.math, spanEnd - before).filter((each) => each > spanEnd)
  }
}
