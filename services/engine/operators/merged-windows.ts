/**
 * Fixed windows of aggregates that merge. Partial results wait in sorted runs, untouched, and are merged when their window
 * closes. Where windows overlap they arrive by pane, and a pane goes on to its windows once it is complete:
 * by `PaneSpans` if they are many, and otherwise by `PaneSpreader`.
 */
import { Columns } from '../aggregates/columns.js'
import {
  addItem,
  closeItems,
  columnOfItem,
  isItem,
  splitItems,
  stateOfItem,
  takeItem,
  weightOf,
} from '../aggregates/distinct-items.js'
import { growsWithInput } from '../aggregates/large-columns.js'
import { Partials } from '../aggregates/partials.js'
import { ResultRows } from '../aggregates/result-rows.js'
import { ByteWriter } from '../bytes/writer.js'
import { TidemarkError } from '../diagnostics/errors.js'
import type { Key } from '../keys/keys.js'
import type { AggregateStep } from '../plan/steps.js'
import { type Block, byTimeAndKey, type EntryCursor } from '../runs/block.js'
import type { EntryBuffer } from '../runs/entry-buffer.js'
import type { Entries, SortedRuns } from '../runs/sorted-runs.js'
import type { WorkSlice } from '../task/work-slice.js'
import { END_OF_INPUT, endsHolding, type WindowMath } from '../time/window-math.js'
import { EarlyResults } from './early-results.js'
import { Emitter } from './emitter.js'
import type { Operator, OperatorContext, StageClock } from './operator.js'
import { latestPaneFirst, PaneSpans } from './pane-spans.js'
import { PaneSpreader } from './pane-spreader.js'
import { stepError } from './step-errors.js'

/** Low, because every run may hold every key of a long window. */
const FAN_IN = 8
const SUFFIX_FAN_IN = 32
/** Of one key's partial results. As entries of their own, its values take many times as much. */
const MERGED_BYTES = 1024 * 1024
const MOST_SHOWN_ITEMS = 500_000
const NEW_SLOT = -1

const isBefore = (a: EntryCursor, b: EntryCursor): boolean => (a.time === b.time ? a.key < b.key : a.time < b.time)

export class MergedWindows implements Operator {
  private readonly windows: SortedRuns
  private readonly panes: SortedRuns | undefined
  private readonly spreader: PaneSpreader
  private readonly spans: PaneSpans | undefined
  /** Where new panes go. A column that grows with its input is cut into items, which cannot be carried whole. */
  private readonly paneTaker: PaneSpreader | PaneSpans
  private readonly early: EarlyResults | undefined
  private readonly scratch: Partials
  private readonly rows: ResultRows
  private readonly emitter: Emitter

  constructor(
    private readonly step: AggregateStep,
    private readonly math: WindowMath,
    context: OperatorContext,
  ) {
    const columns = new Columns(step.aggregations, context.layouts)
    const runs = (name: string): SortedRuns => {
      const own: SortedRuns = context.state.runs(name, {
        compare: byTimeAndKey,
        fanIn: FAN_IN,
        combine: (from, into) => this.combine(from, into, own),
      })
      return own
    }
    this.windows = runs('windows')
    this.panes = math.overlaps ? runs('panes') : undefined
    this.spreader = new PaneSpreader(step.aggregations, columns, math, this.windows, context.combineBytes)
    if (math.many !== undefined) {
      const suffixes = context.state.runs('suffixes', { compare: latestPaneFirst, fanIn: SUFFIX_FAN_IN })
      const spanRuns = { windows: this.windows, prefixes: runs('prefixes'), suffixes }
      this.spans = new PaneSpans(step, columns, math, spanRuns, context.combineBytes)
    }
    this.paneTaker = this.spans === undefined || step.aggregations.some(growsWithInput) ? this.spreader : this.spans
    this.early = step.early && context.isLasting ? new EarlyResults(step, math, context) : undefined
    this.scratch = new Partials(step.aggregations, columns)
    this.rows = new ResultRows(step)
    this.emitter = new Emitter(context)
  }

  receive(block: Block): void {
    ;(this.panes ?? this.windows).add(block)
    this.early?.receive(block)
  }

  fire(clock: StageClock, slice: WorkSlice): boolean {
    const { spans } = this
    const final = clock.watermark === Infinity
    const finished =
      (this.panes === undefined ||
        (this.panes.compact(slice, final) && this.spread(this.panes, clock.watermark, slice))) &&
      (spans === undefined ||
        (spans.runs.suffixes.compact(slice, final) &&
          spans.release(clock.watermark, slice) &&
          spans.runs.prefixes.compact(slice, final))) &&
      this.windows.compact(slice, final) &&
      this.close(clock, slice)
    this.early?.fire()
    return finished
  }

  private combine(from: Entries, into: EntryBuffer, runs: SortedRuns): void {
    const { scratch } = this
    const { columns } = scratch
    const least = from.peek() as EntryCursor
    if (isItem(least)) {
      const item = takeItem(from)
      if (columnOfItem(item, columns) >= 0) addItem(into, item)
      return
    }
    const { time, key } = least
    const split = (slot: number): void => {
      const states = scratch.statesOf(slot)
      if (states !== undefined)
        for (const block of splitItems(states, this.step.aggregations, columns, time, key)) runs.add(block)
    }
    const slot = this.mergeLeast(from, NEW_SLOT, split)
    split(slot)
    scratch.write(slot, into.open({ time, lane: columns.number, seq: 0, rest: '' }, key, 0))
    into.close()
  }

  /** Merges the partial results that have the least one's time and key into a slot of `scratch`. `relieve` is called as that grows. */
  private mergeLeast(entries: Entries, into = NEW_SLOT, relieve?: (slot: number) => void): number {
    const { scratch } = this
    if (into === NEW_SLOT) scratch.clear()
    let slot = into
    let bytes = 0
    let entry = entries.peek()
    const { time, key } = entry as EntryCursor
    while (entry !== undefined && entry.time === time && entry.key === key && !isItem(entry)) {
      try {
        if (slot === NEW_SLOT) slot = scratch.read(entry.reader, entry.lane)
        else scratch.absorb(slot, entry.reader, entry.lane)
      } catch (error) {
        throw stepError(this.step.id, key, time, error)
      }
      bytes += entry.end - entry.start
      if (bytes >= MERGED_BYTES) {
        relieve?.(slot)
        bytes = 0
      }
      entries.pop()
      entry = entries.peek()
    }
    return slot
  }

  private spread(panes: SortedRuns, watermark: number, slice: WorkSlice): boolean {
    const merged = new ByteWriter()
    for (let pane = panes.peek(); pane !== undefined && pane.time <= watermark; pane = panes.peek()) {
      if (!slice.allows()) return false
      if (isItem(pane)) {
        this.spreader.addItem(takeItem(panes))
        continue
      }
      const { time, key } = pane
      merged.length = 0
      this.scratch.write(this.mergeLeast(panes), merged)
      this.paneTaker.add(time, key, merged)
    }
    this.spreader.flush()
    this.spans?.flush()
    return true
  }

  private close({ watermark, greatest }: StageClock, slice: WorkSlice): boolean {
    const { windows, rows, emitter, spans } = this
    let start = Number.NaN
    let end = Number.NaN
    for (;;) {
      const stored = windows.peek()
      const prefix = spans?.runs.prefixes.peek()
      const entry = prefix !== undefined && (stored === undefined || !isBefore(stored, prefix)) ? prefix : stored
      if (entry === undefined || entry.time > watermark) return true
      if (!slice.allows()) return false
      const { key } = entry
      if (entry.time !== end) {
        end = entry.time
        start = this.math.startOf(end)
      }
      const time = end === END_OF_INPUT ? greatest : end - 1
      let slot = NEW_SLOT
      if (spans !== undefined && entry === prefix) {
        slot = this.mergeLeast(spans.runs.prefixes)
        spans.carry(end, key, this.scratch, slot)
      }
      if (stored?.time === end && stored.key === key) slot = this.mergeLeast(windows, slot)
      const next = windows.peek()
      const complete = next !== undefined && isItem(next) ? this.withItems(slot, end, key) : undefined
      this.early?.forget(key, end)
      try {
        emitter.emit(rows.ofSlot(this.scratch, slot, key, start, end, complete), key, time, emitter.causeOfKey(key))
      } catch (error) {
        throw stepError(this.step.id, key, time, error)
      }
    }
  }

  private withItems(slot: number, end: number, key: Key): (values: unknown[], from: number) => void {
    const { windows, scratch, step } = this
    return closeItems(windows, end, key, scratch.statesOf(slot), step.aggregations, scratch.columns)
  }

  watermarkAfter({ watermark }: StageClock): number {
    return Number.isFinite(watermark) ? this.math.nextEnd(watermark) - 1 : watermark
  }

  save(): void {
    if (this.panes !== undefined) this.spreader.flush()
    this.spans?.flush()
    for (const runs of [this.panes, this.spans?.runs.prefixes, this.spans?.runs.suffixes, this.windows]) runs?.save()
  }

  inspect(key: Key): unknown[] {
    const partials = new Partials(this.step.aggregations, this.scratch.columns)
    let items = 0
    const slots = new Map<number, number>()
    const gather = (endsOf: (time: number, seq: number) => number[]) => (entry: EntryCursor) => {
      const payload = entry.reader.at
      for (const end of endsOf(entry.time, entry.seq)) {
        if (!slots.has(end)) slots.set(end, partials.allocate())
        const slot = slots.get(end) as number
        entry.reader.at = payload
        if (!isItem(entry)) {
          partials.absorb(slot, entry.reader, entry.lane)
          continue
        }
        const weight = weightOf(entry)
        items += weight || 1
        if (items > MOST_SHOWN_ITEMS)
          throw new TidemarkError(
            `That key has over ${MOST_SHOWN_ITEMS} values in open windows, which is too many to count for a look-up.`,
          )
        partials.mergePlain(slot, columnOfItem(entry, partials.columns), stateOfItem(entry.rest, weight))
      }
    }
    this.windows.scanKey(
      key,
      gather((end) => [end]),
    )
    this.panes?.scanKey(
      key,
      gather((paneEnd) => endsHolding(this.math, paneEnd - 1)),
    )
    const { spans } = this
    spans?.runs.prefixes.scanKey(
      key,
      gather((end) => spans.endsOfPrefix(end)),
    )
    spans?.runs.suffixes.scanKey(
      key,
      gather((spanEnd, before) => spans.endsOfSuffix(spanEnd, before)),
    )
    return [...slots]
      .sort(([a], [b]) => a - b)
      .map(([end, slot]) => this.rows.ofSlot(partials, slot, key, this.math.startOf(end), end))
  }
}
