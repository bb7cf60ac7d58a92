/** The arithmetic of fixed windows, which are `[start, end)` and are known by their ends. Nothing here uses 32-bit operators. */
import { type CalendarWindow, DAY, type FixedWindow, type HoppingWindow } from './windows.js'
import { zoneNamed } from './zone.js'

/** Later than any event, and earlier than the watermark at the end of bounded input. */
export const END_OF_INPUT = Number.MAX_VALUE

export interface WindowMath {
  /** Whether a record can be in more than one window. */
  readonly overlaps: boolean
  /** Where many windows overlap: about how many hold a record, and a length that none is shorter than. */
  readonly many?: { readonly count: number; readonly span: number }
  /** A pane is a stretch of time that no window's bound cuts. */
  paneStart(time: number): number
  paneEnd(time: number): number
  /** The first end after `time`. */
  nextEnd(time: number): number
  startOf(end: number): number
}

const MANY = 4
const LEAST_UNIT = { ms: 1, day: DAY, week: 7 * DAY, month: 28 * DAY }

export function windowMath(window: FixedWindow | undefined): WindowMath {
  if (window === undefined) return WHOLE_INPUT
  if (window.kind === 'hopping') return hoppingMath(window)
  const panes = window.unit === 'ms' ? clockMath(window) : calendarMath(window)
  if (window.hops === undefined) return panes
  // A change of the clocks shortens one pane, and never half of many.
  const span = Math.floor((window.hops * window.count * LEAST_UNIT[window.unit]) / 2)
  return { ...overlapping(panes, window.hops), many: window.hops < 2 * MANY ? undefined : { count: window.hops, span } }
}

/** The ends of the windows that hold `time`, earliest first. */
export function endsHolding(math: WindowMath, time: number): number[] {
  const ends = [math.nextEnd(time)]
  while (math.overlaps) {
    const end = math.nextEnd(ends[ends.length - 1])
    if (math.startOf(end) > time) break
    ends.push(end)
  }
  return ends
}

const bits = new DataView(new ArrayBuffer(8))

/** The last instant of a window: times may have fractions of a millisecond. */
export function justBefore(end: number): number {
  if (end === 0) return -Number.MIN_VALUE
  bits.setFloat64(0, end)
  bits.setBigInt64(0, bits.getBigInt64(0) - BigInt(Math.sign(end)))
  return bits.getFloat64(0)
}

const WHOLE_INPUT: WindowMath = {
  overlaps: false,
  paneStart: () => -Infinity,
  paneEnd: () => END_OF_INPUT,
  nextEnd: () => END_OF_INPUT,
  startOf: () => -Infinity,
}

export function floorTo(value: number, step: number): number {
  const whole = Math.floor(value)
  const over = whole % step
  return whole - (over < 0 ? over + step : over)
}

function greatestCommonDivisor(a: number, b: number): number {
  return b === 0 ? a : greatestCommonDivisor(b, a % b)
}

function hoppingMath({ size, hop, offset = 0 }: HoppingWindow): WindowMath {
  const pane = greatestCommonDivisor(size, hop)
  const paneStart = (time: number): number => floorTo(Math.floor(time) - offset, pane) + offset
  return {
    overlaps: size > hop,
    many: size < MANY * hop ? undefined : { count: Math.ceil(size / hop), span: size },
    paneStart,
    paneEnd: (time) => paneStart(time) + pane,
    nextEnd: (time) => floorTo(Math.floor(time) - offset - size, hop) + hop + size + offset,
    startOf: (end) => end - size,
  }
}

/** 5 January 1970 */
const FIRST_MONDAY = 4 * DAY

function calendarMath({ unit, count, zone: name, offset = 0 }: CalendarWindow): WindowMath {
  const zone = zoneNamed(name)
  const length = (unit === 'week' ? 7 : 1) * count * DAY
  const origin = unit === 'week' ? FIRST_MONDAY : 0
  const startOfNumber = (number: number): number =>
    zone.instantOf(offset + (unit === 'month' ? Date.UTC(1970, number * count) : origin + number * length))
  const numberAt = (time: number): number => {
    const wall = new Date(zone.wallTimeAt(Math.floor(time)) - offset)
    const months = (wall.getUTCFullYear() - 1970) * 12 + wall.getUTCMonth()
    const number = Math.floor(unit === 'month' ? months / count : (wall.getTime() - origin) / length)
    // Where clocks go back over midnight, the repeated stretch belongs to the day that has already begun.
    if (startOfNumber(number + 1) <= time) return number + 1
    // A start that the clocks skip comes a little after they have jumped.
    return startOfNumber(number) > time ? number - 1 : number
  }
  const nextEnd = (time: number): number => startOfNumber(numberAt(time) + 1)
  const paneStart = (time: number): number => startOfNumber(numberAt(time))
  return { overlaps: false, paneStart, paneEnd: nextEnd, nextEnd, startOf: (end) => paneStart(end - 1) }
}

/** A bound is wherever the zone's clocks show a multiple of the length, or jump over one. A repeated hour is a window of its own. */
function clockMath({ count: length, zone: name, offset = 0 }: CalendarWindow): WindowMath {
  const zone = zoneNamed(name)
  const lastShown = (time: number, shift: number): number => floorTo(time + shift - offset, length) + offset - shift
  const isBound = (change: number): boolean => {
    const [before, after] = [zone.offsetAt(change - 1), zone.offsetAt(change)]
    return lastShown(change, after) >= change - Math.max(0, after - before)
  }
  const paneStart = (time: number): number => {
    const start = lastShown(Math.floor(time), zone.offsetAt(time))
    const change = zone.changeWithin(start, time)
    return change === undefined ? start : isBound(change) ? change : paneStart(change - 1)
  }
  const nextEnd = (time: number): number => {
    const end = lastShown(Math.floor(time), zone.offsetAt(time)) + length
    const change = zone.changeWithin(time, end)
    return change === undefined ? end : isBound(change) ? change : nextEnd(change)
  }
  return { overlaps: false, paneStart, paneEnd: nextEnd, nextEnd, startOf: (end) => paneStart(end - 1) }
}

const CACHED_STARTS = 200_000

/** Windows of so many panes each. Panes differ in length, so a start is found by walking back, and is remembered. */
function overlapping(panes: WindowMath, count: number): WindowMath {
  const starts = new Map<number, number>()
  const startOf = (end: number): number => {
    let start = starts.get(end)
    if (start !== undefined) return start
    const previous = starts.get(panes.startOf(end))
    start = previous === undefined ? end : panes.nextEnd(previous)
    for (let left = previous === undefined ? count : 0; left > 0; left--) start = panes.startOf(start)
    if (starts.size === CACHED_STARTS) starts.clear()
    starts.set(end, start)
    return start
  }
  return { ...panes, overlaps: true, startOf }
}
