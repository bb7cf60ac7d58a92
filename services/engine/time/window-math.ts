/** The arithmetic of fixed windows, which are `[start, end)` and are known by their ends. Nothing here uses 32-bit operators. */
import { type CalendarWindow, DAY, type FixedWindow, type HoppingWindow } from './windows.js'
import { zoneNamed } from './zone.js'

/** Later than any event, and earlier than the watermark at the end of bounded input. */
export const END_OF_INPUT = Number.MAX_VALUE

export interface WindowMath {
  /** Whether a record can be in more than one window. */
  readonly overlaps: boolean
  /** A pane is a stretch of time that no window's bound cuts. */
  paneStart(time: number): number
  paneEnd(time: number): number
  /** The first end after `time`. */
  nextEnd(time: number): number
  startOf(end: number): number
}

export function windowMath(window: FixedWindow | undefined): WindowMath {
  if (window === undefined) return WHOLE_INPUT
  return window.kind === 'hopping' ? hoppingMath(window) : calendarMath(window)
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

function floorTo(value: number, step: number): number {
  const whole = Math.floor(value)
  const over = whole % step
  return whole - (over < 0 ? over + step : over)
}

function greatestCommonDivisor(a: number, b: number): number {
  return b === 0 ? a : greatestCommonDivisor(b, a % b)
}

function hoppingMath({ size, hop }: HoppingWindow): WindowMath {
  const pane = greatestCommonDivisor(size, hop)
  return {
    overlaps: size > hop,
    paneStart: (time) => floorTo(time, pane),
    paneEnd: (time) => floorTo(time, pane) + pane,
    nextEnd: (time) => floorTo(Math.floor(time) - size, hop) + hop + size,
    startOf: (end) => end - size,
  }
}

/** 5 January 1970 */
const FIRST_MONDAY = 4 * DAY

function calendarMath({ unit, count, zone: name }: CalendarWindow): WindowMath {
  const zone = zoneNamed(name)
  const length = (unit === 'week' ? 7 : 1) * count * DAY
  const origin = unit === 'week' ? FIRST_MONDAY : 0
  const startOfNumber = (number: number): number =>
    zone.instantOf(unit === 'month' ? Date.UTC(1970, number * count) : origin + number * length)
  const numberAt = (time: number): number => {
    const wall = new Date(zone.wallTimeAt(Math.floor(time)))
    const months = (wall.getUTCFullYear() - 1970) * 12 + wall.getUTCMonth()
    const number = Math.floor(unit === 'month' ? months / count : (wall.getTime() - origin) / length)
    // Where clocks go back over midnight, the repeated stretch belongs to the day that has already begun.
    return startOfNumber(number + 1) <= time ? number + 1 : number
  }
  const nextEnd = (time: number): number => startOfNumber(numberAt(time) + 1)
  const paneStart = (time: number): number => startOfNumber(numberAt(time))
  return { overlaps: false, paneStart, paneEnd: nextEnd, nextEnd, startOf: (end) => paneStart(end - 1) }
}
