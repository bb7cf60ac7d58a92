/** What happens when a result fails in the stateless steps after a keyed step or a `call`, where no source record can be set aside. */
import { BadValueError } from '../diagnostics/errors.js'
import type { Push } from '../operators/operator.js'
import type { StepCounts } from '../operators/step-counts.js'
import { stepError } from '../operators/step-errors.js'
import { DERIVED_LANE, isFileLane, LANES_OF_A_KIND, NANOSECOND_LANES, type Stamp } from '../records/order.js'
import type { RecordOrigin, TaskOptions } from './ports.js'

export function guarding(step: string, counts: StepCounts, options: TaskOptions, next: Push): Push {
  const keeps = options.plan.onError === 'dead-letter'
  return (row, stamp) => {
    try {
      next(row, stamp)
    } catch (error) {
      if (!(error instanceof BadValueError)) throw error
      const { key, time } = stamp
      const origin = originOf(stamp, options)
      if (!keeps || options.deadLetter === undefined) {
        const from = origin ? `\nThe row was made from ${describeOrigin(origin)}.` : ''
        const wayOn = keeps ? 'give --rejects FILE' : "give the topology { onError: 'dead-letter' }"
        throw stepError(step, key, time, error, `${from}\nTo keep such rows and go on, ${wayOn}.`)
      }
      counts.deadLetters++
      options.deadLetter({ step, row, key, time, origin, error })
    }
  }
}

export function skippingBadRows(next: Push): Push {
  return (row, stamp) => {
    const { rest } = stamp
    try {
      next(row, stamp)
    } catch (error) {
      if (!(error instanceof BadValueError)) throw error
      stamp.rest = rest
    }
  }
}

export function describeOrigin({ source, isFile, number, seq, place }: RecordOrigin): string {
  if (place) return `offset ${seq} of partition ${place.partition} of "${place.topic}"`
  return `${isFile ? `position ${seq} in file ${number + 1}` : `offset ${seq} of partition ${number}`} of source "${source}"`
}

/** Undefined for a window's or a timer's result, and for one that was made from another result. */
function originOf(stamp: Stamp, { plan, sourceNames, placeOf }: TaskOptions): RecordOrigin | undefined {
  const isDerived = stamp.lane % NANOSECOND_LANES >= DERIVED_LANE
  const [lane, seq] = isDerived
    ? [stamp.causeLane % NANOSECOND_LANES, stamp.causeSeq]
    : [stamp.lane % NANOSECOND_LANES, stamp.seq]
  if (lane >= DERIVED_LANE) return undefined
  const index = Math.floor(lane / (2 * LANES_OF_A_KIND))
  const source = sourceNames ? sourceNames.get(index) : plan.sources[index].name
  if (source === undefined) return undefined
  const [isFile, number] = [isFileLane(lane), lane % LANES_OF_A_KIND]
  return { source, isFile, number, seq, place: isFile ? undefined : placeOf?.(source, number) }
}
