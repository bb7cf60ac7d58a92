/** The running result of each key, or of each key's open windows, for a sink that is told of changes at each checkpoint. */
import { Partials, type SavedPartial } from '../aggregates/partials.js'
import { ResultRows } from '../aggregates/result-rows.js'
import type { Key } from '../keys.js'
import type { AggregateStep } from '../plan/steps.js'
import { type Block, EntryCursor } from '../runs/block.js'
import type { Row } from '../schema.js'
import { sortableNumber } from '../sortable.js'
import type { StateTable } from '../state/store.js'
import { END_OF_INPUT, endsHolding, type WindowMath } from '../time/window-math.js'
import { Emitter } from './emitter.js'
import { stepError } from './failures.js'
import type { Operator, OperatorContext } from './operator.js'

export class ChangingResults implements Operator {
  private readonly table: StateTable<SavedPartial>
  private readonly scratch: Partials
  private readonly rows: ResultRows
  private readonly emitter: Emitter
  private readonly changed = new Map<string, { readonly key: Key; readonly end: number; readonly time: number }>()

  constructor(
    private readonly step: AggregateStep,
    private readonly math: WindowMath,
    context: OperatorContext,
  ) {
    this.table = context.store.table(context.stage.id, 'results')
    this.scratch = new Partials(step.aggregations)
    this.rows = new ResultRows(step)
    this.emitter = new Emitter(context)
  }

  receive(block: Block): void {
    for (const entry = EntryCursor.over(block); entry.next(); ) {
      const { key, time, reader } = entry
      const payload = reader.at
      for (const end of endsHolding(this.math, time - 1)) {
        const id = idOf(key, end)
        const slot = this.load(id)
        reader.at = payload
        try {
          this.scratch.absorb(slot, reader)
        } catch (error) {
          throw stepError(this.step.id, key, time, error)
        }
        this.table.put(id, this.scratch.save(slot), entry.end - payload)
        this.changed.set(id, { key, end, time: end === END_OF_INPUT ? time : end - 1 })
      }
    }
  }

  /** It ignores the slice: what has changed is pinned in the store, whose limit already bounds it. */
  fire(): boolean {
    for (const { key, end, time } of this.changed.values()) {
      try {
        this.emitter.emit(this.rowOf(key, end), key, time, '')
      } catch (error) {
        throw stepError(this.step.id, key, time, error)
      }
    }
    this.changed.clear()
    return true
  }

  /** The window's final result is being emitted instead. */
  forget(key: Key, end: number): void {
    this.table.delete(idOf(key, end))
    this.changed.delete(idOf(key, end))
  }

  watermarkAfter(): number {
    return -Infinity
  }

  save(): void {}

  inspect(key: Key): unknown[] {
    return this.table.get(key) === undefined ? [] : [this.rowOf(key, END_OF_INPUT)]
  }

  private load(id: string): number {
    this.scratch.clear()
    const slot = this.scratch.allocate()
    const saved = this.table.get(id)
    if (saved !== undefined) this.scratch.absorbSaved(slot, saved)
    return slot
  }

  private rowOf(key: Key, end: number): Row {
    return this.rows.ofSlot(this.scratch, this.load(idOf(key, end)), key, this.math.startOf(end), end)
  }
}

function idOf(key: Key, end: number): string {
  return end === END_OF_INPUT ? key : sortableNumber(end) + key
}
