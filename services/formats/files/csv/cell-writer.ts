import type { ByteWriter } from '../../../engine/bytes/writer.js'
import { fitString } from '../../avro/value-checks.js'
import { writeNumber } from '../../text/print.js'
import { printAny } from '../../text/values.js'
import type { CsvFormat } from '../formats.js'
import { SPACE, separatorByte } from './cells.js'
import { guardFormula } from './formulas.js'
import { DUMP_NULL } from './postgres-copy.js'

/** Any of the usual separators is quoted, since a spreadsheet may split at one that this file does not use. */
const NEEDS_QUOTES = /[",;|\t\r\n]|^[ \ufeff]| $|^sep=/

/** Writes cells so that `CellCutter` and `RowBuilder` give the same values back. */
export class CellWriter {
  readonly separator: number
  /** Whether numbers and times can be written as they are printed: with no quotes, and with a point. */
  readonly plainNumbers: boolean
  private guarded = 0
  private readonly separatorText: string
  private readonly nulls: readonly string[]
  /** The ASCII characters that never call for quotes or a guard. */
  private readonly isPlain = new Uint8Array(128)

  constructor(
    private readonly format: CsvFormat,
    /** With a schema an empty cell is null, so empty text is quoted. */
    private readonly quoteEmpty: boolean,
  ) {
    this.separatorText = format.separator ?? ','
    this.separator = separatorByte(this.separatorText)
    this.nulls = format.nulls ?? []
    this.plainNumbers = format.decimal !== ',' && this.separatorText !== ':'
    for (let code = SPACE; code < 128; code++) {
      this.isPlain[code] = Number(code !== this.separator && !'",;|=\\'.includes(String.fromCharCode(code)))
    }
  }

  text(out: ByteWriter, text: string): void {
    const { length } = text
    const first = text.charCodeAt(0)
    // Below 48 are the space, the apostrophe and the signs; 64 is `@`.
    if (first >= 48 && first !== 64 && text.charCodeAt(length - 1) !== SPACE && this.nulls.length === 0) {
      out.reserve(length)
      const { bytes, length: at } = out
      let index = 0
      for (; index < length; index++) {
        const code = text.charCodeAt(index)
        if (code > 127 || this.isPlain[code] === 0) break
        bytes[at + index] = code
      }
      if (index === length) {
        out.length = at + length
        return
      }
    }
    const safe = this.format.guardFormulas === false ? fitString(text) : guardFormula(fitString(text))
    if (safe !== text) this.guarded++
    this.cell(out, safe)
  }

  readonly takeGuarded = (): number => {
    const count = this.guarded
    this.guarded = 0
    return count
  }

  /** A number, as `formatNumber` prints it. */
  number(out: ByteWriter, printed: string): void {
    this.cell(out, this.format.decimal === ',' ? printed.replace('.', ',') : printed)
  }

  null(out: ByteWriter): void {
    out.utf8(this.nulls[0] ?? '')
  }

  /** A value with no schema. */
  any(out: ByteWriter, value: unknown): void {
    if (typeof value === 'string') this.text(out, value)
    else if (typeof value === 'number' && this.plainNumbers) writeNumber(out, value)
    else {
      const printed = printAny(value)
      if (printed === null) this.null(out)
      else if (/^-?(?:[\d.e+-]+|Infinity)$/.test(printed) && !(value instanceof Uint8Array)) this.number(out, printed)
      else this.text(out, printed)
    }
  }

  line(texts: readonly string[], out: ByteWriter): void {
    for (const [index, text] of texts.entries()) {
      if (index > 0) out.byte(this.separator)
      this.text(out, text)
    }
    out.byte(0x0a)
  }

  private cell(out: ByteWriter, text: string): void {
    const quoted =
      NEEDS_QUOTES.test(text) ||
      text.includes(this.separatorText) ||
      this.nulls.includes(text) ||
      text === DUMP_NULL ||
      (text === '' && this.quoteEmpty)
    out.utf8(quoted ? `"${text.replaceAll('"', '""')}"` : text)
  }
}
