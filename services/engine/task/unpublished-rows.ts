/**
 * Results that fell due while a snapshot was brought to rest, when there was no transaction to publish them in. They are part of the
 * snapshot, and the task that has their key publishes them before it does anything else, so no later result overtakes them.
 */

import { BadValueError } from '../diagnostics/errors.js'
import type { Key } from '../keys/keys.js'
import type { Address } from '../operators/sink-addressing.js'
import { inputsOfSink } from '../plan/sink-inputs.js'
import type { SinkStep } from '../plan/steps.js'
import { type Envelope, packHeaders, unpackHeaders } from '../records/envelope.js'
import { DERIVED_LANE, Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { type Block, byTimeAndKey, type EntryCursor } from '../runs/block.js'
import { BLOCK_BYTES, EntryBuffer } from '../runs/entry-buffer.js'
import { SortedRuns } from '../runs/sorted-runs.js'
import { readValue, writeValue } from '../values/codec.js'
import { guarding } from './failed-rows.js'
import type { FailedRow, Origin, SinkTerminal } from './ports.js'
import type { WiringParts } from './wiring.js'
import type { WorkSlice } from './work-slice.js'

/** Where they are stored. No stage has this id. */
export const UNPUBLISHED = { id: 'owed:', collection: 'rows' }

/** With no row it is a deletion. */
interface Result {
  readonly sink: string
  readonly origin: Origin
  readonly row: Row | null
  readonly key: Key | undefined
  readonly time: number
  readonly address: Address | undefined
}

type UnpublishedRow =
  Result | { readonly failed: Omit<FailedRow, 'error'>; readonly error: ConstructorParameters<typeof BadValueError> }

/** Packs them in the order in which they came. An entry's time is its number. */
export class UnpublishedRowsWriter {
  private readonly buffer = new EntryBuffer()
  private count = 0

  constructor(private readonly onBlock: (block: Block) => void) {}

  terminal({ name: sink }: SinkStep, origin: Origin): Required<Pick<SinkTerminal, 'push' | 'remove'>> {
    const add = (row: Row | null, { key, time, envelope }: Stamp, address?: Address): void =>
      this.add({ sink, origin, row: row && { ...row }, key, time, address }, key, envelope)
    return { push: add, remove: (stamp) => add(null, stamp) }
  }

  readonly deadLetter = ({ error, ...failed }: FailedRow): void => {
    this.add(
      { failed: { ...failed, row: { ...failed.row } }, error: [error.reason, error.field, error.shown] },
      failed.key,
    )
  }

  private add(unpublished: UnpublishedRow, key: Key = '', envelope?: Envelope): void {
    const out = this.buffer.open({ time: this.count++, lane: 0, seq: 0, rest: '' }, key, 0)
    writeValue(out, unpublished)
    out.byte(Number(envelope !== undefined && packHeaders(envelope, out)))
    this.buffer.close()
    if (this.buffer.byteLength >= BLOCK_BYTES) this.seal()
  }

  /** Gives how many there have been. */
  seal(): number {
    for (const block of this.buffer.seal()) this.onBlock(block)
    return this.count
  }
}

export class UnpublishedRows {
  private readonly runs: SortedRuns
  private readonly ways = new Map<string, (result: Result, stamp: Stamp) => void>()
  private readonly stamp = Object.assign(new Stamp(), { lane: DERIVED_LANE, seq: 0 })

  constructor(private readonly wiringParts: WiringParts) {
    this.runs = new SortedRuns(wiringParts.options.store, UNPUBLISHED.id, UNPUBLISHED.collection, {
      compare: byTimeAndKey,
      fanIn: Infinity,
    })
  }

  /** Gives whether none is left. */
  publish(slice: WorkSlice): boolean {
    for (let entry = this.runs.peek(); entry !== undefined; entry = this.runs.peek()) {
      if (!slice.allows()) return false
      this.take(entry)
      this.runs.pop()
    }
    return true
  }

  private take({ reader, end }: EntryCursor): void {
    const unpublished = readValue(reader) as UnpublishedRow
    if ('failed' in unpublished) {
      const error = new BadValueError(...unpublished.error)
      const { deadLetter } = this.wiringParts.options
      if (deadLetter === undefined) throw error
      deadLetter({ ...unpublished.failed, error })
      return
    }
    const envelope = reader.bytes[end - 1] === 1 ? unpackHeaders(reader.bytes, end - 1) : undefined
    const id = `${unpublished.origin.id}\0${unpublished.sink}`
    if (!this.ways.has(id)) this.ways.set(id, this.wayOf(unpublished))
    this.ways.get(id)?.(
      unpublished,
      Object.assign(this.stamp, { key: unpublished.key, time: unpublished.time, envelope }),
    )
  }

  /** A sink that is gone is owed nothing, and neither is one that will be given all its table's rows but for a deletion. */
  private wayOf({ sink: name, origin }: Result): (result: Result, stamp: Stamp) => void {
    const { options, countsOf, owesListing } = this.wiringParts
    const step = options.plan.sinks.find((sink) => sink.name === name)
    if (step === undefined) return () => {}
    const isListed =
      owesListing(origin.id) && inputsOfSink(options.plan, step).some(({ id, isTable }) => isTable && id === origin.id)
    const sink = options.sink(step, origin)
    const counts = countsOf(step.id)
    return ({ row, address }, stamp) => {
      if (row === null) return sink.remove?.(stamp)
      if (isListed) return
      guarding(step.id, counts, options, () => {
        sink.push(row, stamp, address)
        counts.recordsIn++
        counts.recordsOut++
      })(row, stamp)
    }
  }

  save(): void {
    this.runs.save()
  }
}
