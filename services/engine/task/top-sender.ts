/** The near side of the shuffle before a stream's `top`. */
import type { Key } from '../keys/keys.js'
import { refusal } from '../operators/step-errors.js'
import { ownerOf } from '../plan/step-queries.js'
import type { TopStep } from '../plan/steps.js'
import { STREAM_RECORD } from '../runs/block.js'
import { rankReader } from '../tables/ranking.js'
import { entryOrderOf } from '../tables/table-operator.js'
import { refusing } from './change-senders.js'
import { type Route, type Sender, ShuffleBuffers } from './shuffle-buffers.js'

/** About what it takes in memory to remember a row's rank. */
const RANK_BYTES = 64

/** A row is dropped here if enough better ones of its key have been sent since the last flush. */
export function topSender(step: TopStep, route: Route): Sender {
  const { stage, counts } = route
  const keyOf = refusing(route, 0)
  const readRank = rankReader(step, stage.rowTypes)
  const outgoing = new ShuffleBuffers(route, entryOrderOf(stage))
  const bestSent = new Map<Key, string[]>()
  let buffered = 0

  const mayPlace = (key: Key, rank: string): boolean => {
    const ranks = bestSent.get(key) ?? []
    if (ranks.length === 0) bestSent.set(key, ranks)
    if (ranks.length < step.count) buffered += RANK_BYTES
    else if (rank > ranks[step.count - 1]) return false
    let at = Math.min(ranks.length, step.count - 1)
    for (; at > 0 && ranks[at - 1] > rank; at--) ranks[at] = ranks[at - 1]
    ranks[at] = rank
    return true
  }

  const flush = (): void => {
    outgoing.flush()
    bestSent.clear()
    buffered = 0
  }

  return {
    push(row, stamp) {
      if (stamp.late && step.inEventTime) return
      const key = keyOf(row, stamp)
      // In event time, a row may have had its place before the better ones happened.
      if (step.inEventTime || mayPlace(key, readRank(row))) {
        const buffer = outgoing.toOwner(key)
        const before = buffer.byteLength
        try {
          buffer.addRow(stamp, key, STREAM_RECORD, row, undefined)
        } catch (error) {
          // Its rank must keep no other row out.
          bestSent.delete(key)
          throw refusal(ownerOf(step.id), key, stamp.time, error)
        }
        buffered += buffer.byteLength - before
      }
      counts.recordsIn++
      if (buffered >= route.bufferBytes) flush()
    },
    check: (row, stamp) => (stamp.late && step.inEventTime) || keyOf(row, stamp),
    flush,
    bytes: () => buffered,
  }
}
