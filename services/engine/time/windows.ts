/** Windows as the user declares them. They are plain data; `window-math.ts` does the arithmetic. */

import { checkOptions } from '../diagnostics/check-options.js'
import { UsageError } from '../diagnostics/errors.js'
import { type Duration, formatDuration, toMillis, toPositiveMillis } from './duration.js'
import { zoneNamed } from './zone.js'

export const DAY = 86_400_000

export interface HoppingWindow {
  readonly kind: 'hopping'
  readonly size: number
  readonly hop: number
  /** How long after the epoch's bounds its own are. */
  readonly offset?: number
}

export interface CalendarWindow {
  readonly kind: 'calendar'
  /** With `count`, how far apart the starts are. `ms` is on the zone's clocks, within a day. */
  readonly unit: 'ms' | 'day' | 'week' | 'month'
  readonly count: number
  readonly zone: string
  readonly offset?: number
  /** How many of those steps a hopping window takes. */
  readonly hops?: number
}

/**
 * Where the bounds of a tumbling or hopping window fall.
 *
 * @example
 * const tradingDay: WindowOptions = { zone: 'America/New_York', offset: '17h' }
 */
export interface WindowOptions {
  /** Bounds follow this zone's clocks and calendar, such as `Europe/Paris`. */
  readonly zone?: string
  /** Moves every bound later by this much: with `'6h'`, days start at six in the morning. */
  readonly offset?: Duration
}

/** A window whose bounds do not depend on the records. */
export type FixedWindow = HoppingWindow | CalendarWindow

/**
 * Any kind of window, as `window()` takes it.
 *
 * @example
 * const visit: Window = session('30m')
 * clicks.groupBy('user').window(visit)
 */
export type Window =
  | FixedWindow
  | { readonly kind: 'session'; readonly gap: number }
  | { readonly kind: 'sliding'; readonly size: number }
  | { readonly kind: 'count'; readonly size: number; readonly every: number }

const MAX_OVERLAP = 100_000

/**
 * Windows that follow one another, aligned to the epoch. With a zone they are local hours, days, weeks from Monday, or
 * months (`'1mo'`, which is in UTC if no zone is named).
 *
 * @example
 * orders.groupBy('item').window(tumbling('1d', { zone: 'Europe/Paris' }))
 */
export function tumbling(size: Duration | `${number}mo`, options: WindowOptions = {}): FixedWindow {
  checkOptions('tumbling', options, ['zone', 'offset'])
  const months = /^([1-9]\d*)mo$/.exec(String(size))
  if (months)
    return {
      kind: 'calendar',
      unit: 'month',
      count: Number(months[1]),
      zone: zoneNamed(options.zone ?? 'UTC').name,
      ...offsetOf(options),
    }
  const millis = toPositiveMillis(size, 'The size of a tumbling window')
  return fixedWindow(millis, millis, options)
}

/**
 * Windows of one size, of which a new one starts every `hop`.
 *
 * @example
 * orders.groupBy('item').window(hopping('1h', '5m'))
 */
export function hopping(size: Duration, hop: Duration, options: WindowOptions = {}): FixedWindow {
  checkOptions('hopping', options, ['zone', 'offset'])
  const [sizeMillis, hopMillis] = [
    toPositiveMillis(size, 'The size of a hopping window'),
    toPositiveMillis(hop, 'The hop of a hopping window'),
  ]
  refuseBadOverlap(`hopping(${size}, ${hop})`, sizeMillis / hopMillis)
  return fixedWindow(sizeMillis, hopMillis, options)
}

function offsetOf({ offset = 0 }: WindowOptions): { offset?: number } {
  const millis = toMillis(offset, 'The offset of a window')
  return millis === 0 ? {} : { offset: millis }
}

function fixedWindow(size: number, hop: number, options: WindowOptions): FixedWindow {
  if (options.zone === undefined) return { kind: 'hopping', size, hop, ...offsetOf(options) }
  if (hop % DAY !== 0 && DAY % hop !== 0) {
    throw new UsageError(
      `Windows in a time zone start every so many days, or evenly through the day, and not every ${formatDuration(hop)}.`,
    )
  }
  if (size % hop !== 0)
    throw new UsageError(
      `A hopping window in a time zone is a whole number of hops, and ${formatDuration(size)} is not.`,
    )
  const [unit, length] =
    hop % (7 * DAY) === 0
      ? (['week', 7 * DAY] as const)
      : hop % DAY === 0
        ? (['day', DAY] as const)
        : (['ms', 1] as const)
  const zone = zoneNamed(options.zone).name
  return {
    kind: 'calendar',
    unit,
    count: hop / length,
    zone,
    ...offsetOf(options),
    ...(size > hop && { hops: size / hop }),
  }
}

/** No window of this kind is longer. Clocks have been put back by as much as a day. */
export function longestLength(window: FixedWindow): number {
  if (window.kind === 'hopping') return window.size
  return { ms: 1, day: DAY, week: 7 * DAY, month: 31 * DAY }[window.unit] * window.count * (window.hops ?? 1) + DAY
}

/**
 * A window of a key's records that are at most `gap` apart. It runs from the first to the last plus `gap`.
 *
 * @example
 * clicks.groupBy('user').window(session('30m'))
 */
export function session(gap: Duration): Window {
  return { kind: 'session', gap: toPositiveMillis(gap, 'The gap of a session window') }
}

/**
 * A window for each time at which a key has a record: the `size` that ends with it.
 *
 * @example
 * orders.groupBy('user').window(sliding('10m'))
 */
export function sliding(size: Duration): Window {
  return { kind: 'sliding', size: toPositiveMillis(size, 'The size of a sliding window') }
}

/**
 * A window of `size` records of a key, in order. A new one starts after `every` records, by default when the last is
 * full.
 *
 * @example
 * orders.groupBy('user').window(count(10, { every: 1 }))
 */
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
  const offset = isFixed(window) && window.offset ? `, offset ${formatDuration(window.offset)}` : ''
  return describeLength(window) + offset
}

function describeLength(window: Window): string {
  switch (window.kind) {
    case 'hopping':
      return window.size === window.hop
        ? `tumbling ${formatDuration(window.size)}`
        : `hopping ${formatDuration(window.size)} every ${formatDuration(window.hop)}`
    case 'calendar': {
      const steps = (count: number): string =>
        window.unit === 'ms' ? formatDuration(count) : `${count} ${window.unit}`
      const length = window.hops ? `hopping ${steps(window.hops * window.count)} every` : 'tumbling'
      return `${length} ${steps(window.count)} in ${window.zone}`
    }
    case 'session':
      return `session ${formatDuration(window.gap)}`
    case 'sliding':
      return `sliding ${formatDuration(window.size)}`
    case 'count':
      return `count ${window.size} every ${window.every}`
  }
}
