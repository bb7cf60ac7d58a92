/** The near side of the shuffle before `orderBy` or `limit`. */

import { byRank, SORTED_KEY } from '../operators/sort.js'
import { refusal } from '../operators/step-errors.js'
import type { SortStep } from '../plan/steps.js'
import type { Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import type { EntryHead } from '../runs/block.js'
import { rankReader } from '../tables/ranking.js'
import { type Route, type Sender, ShuffleBuffers } from './shuffle-buffers.js'

/** Under a greater limit every row is sent, as the places of the first would take too much memory. */
const MOST_PLACES = 50_000

export function sortSender(step: SortStep, route: Route): Sender {
  const { limit } = step
  const readRank = rankReader(step, route.stage.rowTypes)
  const outgoing = new ShuffleBuffers(route, byRank)
  const buffer = outgoing.toOwner(SORTED_KEY)
  /** Of the first rows that it has sent. No row behind `last` can be within the limit. */
  const places: EntryHead[] = []
  let last: EntryHead | undefined

  const refusing =
    (take: (row: Row, stamp: Stamp) => unknown) =>
    (row: Row, stamp: Stamp): void => {
      try {
        take(row, stamp)
      } catch (error) {
        throw refusal(step.id, undefined, stamp.time, error)
      }
    }

  const add = refusing((row, { time, lane, seq, rest }) => {
    const place = { time, lane, seq, rest, key: readRank(row), flags: 0, round: 0 }
    if (last !== undefined && byRank(place, last) > 0) return
    buffer.addRow(place, place.key, 0, row)
    if (limit > MOST_PLACES || places.push(place) < 2 * limit) return
    places.sort(byRank).length = limit
    last = places.at(-1)
  })

  return {
    push(row, stamp) {
      add(row, stamp)
      route.counts.recordsIn++
      if (buffer.byteLength >= route.bufferBytes / 4) outgoing.flush()
    },
    check: refusing(readRank),
    flush: () => outgoing.flush(),
    bytes: () => buffer.byteLength,
  }
}
