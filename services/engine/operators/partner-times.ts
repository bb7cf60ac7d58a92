/**
 * What an interval join knows of each key's records before it runs them. Where one side is rare, as a filtered one is, most records of
 * the other meet nothing, or nothing after them, and that can be told as they come up. They then need not be decoded, or not be kept.
 */
import { joinKeyOf, type Key } from '../keys/keys.js'
import { partitionOfText } from '../keys/murmur2.js'
import { type Block, EntryCursor, SECOND_INPUT } from '../runs/block.js'

const PLACES = 8192
/** A side is rare if the other has had so many times its records. */
const RARE = 4
/** If fewer than this share of so many questions save anything, no keys are read in the next blocks. */
const LEAST_SHARE = 1 / 16
const QUESTIONS = 4096
const RESTING_BLOCKS = 1024

const placeOf = (key: Key): number => partitionOfText(joinKeyOf(key), PLACES)

class Side {
  /** Roughly. */
  records = 0
  /** No record whose key was not read is later than this. */
  unread = -Infinity
  /** By a key's place, the latest time of the records whose keys were read. Old times need no clearing, as they answer as none do. */
  latest: Float64Array | undefined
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
    side.latest ??= new Float64Array(PLACES).fill(-Infinity)
    for (const entry = EntryCursor.over(block); entry.next(); ) {
      const place = placeOf(entry.key)
      side.latest[place] = Math.max(side.latest[place], entry.time)
    }
  }

  /** True only if no record of the key has come on that side with this time or a later one. */
  hasNoneSince(input: number, key: Key, time: number): boolean {
    const { unread, latest } = this.sides[input]
    if (unread >= time) return false
    if (key !== this.askedKey) this.askedPlace = placeOf(key)
    this.askedKey = key
    const hasNone = latest === undefined || latest[this.askedPlace] < time
    if (hasNone) this.saved++
    if (++this.asked === QUESTIONS) {
      if (this.saved < LEAST_SHARE * QUESTIONS) this.restingBlocks = RESTING_BLOCKS
      this.asked = this.saved = 0
    }
    return hasNone
  }
}
