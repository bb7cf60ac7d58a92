/**
 * Where a table takes a row back. A change goes through the stateless steps twice: its old row, to be taken back, and then its new one. A table step takes
 * both. Any other end is told what they come to: the new rows, a deletion, or nothing if they are the old ones.
 */
import type { Push, PushChange } from '../operators/operator.js'
import type { Plan } from '../plan/plan.js'
import type { Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { sameValue } from '../values/equality.js'
import type { Terminal } from './ports.js'

/** Sends the old row on with a weight of -1, and then the new one. A user's counters do not count the old row a second time. */
export function retracting(
  { takeBack, putIn, endChange }: Record<'takeBack' | 'putIn' | 'endChange', Push>,
  counters: Plan['counters'],
): PushChange {
  return (before, after, stamp) => {
    if (before !== null) {
      const counted = counters.length === 0 ? undefined : counters.map(({ value }) => value)
      stamp.weight = -1
      takeBack(before, stamp)
      stamp.weight = 1
      if (counted) for (const [at, counter] of counters.entries()) counter.value = counted[at]
    }
    if (after !== null) putIn(after, stamp)
    endChange((after ?? before) as Row, stamp)
  }
}

export interface ChangeConsumer {
  readonly push: Push
  /** Both rows have been through. */
  endChange(stamp: Stamp): void
}

type Take = (before: readonly Row[], after: readonly Row[], stamp: Stamp, rests: readonly string[]) => void

/** `take` is called for a change that alters what arrives here, in the fields that count. */
function gathering(take: Take, check?: Push, fields?: readonly string[]): ChangeConsumer {
  const before: Row[] = []
  const after: Row[] = []
  const rests: string[] = []
  const isSame = (row: Row, at: number): boolean =>
    fields ? fields.every((field) => sameValue(row[field], after[at][field])) : sameValue(row, after[at])
  return {
    push(row, stamp) {
      check?.(row, stamp)
      if (stamp.weight < 0) before.push(row)
      else {
        after.push(row)
        rests.push(stamp.rest)
      }
    },
    endChange(stamp) {
      const { rest } = stamp
      try {
        if (before.length !== after.length || !before.every(isSame)) take(before, after, stamp, rests)
      } finally {
        stamp.rest = rest
        while (before.length > 0) before.pop()
        while (after.pop() !== undefined) rests.pop()
      }
    },
  }
}

/** With `check`, a row that the end cannot take is refused in its own pass, where it counts as filtered out. */
export function replacingRows({ push, remove }: Terminal, check?: Push, fields?: readonly string[]): ChangeConsumer {
  const take: Take = (_, after, stamp, rests) => {
    if (after.length === 0) remove?.(stamp)
    for (let at = 0; at < after.length; at++) {
      stamp.rest = rests[at]
      push(after[at], stamp)
    }
  }
  return gathering(take, check, fields)
}

export function givingChanges(push: Push): ChangeConsumer {
  return gathering(([before = null], [after = null], stamp) => push({ before, after }, stamp))
}
