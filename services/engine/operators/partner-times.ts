/**
 * What an interval join knows of each key's records before it runs them. Where one side is rare, as a filtered one is, most records of
 * the other meet nothing, or nothing after them, and that can be told as they come up. They then need not be decoded, or not be kept.
 */
import { joinKeyOf, type Key } from '../keys/keys.js'
import { partitionOfText } from '../keys/murmur2.js'
import { type Block, EntryCursor, SECOND_INPUT } from '../runs/block.js'
import { Heap } from '../runs/heap.js'

const PLACES = 8192
/** A side is rare if the other has had so many times its records. */
const RARE = 4
/** If fewer than this share of so many questions save anything, no keys are read in the next blocks. */
const LEAST_SHARE = 1 / 16
const QUESTIONS = 4096
const RESTING_BLOCKS = 1024
/** A bound on memory, in records of ten bytes. */
const MOST_AHEAD = 2 ** 16
const RECORDS_FOR_A_BLOCK = 40

const placeOf = (key: Key): number => partitionOfText(joinKeyOf(key), PLACES)

/** The times and places of a block's records, from `at` on. */
interface Ahead {
  readonly times: Float64Array
  readonly places: Uint16Array
  at: number
}

class Side {
  /** Roughly. */
  records = 0
  /** No record whose key was not read is later than this. */
  unread = -Infinity
  /** By a key's place, the latest time of the records that were entered. Old times need no clearing, as they answer as none do. */
  private latest: Float64Array | undefined
  /** A record is entered only when a question reaches its time. Under a backlog, those far ahead would fill every place. */
  private readonly ahead = new Heap<Ahead>((a, b) => a.times[a.at] - b.times[b.at])
  private aheadCount = 0
  /** The least in `ahead`, which every question reads. */
  private nextTime = Infinity

  read(block: Block): void {
    const [times, places]: number[][] = [[], []]
    for (const entry = EntryCursor.over(block); entry.next(); ) {
      times.push(entry.time)
      places.push(placeOf(entry.key))
    }
    this.ahead.push({ times: Float64Array.from(times), places: Uint16Array.from(places), at: 0 })
    this.nextTime = Math.min(this.nextTime, times[0])
    this.aheadCount += times.length
    while (this.aheadCount + this.ahead.size * RECORDS_FOR_A_BLOCK > MOST_AHEAD) this.enterNext()
  }

  /** Records past `until` may count too. */
  latestAt(place: number, until: number): number {
    while (this.nextTime <= until && this.aheadCount > 0) this.enterNext()
    return this.latest === undefined ? -Infinity : this.latest[place]
  }

  private enterNext(): void {
    const { ahead } = this
    const least = ahead.least() as Ahead
    const place = least.places[least.at]
    this.latest ??= new Float64Array(PLACES).fill(-Infinity)
    this.latest[place] = Math.max(this.latest[place], least.times[least.at])
    this.aheadCount--
    if (++least.at < least.times.length) ahead.leastChanged()
    else ahead.pop()
    const next = ahead.least()
    this.nextTime = next === undefined ? Infinity : next.times[next.at]
  }
}

export class PartnerTimes {
  private readonly sides = [new Side(), new Side()]
  /** A record is asked about twice. */
  private askedKey: Key | undefined
  private askedPlace = 0
  private asked = 0
  private saved = 0
  private restingBlocks = 0

  /** For records that it was not shown, on either side. */
  assumeAnyUpTo(time: number): void {
    for (const side of this.sides) side.unread = Math.max(side.unread, time)
  }

  /** A block holds records of one side, in the order of time. */
  note(block: Block): void {
    const last = EntryCursor.over(block).toLast()
    const input = last.flags & SECOND_INPUT
    const side = this.sides[input]
    side.records += last.end / (last.end - last.start)
    if (this.restingBlocks-- > 0 || side.records * RARE > this.sides[1 - input].records) {
      side.unread = Math.max(side.unread, last.time)
      return
    }
    side.read(block)
  }

  /** True only if no record of the key has come on that side with a time from `since` to `until`. */
  hasNone(input: number, key: Key, since: number, until: number): boolean {
    const side = this.sides[input]
    if (side.unread >= since) return false
    if (key !== this.askedKey) this.askedPlace = placeOf(key)
    this.askedKey = key
    const hasNone = side.latestAt(this.askedPlace, until) < since
    if (hasNone) this.saved++
    if (++this.asked === QUESTIONS) {
      if (this.saved < LEAST_SHARE * QUESTIONS) this.restingBlocks = RESTING_BLOCKS
      this.asked = this.saved = 0
    }
    return hasNone
  }
}
