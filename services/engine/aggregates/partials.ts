/** Partial results of one aggregate step, in numbered slots: cells where they fit, and plain states for the rest. */
import { fetched } from '../bytes/arrays.js'
import type { ByteReader } from '../bytes/reader.js'
import type { ByteWriter } from '../bytes/writer.js'
import type { Order } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { copyValue, readValue, writeStates, writeValue } from '../values/codec.js'
import { generate, pathCode } from '../values/codegen.js'
import { toNumeric } from '../values/numeric.js'
import type { Accumulator } from './accumulators.js'
import type { Aggregation } from './aggregation.js'
import { type Cells, cellsOf } from './cells.js'
import { Columns, type PlainStates } from './columns.js'
import { IdLog } from './id-log.js'
import { growsWithInput } from './large-columns.js'
import { readCells, writeCells } from './packed-cells.js'

interface Layout {
  readonly initial: Float64Array
  readonly columns: readonly { readonly cells: Cells | undefined; readonly offset: number }[]
  /** The indexes of the `countDistinct` columns. */
  readonly distinct: readonly number[]
  add(partials: Partials, cells: Float64Array, slot: number, row: Row, order: Order): void
  merge(partials: Partials, cells: Float64Array, slot: number, other: Float64Array): void
}

const layouts = new WeakMap<readonly Aggregation[], Layout>()

function layoutOf(aggregations: readonly Aggregation[]): Layout {
  const initial: number[] = []
  const bindings: Record<string, unknown> = {}
  const adds: string[] = []
  const merges: string[] = []
  const distinct = aggregations.flatMap(({ kind }, index) => (kind === 'countDistinct' ? index : []))
  const columns = aggregations.map((aggregation, index) => {
    const { field, where, readText } = aggregation
    const cells = cellsOf(aggregation)
    const offset = initial.length
    initial.push(...(cells?.initial ?? []))
    Object.assign(bindings, { [`add${index}`]: cells?.add, [`merge${index}`]: cells?.merge, [`where${index}`]: where })
    bindings[`read${index}`] = readText ?? ((text: string) => toNumeric(text, field))
    const given = cells?.readsText ? `typeof value === 'string' ? read${index}(value) : value` : 'value'
    const conditions = [
      'value !== null && value !== undefined',
      ...(where ? [`where${index}(row)`] : []),
      ...(distinct.includes(index) ? [`!partials.ids?.takes(slot, ${distinct.indexOf(index)}, value)`] : []),
      ...(cells ? [`!add${index}(cells, at + ${offset}, ${given}, order)`] : []),
    ]
    adds.push(`value = ${field === undefined ? 'row' : pathCode('row', field)}
      if (${conditions.join(' && ')}) partials.addPlain(slot, ${index}, value, order)`)
    if (cells)
      merges.push(
        `if (!merge${index}(cells, at + ${offset}, other, ${offset})) partials.mergeCells(slot, ${index}, other)`,
      )
    return { cells, offset }
  })
  const code = generate<Pick<Layout, 'add' | 'merge'>>(
    bindings,
    `return {
      add(partials, cells, slot, row, order) { const at = slot * ${initial.length}; let value\n${adds.join('\n')} },
      merge(partials, cells, slot, other) { const at = slot * ${initial.length}\n${merges.join('\n')} },
    }`,
  )
  return { initial: Float64Array.from(initial), columns, distinct, add: code.add, merge: code.merge }
}

/** What a value adds to a plain state, and what a key takes in a Map, roughly. */
const PLAIN_VALUE_BYTES = 48
const NUMBER_BYTES = 14
const SLOT_BYTES = 80

function countOf(accumulator: Accumulator, state: unknown): number | undefined {
  if (accumulator.itemCount !== undefined) return accumulator.itemCount(state)
  return state instanceof Set || state instanceof Map ? state.size : undefined
}

/** Of a value, or of a row's own fields. */
function textBytesOf(value: unknown): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return value.length
  let bytes = 0
  if (typeof value === 'object' && value !== null)
    for (const name in value) bytes += 16 + textBytesOf((value as Row)[name])
  return bytes
}

export class Partials {
  private readonly layout: Layout
  readonly width: number
  private readonly incoming: Float64Array
  private readonly noStates: PlainStates
  /** Each slot has `width` of them. */
  cells: Float64Array
  /** By slot. It is empty while every slot is all cells. */
  private plain: (PlainStates | undefined)[] = []
  private plainCount = 0
  private slots = 0
  private plainBytes = 0

  private largestPlain = 0
  private slotBytes: number[] = []
  readonly ids: IdLog | undefined

  constructor(
    private readonly aggregations: readonly Aggregation[],
    readonly columns = new Columns(aggregations),
    /** Its slots are all filled, and then all written, before each `clear`. */
    isOnlyWritten = false,
  ) {
    this.layout = layouts.get(aggregations) ?? layoutOf(aggregations)
    layouts.set(aggregations, this.layout)
    const { length } = this.layout.distinct
    this.ids = isOnlyWritten && length > 0 ? new IdLog(length) : undefined
    this.width = this.layout.initial.length
    this.noStates = aggregations.map(() => undefined)
    this.incoming = new Float64Array(this.width)
    this.cells = new Float64Array(this.width * 16)
  }

  get byteEstimate(): number {
    const plain = this.plainCount * 4 * SLOT_BYTES + this.plainBytes
    return this.slots * (this.width * 8 + SLOT_BYTES) + plain + (this.ids?.byteEstimate ?? 0)
  }

  /** The most that one slot has been given beside its cells, in bytes, roughly. */
  get largestSlot(): number {
    return this.largestPlain + (this.ids?.largestSlot ?? 0)
  }

  allocate(): number {
    const slot = this.reserve()
    const { cells, width } = this
    const { initial } = this.layout
    for (let index = 0; index < width; index++) cells[slot * width + index] = initial[index]
    return slot
  }

  private reserve(): number {
    if ((this.slots + 1) * this.width > this.cells.length) {
      const larger = new Float64Array(this.cells.length * 2)
      larger.set(this.cells)
      this.cells = larger
    }
    return this.slots++
  }

  clear(): void {
    this.slots = 0
    this.ids?.clear()
    if (this.plainCount === 0) return
    this.plainCount = 0
    this.plainBytes = 0
    this.largestPlain = 0
    this.slotBytes = []
    this.plain = []
  }

  add(slot: number, row: Row, order: Order): void {
    this.layout.add(this, this.cells, slot, row, order)
  }

  addPlain(slot: number, index: number, value: unknown, order: Order): void {
    const aggregation = this.aggregations[index]
    const { accumulator } = aggregation
    const states = this.plainStates(slot)
    const before = states[index] === undefined ? accumulator.init() : states[index]
    const countBefore = countOf(accumulator, before)
    const state = accumulator.add(before, value, order)
    states[index] = state
    // Those with cells keep one value however many they see.
    if (this.layout.columns[index].cells !== undefined) return
    // A state that keeps no more values than it did has not grown, and nor has a full sketch.
    if (countBefore === undefined ? state instanceof Uint8Array : countBefore === countOf(accumulator, state)) return
    const isBareNumber = typeof value === 'number' && accumulator.itemCount !== undefined
    const bytes = accumulator.valueBytes ?? (isBareNumber ? NUMBER_BYTES : PLAIN_VALUE_BYTES + textBytesOf(value))
    this.plainBytes += bytes
    if (bytes === 0 || (accumulator.valueBytes === undefined && !growsWithInput(aggregation))) return
    this.slotBytes[slot] += bytes
    this.largestPlain = Math.max(this.largestPlain, this.slotBytes[slot])
  }

  mergeCells(slot: number, index: number, other: Float64Array): void {
    const { cells, offset } = this.layout.columns[index]
    this.mergePlain(slot, index, cells?.toPlain(other, offset))
  }

  mergePlain(slot: number, index: number, state: unknown): void {
    if (state !== undefined && index >= 0) this.mergeInto(this.plainStates(slot), index, state)
  }

  private mergeInto(states: PlainStates, index: number, state: unknown): void {
    states[index] =
      states[index] === undefined ? state : this.aggregations[index].accumulator.merge?.(states[index], state)
  }

  private plainStates(slot: number): PlainStates {
    return this.statesOf(slot) ?? this.keepPlain(slot, this.noStates.slice())
  }

  private keepPlain(slot: number, states: PlainStates): PlainStates {
    const { plain, slotBytes } = this
    while (plain.length <= slot) {
      plain.push(undefined)
      slotBytes.push(0)
    }
    plain[slot] = states
    this.plainCount++
    return states
  }

  /** Reads a little of each of `slots[start, end)` and of its key, which brings them into the processor's cache. */
  fetch(slots: Int32Array, start: number, end: number, keys: readonly string[]): void {
    const { width, cells } = this
    let sum = 0
    for (let at = start; at < end; at++) {
      const slot = slots[at]
      sum += keys[slot].length
      if (width > 0) sum += cells[slot * width] + cells[slot * width + (width >> 1)] + cells[slot * width + width - 1]
    }
    fetched[0] = sum
  }

  write(slot: number, out: ByteWriter): void {
    writeCells(out, this.cells, slot * this.width, (slot + 1) * this.width)
    const states = this.ids === undefined ? this.statesOf(slot) : this.statesWithIds(slot, this.ids)
    if (states === undefined) writeValue(out, undefined)
    else writeStates(out, states)
  }

  /** They are not kept, so that they die young. */
  private statesWithIds(slot: number, log: IdLog): PlainStates | undefined {
    const { distinct } = this.layout
    let states = this.statesOf(slot)
    for (let column = 0; column < distinct.length; column++) {
      const ids = log.idsOf(slot, column)
      if (ids === undefined) continue
      states ??= this.noStates.slice()
      this.mergeInto(states, distinct[column], ids)
    }
    return states
  }

  /** Merges what `write` wrote into a slot. */
  absorb(slot: number, reader: ByteReader, layout = this.columns.number): void {
    const { columns, incoming } = this
    const isPresent = layout === columns.number
    const cells = isPresent ? incoming : new Float64Array(columns.widthOf(layout))
    readCells(reader, cells, 0, cells.length)
    const { at } = reader
    const states = readValue(reader) as PlainStates | undefined
    if (states !== undefined) this.plainBytes += 6 * (reader.at - at)
    if (!isPresent) {
      incoming.set(this.layout.initial)
      columns.convertCells(cells, layout, incoming)
    }
    this.mergeIncoming(slot, isPresent ? states : columns.convertStates(states, layout))
  }

  /** A new slot with what `write` wrote. */
  read(reader: ByteReader, layout = this.columns.number): number {
    if (layout !== this.columns.number) {
      this.absorb(this.allocate(), reader, layout)
      return this.slots - 1
    }
    const slot = this.reserve()
    readCells(reader, this.cells, slot * this.width, (slot + 1) * this.width)
    const states = readValue(reader) as PlainStates | undefined
    if (states !== undefined) this.keepPlain(slot, states)
    return slot
  }

  /** Merges a copy of a slot of `from`, which has the same columns and no stored items, into one of its own. */
  absorbSlot(slot: number, from: Partials, fromSlot: number): void {
    const { incoming, width, aggregations } = this
    for (let index = 0; index < width; index++) incoming[index] = from.cells[fromSlot * width + index]
    this.layout.merge(this, this.cells, slot, incoming)
    const states = from.statesOf(fromSlot)
    for (let index = 0; states !== undefined && index < aggregations.length; index++) {
      const { copy = copyValue } = aggregations[index].accumulator
      if (states[index] !== undefined) this.mergePlain(slot, index, copy(states[index]))
    }
  }

  private mergeIncoming(slot: number, states: PlainStates | undefined): void {
    this.layout.merge(this, this.cells, slot, this.incoming)
    if (states === undefined) return
    for (let index = 0; index < this.aggregations.length; index++) this.mergePlain(slot, index, states[index])
    const extra = this.columns.extraOf(states)
    if (extra !== undefined) this.columns.mergeExtra(this.plainStates(slot), extra)
  }

  statesOf(slot: number): PlainStates | undefined {
    return slot < this.plain.length ? this.plain[slot] : undefined
  }

  /** No slot has a plain state, and none can grow with its input. */
  get hasOnlyCells(): boolean {
    return this.plainCount === 0 && this.layout.columns.every(({ cells }) => cells !== undefined)
  }

  isAllCells(slot: number): boolean {
    return this.statesOf(slot) === undefined
  }

  /** Puts each aggregation's result into `values`, from `from` on. The slot is of no further use. */
  results(slot: number, values: unknown[], from: number): void {
    const states = this.statesOf(slot)
    const { columns } = this.layout
    for (let index = 0; index < columns.length; index++) {
      const { cells, offset } = columns[index]
      const at = slot * this.width + offset
      const state = states?.[index]
      if (state === undefined && cells !== undefined) {
        values[from + index] = cells.result(this.cells, at)
        continue
      }
      const { accumulator } = this.aggregations[index]
      const whole = cells ? accumulator.merge?.(state, cells.toPlain(this.cells, at)) : state
      values[from + index] = accumulator.result(whole === undefined ? accumulator.init() : whole)
    }
    for (const index of this.columns.extraOf(states)?.lacks ?? []) values[from + index] = null
  }
}
