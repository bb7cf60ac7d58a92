import type { Key } from '../keys/keys.js'
import { sortableText } from '../keys/sortable.js'
import { ownerOf } from '../plan/step-queries.js'
import { unpackHeaders } from '../records/envelope.js'
import { DERIVED_LANE, keyCause, NANOSECOND_LANES, nanosOf, type Order, recordCause, Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { type EntryCursor, HAS_HEADERS } from '../runs/block.js'
import type { OperatorContext, Push, PushChange } from './operator.js'

/** Gives a step's results their place in the order: time, step name, cause. Causes are empty where nothing looks at them. */
export class Emitter {
  private readonly stamp = Object.assign(new Stamp(), { lane: DERIVED_LANE, seq: 0 })
  private readonly prefix: string
  private readonly push: Push
  private readonly pushChange: PushChange
  readonly orderMatters: boolean
  private nanos = 0
  private nanosAt = -Infinity

  constructor({ stage, emit, emitChange, orderMatters }: OperatorContext) {
    this.pushChange = emitChange
    this.push = emit
    this.orderMatters = orderMatters
    this.prefix = orderMatters ? sortableText(ownerOf(stage.id)) : ''
  }

  causeOfRecord(order: Order): string {
    return this.orderMatters ? recordCause(order) : ''
  }

  causeOfKey(key: Key): string {
    return this.orderMatters ? keyCause(key) : ''
  }

  /** Results of the same time as this record keep its nanoseconds. */
  follow(record: Order): void {
    this.nanos = nanosOf(record)
    this.nanosAt = record.time
  }

  /** Results until `leave` are made from this record. */
  enter({ lane, seq, flags, reader, end }: EntryCursor): void {
    this.stamp.envelope = flags & HAS_HEADERS ? unpackHeaders(reader.bytes, end) : undefined
    this.stamp.causeLane = lane
    this.stamp.causeSeq = seq
  }

  leave(): void {
    this.stamp.envelope = undefined
    this.stamp.causeLane = DERIVED_LANE
  }

  emit(row: Row, key: Key, time: number, cause: string, late = false): void {
    this.push(row, this.stampOf(key, time, cause, late))
  }

  change(before: Row | null, after: Row | null, key: Key, time: number, cause: string): void {
    this.pushChange(before, after, this.stampOf(key, time, cause, false))
  }

  private stampOf(key: Key, time: number, cause: string, late: boolean): Stamp {
    const { stamp } = this
    stamp.lane = this.nanos === 0 || time !== this.nanosAt ? DERIVED_LANE : DERIVED_LANE + this.nanos * NANOSECOND_LANES
    stamp.time = time
    stamp.dueAt = Math.max(this.nanosAt, time)
    stamp.key = key
    stamp.late = late
    stamp.rest = this.orderMatters ? this.prefix + cause : ''
    return stamp
  }
}
