/**
 * Named time zones. A *wall time* is what a local clock shows, held as the epoch milliseconds at which a UTC clock
 * shows the same. Intl takes microseconds for each answer, so it is asked about each day once.
 */
import { UsageError } from '../diagnostics/errors.js'

const DAY = 86_400_000
const LAST_INSTANT = 8.64e15
const CACHED_DAYS = 50_000

/** One UTC day's offsets. No zone has changed its clocks twice in a day. */
interface Day {
  readonly before: number
  readonly changeAt: number
  readonly after: number
}

export class Zone {
  private readonly days = new Map<number, Day>()
  private readonly format: Intl.DateTimeFormat

  constructor(readonly name: string) {
    try {
      this.format = new Intl.DateTimeFormat('en-US', { timeZone: name, timeZoneName: 'longOffset' })
    } catch {
      throw new UsageError(`Unknown time zone ${JSON.stringify(name)}. Use a name such as America/New_York or UTC.`)
    }
  }

  /** Milliseconds to add to an instant to get its wall time. */
  offsetAt(instant: number): number {
    const index = Math.floor(instant / DAY)
    const day = this.days.get(index) ?? this.learn(index)
    return instant < day.changeAt ? day.before : day.after
  }

  /** When the clocks change, if they do after `from` and up to `until`, which are at most a day apart. */
  changeWithin(from: number, until: number): number | undefined {
    if (this.offsetAt(from) === this.offsetAt(until)) return undefined
    const dayOf = (instant: number): Day =>
      this.days.get(Math.floor(instant / DAY)) ?? this.learn(Math.floor(instant / DAY))
    return [dayOf(from), dayOf(until)].find(({ before, after }) => before !== after)?.changeAt
  }

  wallTimeAt(instant: number): number {
    return instant + this.offsetAt(instant)
  }

  /**
   * The instant at which clocks show `wall`. One that is shown twice gives the first. One that is skipped is read with
   * the offset from before the change, so 02:30 in a gap from 02:00 to 03:00 is 03:30.
   */
  instantOf(wall: number): number {
    const [earlier, later] = this.readingsOf(wall)
    return this.wallTimeAt(earlier) === wall ? earlier : later
  }

  /** The earlier and the later instant that `wall` can mean. They differ only if a clock change skips or repeats it. */
  readingsOf(wall: number): [earlier: number, later: number] {
    const byOld = wall - this.offsetAt(wall - DAY)
    const byNew = wall - this.offsetAt(wall + DAY)
    const oldFits = this.wallTimeAt(byOld) === wall
    if (oldFits === (this.wallTimeAt(byNew) === wall)) return [Math.min(byOld, byNew), Math.max(byOld, byNew)]
    return oldFits ? [byOld, byOld] : [byNew, byNew]
  }

  private learn(index: number): Day {
    let low = index * DAY
    let high = low + DAY
    const before = this.ask(low)
    const after = this.ask(high)
    while (before !== after && high - low > 1) {
      const middle = low + Math.floor((high - low) / 2)
      if (this.ask(middle) === before) low = middle
      else high = middle
    }
    if (this.days.size >= CACHED_DAYS) this.days.clear()
    const day = { before, changeAt: high, after }
    this.days.set(index, day)
    return day
  }

  private ask(instant: number): number {
    const text = this.format.format(Math.max(-LAST_INSTANT, Math.min(LAST_INSTANT, instant)))
    const [, sign, hours = 0, minutes = 0, seconds = 0] = /GMT([+\-−])(\d+):(\d+)(?::(\d+))?/.exec(text) ?? []
    const size = ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000
    return sign === '+' ? size : 0 - size
  }
}

const zones = new Map<string, Zone>()

/** The zone of an IANA name, with what this thread has already learnt of it. Throws UsageError for an unknown name. */
export function zoneNamed(name: string): Zone {
  const zone = zones.get(name) ?? new Zone(name)
  zones.set(name, zone)
  return zone
}
