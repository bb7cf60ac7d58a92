/**
 * A captured change's position in its database's log. A truncation is in one partition of the topic and deletes the rows of them
 * all, so Kafka's order cannot place it. It travels as the rest of the order.
 */

import { SORTABLE_NUMBER_LENGTH, sortableNumber } from '../keys/sortable.js'
import { compareOrders, isFileLane, NANOSECOND_LANES, type Order } from '../records/order.js'

export function positionMark(position: number): string {
  return sortableNumber(position)
}

export function isBeforeTruncation(change: Order, truncation: Order): boolean {
  // A file may hold several partitions, one after another.
  if (change.lane % NANOSECOND_LANES === truncation.lane && !isFileLane(truncation.lane))
    return change.seq < truncation.seq
  const [own, other] = [change, truncation].map(({ rest }) => rest.slice(0, SORTABLE_NUMBER_LENGTH))
  return own === other ? compareOrders(change, truncation) < 0 : own < other
}
