/**
 * The grammar of CSV. A quote opens a cell only at the cell's start, after any spaces; anywhere else it is text. Inside
 * quotes, two quotes are one, and separators and line ends are text. `row-starts.ts` and `fast-scanner.ts` must agree with this.
 */
import { shortAscii } from '../../../engine/bytes/text.js'
import { UsageError } from '../../../engine/diagnostics/errors.js'
import type { CsvOptions } from '../formats.js'
import { CR, LF } from '../read/lines.js'

export const QUOTE = 0x22
export const SPACE = 0x20
export const TAB = 0x09
const BACKSLASH = 0x5c
const NO_BYTE = -1

export function separatorByte(separator: string): number {
  if (/^[^\w"'\r\n.+\-\u0080-\uffff]$/.test(separator)) return separator.charCodeAt(0)
  throw new UsageError(
    `${JSON.stringify(separator)} cannot separate columns. Use one character, such as , ; | or a tab.`,
  )
}

export type Quoting = Pick<CsvOptions, 'quote' | 'escape'>

/** Whether quotes are as RFC 4180 has them, which is all that `row-starts.ts` and `fast-cells.ts` know. */
export function isUsualQuoting({ quote = '"', escape: escaper }: Quoting): boolean {
  return quote === '"' && escaper !== '\\'
}

export function cellText(bytes: Buffer, start: number, end: number): string {
  return shortAscii(bytes, start, end) ?? bytes.toString('utf8', start, end)
}

/** Cuts one cell at a time, and holds what it found. */
export class CellCutter {
  /** The cell's content, without its quotes. */
  start = 0
  end = 0
  quoted = false
  /** Text follows its closing quote. */
  broken = false
  private escaped = false
  private readonly quote: number
  private readonly escaper: number
  private readonly escapes: RegExp

  constructor(
    readonly separator: number,
    private readonly trim = true,
    { quote = '"', escape: escaper }: Quoting = {},
  ) {
    this.quote = quote === false ? NO_BYTE : quote.charCodeAt(0)
    this.escaper = escaper === '\\' ? BACKSLASH : NO_BYTE
    this.escapes = new RegExp(
      escaper === '\\' ? `\\\\([\\\\${quote}])|${quote}(${quote})` : `()${quote}(${quote})`,
      'g',
    )
  }

  /**
   * Cuts the cell at `from`, and returns the index of the separator or line end after it, or -1 if its quote is still
   * open at `limit`. The byte before `limit` must be a line end.
   */
  cut(bytes: Buffer, from: number, limit: number): number {
    const { separator, quote, escaper } = this
    let at = from
    while (bytes[at] === SPACE && separator !== SPACE) at++
    this.quoted = bytes[at] === quote
    this.escaped = false
    this.start = this.quoted ? at + 1 : from
    if (this.quoted) {
      for (at++; ; at += 2) {
        while (at < limit && bytes[at] !== quote && bytes[at] !== escaper) at++
        if (at >= limit) return -1
        if (bytes[at] === quote && bytes[at + 1] !== quote) break
        this.escaped = true
      }
      this.end = at++
      while (bytes[at] === SPACE && separator !== SPACE) at++
    }
    const rest = at
    for (let byte = bytes[at]; byte !== separator && byte !== LF && byte !== CR; ) byte = bytes[++at]
    this.broken = this.quoted && at > rest
    if (this.quoted) return at
    this.end = at
    if (this.trim) {
      while (this.start < this.end && isBlank(bytes[this.start])) this.start++
      while (this.start < this.end && isBlank(bytes[this.end - 1])) this.end--
    }
    return at
  }

  text(bytes: Buffer): string {
    const text = cellText(bytes, this.start, this.end)
    return this.escaped ? text.replace(this.escapes, '$1$2') : text
  }

  /** Whether it is quoted, and holds a line end and a tab that separates. See `swallowsRows`. */
  spansTabbedLines(bytes: Buffer): boolean {
    if (!this.quoted || this.separator !== TAB) return false
    const content = bytes.subarray(this.start, this.end)
    return content.includes(TAB) && (content.includes(LF) || content.includes(CR))
  }

  /** False only if `isEmptyCell` would be. */
  mayBeEmpty(bytes: Buffer): boolean {
    return !this.quoted && (this.start === this.end || isBlank(bytes[this.start]))
  }

  /** Cuts the row at `from`. Undefined if a quote in it is still open at `limit`. */
  row(bytes: Buffer, from: number, limit: number): CutRow | undefined {
    const cells: Cell[] = []
    for (let at = from; ; at++) {
      at = this.cut(bytes, at, limit)
      if (at < 0) return undefined
      cells.push({ text: this.text(bytes), quoted: this.quoted, broken: this.broken })
      if (bytes[at] !== this.separator) return { cells, end: at + (bytes[at] === CR && bytes[at + 1] === LF ? 2 : 1) }
    }
  }
}

function isBlank(byte: number): boolean {
  return byte === SPACE || byte === TAB
}

export interface Cell {
  readonly text: string
  readonly quoted: boolean
  readonly broken: boolean
}

export interface CutRow {
  readonly cells: readonly Cell[]
  /** Past its line end. */
  readonly end: number
}

/** Whether people write it for a null. It is read as one only if the format lists it. */
export function isNullWord(text: string): boolean {
  return /^(?:#?n\/?a|null|\\n|nil|none|nan|missing|-+|\?|\.)$/i.test(text.trim())
}

export function isEmptyCell({ text, quoted }: Cell): boolean {
  return !quoted && /^[ \t]*$/.test(text)
}

/** Tab-separated files often have no quoting, and a row's leading quote then seems to close rows later. */
export function swallowsRows(cells: readonly Cell[]): boolean {
  const lines = cells
    .map(({ text }) => text)
    .join('\t')
    .split(/\r\n?|\n/)
  return lines.length > 1 && lines.every((line) => line.split('\t').length === cells.length) && cells.length > 1
}
