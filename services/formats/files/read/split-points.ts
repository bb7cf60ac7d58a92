import type { FileSplit, Receiver } from './contract.js'
import { LF } from './lines.js'
import { TextBuffer } from './text-buffer.js'

export interface RowStarts {
  /** Where the first row starts. */
  readonly first: number
  /** The last index in `bytes` at which a row starts, given that one starts at `from`. */
  lastStart(bytes: Buffer, from: number): number
}

const NOBODY: Receiver = { row() {}, bad() {} }

/** Row starts about `step` apart, from 0. `begin` sees the top of the file, and gives undefined to see more of it. */
export async function splitPointsAt(
  whole: FileSplit,
  step: number,
  begin: (top: Buffer) => RowStarts | undefined,
): Promise<number[]> {
  const window = new TextBuffer(whole, NOBODY)
  const cuts = [0]
  let rows: RowStarts | undefined
  await window.slide((bytes) => {
    let from = 0
    if (!rows) {
      rows = begin(bytes)
      if (!rows) return 0
      from = rows.first
    }
    for (let end = from; end < bytes.length; ) {
      end = Math.min(bytes.length, end + Math.max(step, end - from))
      from = rows.lastStart(bytes.subarray(0, end), from)
      const start = window.offset + from
      // A line feed may be the second half of a line end.
      if (from === bytes.length || bytes[from] === LF) continue
      if (start - cuts[cuts.length - 1] >= step && start < (whole.file.size ?? 0)) cuts.push(start)
    }
    return from
  })
  return cuts
}
