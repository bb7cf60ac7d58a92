/**
 * A window that slides over a text split. A format consumes whole records from its front; what is left moves up, and
 * more is read behind it. So memory is one chunk, or one row if that is longer.
 */
import { markSteady } from '../../../engine/bytes/steady.js'
import { BadValueError, TidemarkError } from '../../../engine/diagnostics/errors.js'
import type { Row } from '../../../engine/records/schema.js'
import { badRow } from './bad-row.js'
import { CHUNK_BYTES, nameOfFile, utf8Chunks } from './chunks.js'
import type { FileSplit, Receiver } from './contract.js'
import { CR, LF, LineCounter } from './lines.js'

export const DEFAULT_MAX_ROW_BYTES = 16 * 1024 * 1024

/** Takes records from the front of `bytes`, and returns how many bytes it is done with. It neither changes nor keeps them. The `last` bytes end in LF. */
export type Consumer = (bytes: Buffer, last: boolean) => number

export class TextBuffer {
  /** Of the window's first byte, in the file's text. */
  offset: number
  /** Takes a row with `origin` plus its index in the window, and gives it to the receiver with its position. */
  readonly rows: Pick<Receiver, 'row'>
  private buffer: Buffer = Buffer.alloc(0)
  private readonly lines: LineCounter
  private records = 0
  /** The index of the latest row whose position is not its offset. */
  private latest = 0
  private afterCr = false

  constructor(
    private readonly split: FileSplit,
    private readonly receiver: Receiver,
  ) {
    this.offset = split.start
    this.lines = new LineCounter(split.file)
    const translating = { row: (row: Row, at: number): void => receiver.row(row, this.positionAt(at - this.origin)) }
    this.rows = split.file.unit === 'byte' ? receiver : translating
  }

  get origin(): number {
    return this.split.file.base + this.offset
  }

  /** Reports the row `bytes[start, end)`. An error that is not about a value is thrown on. */
  bad(start: number, end: number, error: unknown): void {
    if (!(error instanceof BadValueError)) throw error
    this.receiver.bad(badRow(this.split.file, this.lineAt(start), this.positionAt(start), this.raw(start, end), error))
  }

  /** Whether a CR by itself ends a line. A format that asks must do so in its first window. */
  endsAtCr(bytes: Buffer): boolean {
    return this.lines.endsAtCr(bytes)
  }

  /** False for the rest of a CRLF, and for the line end that the last window is given. */
  startsLine(bytes: Buffer, start: number, last: boolean): boolean {
    const afterCr = start === 0 ? this.afterCr : bytes[start - 1] === CR
    return !(bytes[start] === LF && (afterCr || (last && start === bytes.length - 1)))
  }

  /** Reports the empty line at `start`, if it is one. */
  emptyLine(bytes: Buffer, start: number, last: boolean): void {
    if (this.startsLine(bytes, start, last)) this.receiver.passedOver?.('empty', 1)
  }

  /** `endOf` finds the end of the row that is being given, from its start. */
  offerRaw(endOf: (bytes: Buffer, start: number) => number): void {
    this.receiver.takeRaw?.((position) => {
      const start = this.split.file.unit === 'byte' ? position - this.origin : this.latest
      return this.raw(start, endOf(this.buffer, start))
    })
  }

  private raw(start: number, end: number): string {
    return this.buffer.toString('utf8', start, end).replace(/[\r\n]+$/, '')
  }

  /** A fault at index `at` that reading cannot go on after. */
  fatal(at: number, problem: string): TidemarkError {
    return new TidemarkError(`${nameOfFile(this.split.file)}, line ${this.lineAt(at)}: ${problem}`)
  }

  /** The first window is the same however the bytes arrive, so what a format learns from it is too. */
  async slide(consume: Consumer): Promise<void> {
    const limit = this.split.file.format.maxRowBytes ?? DEFAULT_MAX_ROW_BYTES
    let capacity = Math.min(CHUNK_BYTES, limit)
    let filled = 0
    this.buffer = Buffer.allocUnsafeSlow(capacity + 1)
    for await (const chunk of utf8Chunks(this.split, this.receiver)) {
      for (let from = 0; from < chunk.length; ) {
        if (filled === capacity) throw this.fatal(0, tooLong(limit))
        const count = chunk.copy(this.buffer, filled, from, Math.min(chunk.length, from + capacity - filled))
        filled += count
        from += count
        if (filled < capacity) break
        const used = consume(markSteady(this.buffer.subarray(0, filled)), false)
        if (used === 0) capacity = Math.min(capacity * 2, limit)
        this.discard(used, filled, capacity)
        filled -= used
      }
    }
    this.buffer[filled] = LF
    consume(markSteady(this.buffer.subarray(0, filled + 1)), true)
  }

  private discard(used: number, filled: number, capacity: number): void {
    if (this.split.file.unit !== 'byte') this.lineAt(used)
    if (used > 0) this.afterCr = this.buffer[used - 1] === CR
    const next = capacity < this.buffer.length ? this.buffer : Buffer.allocUnsafeSlow(capacity + 1)
    this.buffer.copy(next, 0, used, filled)
    this.buffer = next
    this.offset += used
  }

  private positionAt(at: number): number {
    const { base, unit } = this.split.file
    this.latest = at
    return base + (unit === 'byte' ? this.offset + at : unit === 'line' ? this.lineAt(at) : ++this.records)
  }

  private lineAt(at: number): number {
    const { lines, offset } = this
    if (lines.offset < offset) lines.passFile(offset)
    lines.pass(this.buffer, lines.offset - offset, at)
    return lines.line
  }
}

export function tooLong(limit: number): string {
  return `the row is longer than ${limit} bytes. Look for a quote or bracket that is never closed, or raise the format's maxRowBytes.`
}
