/** The result so far of each key's open windows, for a sink that is told of changes at each checkpoint. */
import { Columns } from '../aggregates/columns.js'
import { type LargeColumns, largeColumnsOf } from '../aggregates/large-columns.js'
import { Partials } from '../aggregates/partials.js'
import { ResultRows } from '../aggregates/result-rows.js'
import type { ByteWriter } from '../bytes/writer.js'
import type { Key } from '../keys/keys.js'
import { parseSortableNumber, sortableNumber } from '../keys/sortable.js'
import type { AggregateStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { type Block, EntryCursor } from '../runs/block.js'
import { entryKey, splitEntryKey } from '../state/entry-keys.js'
import type { SortedTable } from '../state/store.js'
import { endsHolding, type WindowMath } from '../time/window-math.js'
import { Emitter } from './emitter.js'
import type { OperatorContext } from './operator.js'
import { stepError } from './step-errors.js'

/** Roughly, for the room that deleting one frees. */
const RESULT_BYTES = 40

export class EarlyResults {
  /** A value is its layout's number and a partial result. They are merged as bytes, so that a key is never an object. */
  private readonly table: SortedTable
  private readonly scratch: Partials
  private readonly large: LargeColumns | undefined
  private readonly rows: ResultRows
  private readonly emitter: Emitter
  /** A replay only keeps them, for the job that goes on from its snapshot. */
  private readonly isTold: boolean
  /** The time of each changed result. */
  private readonly changed = new Map<string, number>()

  constructor(
    private readonly step: AggregateStep,
    private readonly math: WindowMath,
    context: OperatorContext,
  ) {
    const columns = new Columns(step.aggregations, context.layouts)
    this.table = context.state.packed('results', 'maps')
    this.scratch = new Partials(step.aggregations, columns)
    this.large = largeColumnsOf(step.aggregations, columns, context.state)
    this.rows = new ResultRows(step)
    this.emitter = new Emitter(context)
    this.isTold = context.mode === 'live'
  }

  receive(block: Block): void {
    const entry = EntryCursor.over(block)
    try {
      while (entry.next())
        for (const end of endsHolding(this.math, entry.time - 1)) this.add(entry, resultId(entry.key, end), end - 1)
    } catch (error) {
      throw stepError(this.step.id, entry.key, entry.time, error)
    }
  }

  private add({ reader, lane, key }: EntryCursor, id: string, time: number): void {
    const { scratch } = this
    const payload = reader.at
    let slot = this.load(id)
    if (slot < 0) slot = scratch.read(reader, lane)
    else scratch.absorb(slot, reader, lane)
    reader.at = payload
    const states = scratch.statesOf(slot)
    if (states !== undefined) this.large?.settle(key, states)
    this.table.write(id, slot, this.write)
    if (this.isTold) this.changed.set(id, time)
  }

  private readonly write = (out: ByteWriter, slot: number): void => {
    out.varint(this.scratch.columns.number)
    this.scratch.write(slot, out)
  }

  /** It ignores the slice: what has changed is pinned in the store, whose limit already bounds it. */
  fire(): void {
    for (const [id, time] of this.changed) {
      const [key] = splitEntryKey(id)
      try {
        this.emitter.emit(this.rowOf(id, key), key, time, '')
      } catch (error) {
        throw stepError(this.step.id, key, time, error)
      }
    }
    this.changed.clear()
  }

  /** The window's final result is being emitted instead. */
  forget(key: Key, end: number): void {
    const id = resultId(key, end)
    this.large?.free(key, this.scratch.statesOf(this.load(id)))
    this.table.delete(id, RESULT_BYTES)
    this.changed.delete(id)
  }

  /** Gives its slot in `scratch`, or -1 if there is none. */
  private load(id: string): number {
    const stored = this.table.read(id)
    this.scratch.clear()
    return stored === undefined ? -1 : this.scratch.read(stored, stored.varint())
  }

  private rowOf(id: string, key: Key): Row {
    const { scratch, large } = this
    const end = parseSortableNumber(splitEntryKey(id)[1], 0)
    const slot = this.load(id)
    const complete =
      large && ((values: unknown[], from: number) => large.results(key, scratch.statesOf(slot), values, from))
    return this.rows.ofSlot(scratch, slot, key, this.math.startOf(end), end, complete)
  }
}

export function resultId(key: Key, end: number): string {
  return entryKey(key, sortableNumber(end))
}
