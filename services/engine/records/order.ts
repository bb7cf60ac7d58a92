/**
 * The one order of all records, which is what makes the answer independent of arrival.
 *
 * A source record is (time, lane, seq): its lane is its source with its file or partition, and its seq is its row or
 * offset. A derived record has a lane after all of those, and its step, cause and sibling index spelt out in `rest`.
 */

import { latin1Of } from '../bytes/native-text.js'
import { shortAscii } from '../bytes/text.js'
import type { Key } from '../keys/keys.js'
import { SORTABLE_NUMBER_LENGTH, sortableText, writeSortableCount, writeSortableNumber } from '../keys/sortable.js'
import type { Envelope } from './envelope.js'

export interface Order {
  readonly time: number
  readonly lane: number
  readonly seq: number
  readonly rest: string
}

/** What travels beside a row. Its emitter reuses it for every row, so whoever keeps it copies it. */
export class Stamp implements Order {
  time = Number.NaN
  lane = 0
  seq = Number.NaN
  rest = ''
  /** The key of the table or the keyed step that the row came from. */
  key: Key | undefined = undefined
  /** A late record goes on to steps that do not depend on time, and to no others. */
  late = false
  /** -1 while a table's old row is being taken back. */
  weight: 1 | -1 = 1
  /** Of a result: the record that was being run when it was made, if one was. */
  causeLane = DERIVED_LANE
  causeSeq = Number.NaN
  /** Of a result: it was given once its step's watermark had passed this time. */
  dueAt = Number.NaN
  /** The key and headers of the message that the row came from, for as long as they pass through with it. */
  envelope: Envelope | undefined = undefined
}

export const MAX_SOURCES = 128
export const LANES_OF_A_KIND = 2 ** 21
export const DERIVED_LANE = MAX_SOURCES * 2 * LANES_OF_A_KIND

/** A time's double holds microseconds. The nanoseconds past those count in the lane, above all else in it. */
export const NANOSECOND_LANES = 2 * DERIVED_LANE

export function nanosOf({ lane }: Order): number {
  return lane < NANOSECOND_LANES ? 0 : Math.floor(lane / NANOSECOND_LANES)
}

/** Files rank before partitions, so that loaded records keep their replay's order. */
export function fileLane(source: number, file: number): number {
  return source * 2 * LANES_OF_A_KIND + file
}

export function partitionLane(source: number, partition: number): number {
  return (source * 2 + 1) * LANES_OF_A_KIND + partition
}

export function isFileLane(lane: number): boolean {
  return (lane & LANES_OF_A_KIND) === 0
}

export function compareOrders(a: Order, b: Order): number {
  if (a.time !== b.time) return a.time < b.time ? -1 : 1
  if (a.lane !== b.lane) return a.lane - b.lane
  if (a.seq !== b.seq) return a.seq < b.seq ? -1 : 1
  return a.rest === b.rest ? 0 : a.rest < b.rest ? -1 : 1
}

export function copyOrder({ time, lane, seq, rest }: Order): Order {
  return { time, lane, seq, rest }
}

const cause = Buffer.alloc(32, 'r')

/** Results caused by records sort before those caused by a key's window or timer. It is spelt in bytes, so as to make one text and not a dozen. */
export function recordCause({ time, lane, seq, rest }: Order): string {
  writeSortableNumber(cause, 1, time)
  let end = writeSortableCount(cause, writeSortableCount(cause, 1 + SORTABLE_NUMBER_LENGTH, lane), seq)
  if (rest === '') cause[end++] = 0
  const text = shortAscii(cause, 0, end) ?? latin1Of(cause, 0, end)
  return rest === '' ? text : `${text}${rest}\0`
}

export function keyCause(key: Key): string {
  return `t${sortableText(key)}`
}
