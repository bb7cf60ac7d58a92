/**
 * The buffers in which row groups are read, used again by each. A buffer that lasts as long as a row group outlives the young
 * generation, and new ones would pile up until a full collection. No row may keep a part of one.
 */
import type { LeafValues } from './leaves.js'

/** So many values of a page are decoded at a time. */
export const SLICE = 8192

class ReusedBytes {
  private bytes = Buffer.alloc(0)

  /** Good until the next call. */
  take(length: number): Buffer {
    if (this.bytes.length < length) this.bytes = Buffer.allocUnsafeSlow(Math.ceil(length * 1.1))
    return this.bytes.subarray(0, length)
  }

  /** The native codecs make a buffer for each page. Once copied, it dies young. */
  copyOf(page: Uint8Array): Buffer {
    const copy = this.take(page.length)
    copy.set(page)
    return copy
  }
}

/** For one leaf column. What each method gives is good until that is called again. */
export class ColumnRoom {
  readonly page = new ReusedBytes()
  /** Numbers are looked up where they lie, so a dictionary cannot share the pages' bytes. */
  readonly dictionary = new ReusedBytes()
  private readonly doubleBytes = new ReusedBytes()
  private readonly indexBytes = new ReusedBytes()
  private readonly levelBytes = new ReusedBytes()
  private sliceValues: unknown[] | undefined
  private readonly words: unknown[] = []

  doubles(count: number): Float64Array {
    return new Float64Array(this.doubleBytes.take(8 * count).buffer, 0, count)
  }

  indexes(count: number): Int32Array {
    return new Int32Array(this.indexBytes.take(4 * count).buffer, 0, count)
  }

  levels(count: number): Int32Array {
    return new Int32Array(this.levelBytes.take(4 * count).buffer, 0, count)
  }

  /** A copy of a dictionary's decoded values, if they are not where they lay. */
  keptWords(words: LeafValues): LeafValues {
    if (!Array.isArray(words)) return words
    this.words.length = words.length
    for (let at = 0; at < words.length; at++) this.words[at] = words[at]
    return this.words
  }

  /** It may be longer than `count`, since a list that is shortened gives up its room. */
  values(count: number): unknown[] {
    if (count > SLICE) return new Array(count)
    this.sliceValues ??= new Array(SLICE)
    return this.sliceValues
  }
}

/** The splits that a thread reads one after another pass it on. It is weak, so that nothing stays after a replay. */
let spare: WeakRef<ReadRoom> | undefined

export class ReadRoom {
  /** They take turns, when one row group is fetched while another is read. */
  readonly chunks = [new ReusedBytes(), new ReusedBytes()] as const
  private readonly columns: ColumnRoom[] = []

  static borrow(): ReadRoom {
    const room = spare?.deref() ?? new ReadRoom()
    spare = undefined
    return room
  }

  /** Not after a failure, when a fetch may still be writing to it. */
  giveBack(): void {
    spare = new WeakRef(this)
  }

  column(index: number): ColumnRoom {
    this.columns[index] ??= new ColumnRoom()
    return this.columns[index]
  }
}
