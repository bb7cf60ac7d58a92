/** Proves where rows start without cutting cells: only the quotes are looked at, and most files have few. */
import { CR, LF } from '../read/lines.js'
import { QUOTE, SPACE } from './cells.js'

/** Nearer than this, a loop finds the next quote sooner than a native call does. */
const NEAR = 32

function nextQuote(bytes: Buffer, from: number): number {
  const near = Math.min(from + NEAR, bytes.length)
  for (let at = from; at < near; at++) if (bytes[at] === QUOTE) return at
  return bytes.indexOf(QUOTE, near)
}

function opensCell(bytes: Buffer, rowStart: number, quote: number, separator: number): boolean {
  let before = quote - 1
  while (before >= rowStart && bytes[before] === SPACE && separator !== SPACE) before--
  return before < rowStart || bytes[before] === separator || bytes[before] === LF || bytes[before] === CR
}

/** The last index at which a row starts, given that one starts at `from`. */
export function lastRowStart(bytes: Buffer, from: number, separator: number): number {
  const quoted: number[] = []
  let open = nextQuote(bytes, from)
  while (open >= 0) {
    let close = open
    if (opensCell(bytes, from, open, separator)) {
      close = nextQuote(bytes, open + 1)
      while (close >= 0 && bytes[close + 1] === QUOTE) close = nextQuote(bytes, close + 2)
      if (close < 0) close = bytes.length
      quoted.push(open, close)
    }
    open = nextQuote(bytes, close + 1)
  }
  for (let at = bytes.length - 1; at >= from; at--) {
    if (quoted.length > 0 && at <= quoted[quoted.length - 1]) at = quoted.splice(-2)[0]
    else if (bytes[at] === LF || bytes[at] === CR) return at + 1
  }
  return from
}
