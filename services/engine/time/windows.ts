/** Windows as the user declares them. They are plain data; `window-math.ts` does the arithmetic. */

import { type Duration, formatDuration, toPositiveMillis } from '../duration.js'
import { UsageError } from '../errors.js'
import { checkOptions } from '../options.js'
import { zoneNamed } from './zone.js'

export const DAY = 86_400_000

export interface HoppingWindow {
  readonly kind: 'hopping'
  readonly size: number
  readonly hop: number
}

export interface CalendarWindow {
  readonly kind: 'calendar'
  readonly unit: 'day' | 'week' | 'month'
  readonly count: number
  readonly zone: string
}

/** A window whose bounds do not depend on the records. */
export type FixedWindow = HoppingWindow | CalendarWindow

export type Window =
  | FixedWindow
  | { readonly kind: 'session'; readonly gap: number }
  | { readonly kind: 'sliding'; readonly size: number }
  | { readonly kind: 'count'; readonly size: number; readonly every: number }

const MAX_OVERLAP = 100_000

/**
 * Windows that follow one another, aligned to the epoch. With a zone they are local days, weeks from Monday, or months
 * (`'1mo'`, which is in UTC if no zone is named).
 */
export function tumbling(size: Duration | `${number}mo`, options: { readonly zone?: string } = {}): FixedWindow {
  checkOptions('tumbling', options, ['zone'])
  const months = /^([1-9]\d*)mo$/.exec(String(size))
  const zone = options.zone === undefined ? 'UTC' : zoneNamed(options.zone).name
  if (months) return { kind: 'calendar', unit: 'month', count: Number(months[1]), zone }
  const millis = toPositiveMillis(size, 'The size of a tumbling window')
  if (options.zone === undefined) return { kind: 'hopping', size: millis, hop: millis }
  if (millis % DAY !== 0) throw new UsageError(`A window in a time zone is whole days, weeks or months, not ${size}.`)
  return millis % (7 * DAY) === 0
    ? { kind: 'calendar', unit: 'week', count: millis / (7 * DAY), zone }
    : { kind: 'calendar', unit: 'day', count: millis / DAY, zone }
}

/** Windows of one size, of which a new one starts every `hop`. */
export function hopping(size: Duration, hop: Duration): FixedWindow {
  const window = {
    kind: 'hopping',
    size: toPositiveMillis(size, 'The size of a hopping window'),
    hop: toPositiveMillis(hop, 'The hop of a hopping window'),
  } as const
  refuseBadOverlap(`hopping(${size}, ${hop})`, window.size / window.hop)
  return window
}

/** A key's records that are at most `gap` apart. It runs from the first to the last plus `gap`. */
export function session(gap: Duration): Window {
  return { kind: 'session', gap: toPositiveMillis(gap, 'The gap of a session window') }
}

/** At each time that a key has a record, the `size` that ends with it. */
export function sliding(size: Duration): Window {
  return { kind: 'sliding', size: toPositiveMillis(size, 'The size of a sliding window') }
}

/** `size` records of a key in order. A new window starts after `every` records, by default when the last is full. */
export function count(size: number, options: { readonly every?: number } = {}): Window {
  checkOptions('count', options, ['every'])
  const { every = size } = options
  if (!Number.isInteger(size) || !Number.isInteger(every) || every < 1) {
    throw new UsageError(`count(${size}) takes whole numbers of records, from 1 up.`)
  }
  refuseBadOverlap(`count(${size}, { every: ${every} })`, size / every)
  return { kind: 'count', size, every }
}

function refuseBadOverlap(call: string, overlap: number): void {
  if (overlap < 1)
    throw new UsageError(`${call} would leave records in no window. The size comes first, and is the larger.`)
  if (overlap > MAX_OVERLAP)
    throw new UsageError(`${call} puts each record in over ${MAX_OVERLAP} windows. Take larger steps.`)
}

export function isFixed(window: Window | undefined): window is FixedWindow {
  return window?.kind === 'hopping' || window?.kind === 'calendar'
}

export function describeWindow(window: Window): string {
  switch (window.kind) {
    case 'hopping':
      return window.size === window.hop
        ? `tumbling ${formatDuration(window.size)}`
        : `hopping ${formatDuration(window.size)} every ${formatDuration(window.hop)}`
    case 'calendar':
      return `tumbling ${window.count} ${window.unit} in ${window.zone}`
    case 'session':
      return `session ${formatDuration(window.gap)}`
    case 'sliding':
      return `sliding ${formatDuration(window.size)}`
    case 'count':
      return `count ${window.size} every ${window.every}`
  }
}
