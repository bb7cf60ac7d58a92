/**
 * Fixed windows of aggregates that merge. Partial results wait in sorted runs, untouched, and are merged when their window
 * closes. Where windows overlap they arrive by pane, and a pane is merged into each of its windows once it is complete.
 */
import { PartialTable } from '../aggregates/partial-table.js'
import { Partials } from '../aggregates/partials.js'
import { ResultRows } from '../aggregates/result-rows.js'
import { ByteReader } from '../bytes/reader.js'
import { ByteWriter } from '../bytes/writer.js'
import type { Key } from '../keys.js'
import type { AggregateStep } from '../plan/steps.js'
import { type Block, byTimeAndKey, copyHead, type EntryCursor } from '../runs/block.js'
import { EntryBuffer } from '../runs/entry-buffer.js'
import { type Entries, SortedRuns } from '../runs/sorted-runs.js'
import type { Slice } from '../slice.js'
import { END_OF_INPUT, endsHolding, type WindowMath } from '../time/window-math.js'
import { ChangingResults } from './changing-results.js'
import { Emitter } from './emitter.js'
import { stepError } from './failures.js'
import type { Clock, Operator, OperatorContext } from './operator.js'

/** Low, because every run may hold every key of a long window. */
const FAN_IN = 8

export class MergedWindows implements Operator {
  private readonly windows: SortedRuns
  private readonly panes: SortedRuns | undefined
  private readonly spreading: PartialTable
  private readonly early: ChangingResults | undefined
  private readonly scratch: Partials
  private readonly rows: ResultRows
  private readonly emitter: Emitter

  constructor(
    private readonly step: AggregateStep,
    private readonly math: WindowMath,
    private readonly context: OperatorContext,
  ) {
    const combine = (from: Entries, into: EntryBuffer): void => {
      const head = copyHead(from.peek() as EntryCursor)
      this.scratch.write(this.mergeLeast(from), into.open(head, head.key, 0))
      into.close()
    }
    const runs = (part: string): SortedRuns =>
      new SortedRuns(context.store, context.stage.id, part, { compare: byTimeAndKey, fanIn: FAN_IN, combine })
    this.windows = runs('windows')
    this.panes = math.overlaps ? runs('panes') : undefined
    this.spreading = new PartialTable(step.aggregations)
    this.early = step.early && context.mode === 'live' ? new ChangingResults(step, math, context) : undefined
    this.scratch = new Partials(step.aggregations)
    this.rows = new ResultRows(step)
    this.emitter = new Emitter(context)
  }

  receive(block: Block): void {
    ;(this.panes ?? this.windows).add(block)
    this.early?.receive(block)
  }

  fire(clock: Clock, slice: Slice): boolean {
    const final = clock.watermark === Infinity
    const finished =
      (this.panes === undefined ||
        (this.panes.compact(slice, final) && this.spread(this.panes, clock.watermark, slice))) &&
      this.windows.compact(slice, final) &&
      this.close(clock, slice)
    this.early?.fire()
    return finished
  }

  /** Merges the entries that have the least one's time and key into a fresh slot of `scratch`. */
  private mergeLeast(entries: Entries): number {
    const { scratch } = this
    scratch.clear()
    let slot = -1
    let entry = entries.peek()
    const { time, key } = entry as EntryCursor
    while (entry !== undefined && entry.time === time && entry.key === key) {
      try {
        if (slot < 0) slot = scratch.read(entry.reader)
        else scratch.absorb(slot, entry.reader)
      } catch (error) {
        throw stepError(this.step.id, key, time, error)
      }
      entries.pop()
      entry = entries.peek()
    }
    return slot
  }

  private spread(panes: SortedRuns, watermark: number, slice: Slice): boolean {
    const { spreading } = this
    const merged = new ByteWriter()
    let reader = new ByteReader(merged.bytes)
    for (let pane = panes.peek(); pane !== undefined && pane.time <= watermark; pane = panes.peek()) {
      if (!slice.allows()) return false
      const { time, key } = pane
      merged.length = 0
      this.scratch.write(this.mergeLeast(panes), merged)
      if (reader.bytes !== merged.bytes) reader = new ByteReader(merged.bytes)
      for (const end of endsHolding(this.math, time - 1)) {
        reader.at = 0
        spreading.partials.absorb(spreading.slotOf(spreading.numberOfTime(end), key), reader)
      }
      if (spreading.byteEstimate > this.context.combineBytes) this.storeSpread()
    }
    this.storeSpread()
    return true
  }

  private storeSpread(): void {
    const buffer = new EntryBuffer()
    this.spreading.drain(() => buffer)
    for (const block of buffer.seal()) this.windows.add(block)
  }

  private close({ watermark, greatest }: Clock, slice: Slice): boolean {
    const { windows, rows, emitter } = this
    let start = Number.NaN
    let end = Number.NaN
    for (let entry = windows.peek(); entry !== undefined && entry.time <= watermark; entry = windows.peek()) {
      if (!slice.allows()) return false
      const { key } = entry
      if (entry.time !== end) {
        end = entry.time
        start = this.math.startOf(end)
      }
      const time = end === END_OF_INPUT ? greatest : end - 1
      const slot = this.mergeLeast(windows)
      this.early?.forget(key, end)
      try {
        emitter.emit(rows.ofSlot(this.scratch, slot, key, start, end), key, time, emitter.causeOfKey(key))
      } catch (error) {
        throw stepError(this.step.id, key, time, error)
      }
    }
    return true
  }

  watermarkAfter({ watermark }: Clock): number {
    return Number.isFinite(watermark) ? this.math.nextEnd(watermark) - 1 : watermark
  }

  save(): void {
    if (this.panes !== undefined) this.storeSpread()
    this.panes?.save()
    this.windows.save()
  }

  inspect(key: Key): unknown[] {
    const partials = new Partials(this.step.aggregations)
    const slots = new Map<number, number>()
    const gather = (endsOf: (time: number) => number[]) => (entry: EntryCursor) => {
      const payload = entry.reader.at
      for (const end of entry.key === key ? endsOf(entry.time) : []) {
        if (!slots.has(end)) slots.set(end, partials.allocate())
        entry.reader.at = payload
        partials.absorb(slots.get(end) as number, entry.reader)
      }
    }
    this.windows.scan(gather((end) => [end]))
    this.panes?.scan(gather((paneEnd) => endsHolding(this.math, paneEnd - 1)))
    return [...slots]
      .sort(([a], [b]) => a - b)
      .map(([end, slot]) => this.rows.ofSlot(partials, slot, key, this.math.startOf(end), end))
  }
}
