/**
 * Merges neighbouring runs into one, a step at a time. After each step the output has the keys before some key and the inputs
 * have the rest, so every checkpoint holds sound runs, and a restore that knows nothing of the merge loses none of its work.
 */
import { END, type Range, rangeHolding } from './binary.js'
import type { Run } from './run.js'
import { RunCursor } from './run-cursor.js'
import { RunWriter } from './run-writer.js'

const KEY_END = -1

export class Merge {
  /** The bytes of input that it may take, earned by what has been written to the tree since it began. */
  credit = 0
  private readonly writer: RunWriter
  private cursors: RunCursor[]

  /** The inputs are newest first. With nothing older than them, deletions have done their work and are left out. */
  constructor(
    readonly inputs: readonly Run[],
    readonly output: Run,
    private readonly isOldest: boolean,
  ) {
    this.writer = new RunWriter(output)
    this.cursors = inputs.map((run) => new RunCursor(run, 'get')).filter((cursor) => cursor.seek(''))
    for (const cursor of this.cursors) cursor.shared = 0
    output.newBytes = inputs.reduce((sum, { newBytes }) => sum + newBytes, 0)
    if (isOldest) return
    output.record.cleared = inputs.flatMap(({ record }) => record.cleared)
    output.record.freed = inputs.reduce((sum, { record }) => sum + record.freed, 0)
  }

  get bytesLeft(): number {
    return this.inputs.reduce((sum, { record }) => sum + record.bytes, 0)
  }

  get isDone(): boolean {
    return this.cursors.length === 0
  }

  /** Takes about so many bytes of input, and returns how many it took. */
  step(bytes: number): number {
    const { writer, isOldest } = this
    const hasRanges = this.inputs.some(({ record }) => record.cleared.length > 0)
    const least: RunCursor[] = []
    let taken = 0
    let count = this.findLeast(least)
    for (; count > 0 && taken < bytes; count = this.findLeast(least)) {
      const { key, keyLength, page, valueStart, end, isDeleted } = least[0]
      if (!(isDeleted && isOldest) && !(hasRanges && this.isCleared(least[0])))
        writer.add(key, keyLength, page.bytes, isDeleted ? -1 : valueStart, end)
      for (let at = 0; at < count; at++) {
        const cursor = least[at]
        taken += cursor.end - cursor.start
        if (!cursor.advance()) this.cursors = this.cursors.filter((other) => other !== cursor)
      }
    }
    writer.seal()
    this.trimInputs(count > 0 ? least[0].binaryKey : END)
    this.credit -= taken
    return taken
  }

  /**
   * Puts the cursors that have the least key in `least`, newest first, and gives their count. The least shares the most with the
   * key that was last taken, so only ties are compared, and only past what they share.
   */
  private findLeast(least: RunCursor[]): number {
    const { cursors } = this
    let count = 0
    let depth = 0
    for (let at = 0; at < cursors.length; at++) {
      const { shared } = cursors[at]
      if (shared < depth) continue
      if (shared > depth) count = 0
      depth = shared
      least[count++] = cursors[at]
    }
    for (let lowest = 0; count > 1 && lowest !== KEY_END; depth++) {
      const tied = count
      lowest = 256
      for (let at = 0; at < tied; at++) {
        const cursor = least[at]
        const byte = depth < cursor.keyLength ? cursor.key[depth] : KEY_END
        cursor.shared = depth
        if (byte > lowest) continue
        if (byte < lowest) count = 0
        lowest = byte
        least[count++] = cursor
      }
    }
    return count
  }

  private isCleared({ run, binaryKey }: RunCursor): boolean {
    return this.inputs.slice(0, this.inputs.indexOf(run)).some(({ record }) => rangeHolding(record.cleared, binaryKey))
  }

  private trimInputs(from: string): void {
    for (const run of this.inputs) {
      const { record } = run
      run.dropBefore(this.cursors.find((cursor) => cursor.run === run)?.segment ?? record.end)
      if (from > record.from) record.from = from
      record.cleared = record.cleared.flatMap(([start, until]): Range[] =>
        until > from ? [[start < from ? from : start, until]] : [],
      )
    }
  }
}
