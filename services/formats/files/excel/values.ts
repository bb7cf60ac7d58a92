/** How a sheet holds times and text. A time is a count of days, and only its cell's format tells it from a number. */
import { DAY_MILLIS } from '../../text/calendar.js'

export type DateKind = 'date' | 'timestamp' | 'time'

/** The serial number of 1 January 1970. */
export const EPOCH_SERIAL = 25_569
export const DAYS_TO_1904 = 1462
/** Of 1 March 1900. Excel counts a 29 February before it, and other programs do not. */
export const FIRST_SURE_SERIAL = 61

export function dateKindOf(id: number, code: string | undefined): DateKind | undefined {
  if (code === undefined) {
    if ((id >= 14 && id <= 17) || (id >= 27 && id <= 31) || id === 36 || (id >= 50 && id <= 58)) return 'date'
    if (id === 22) return 'timestamp'
    return (id >= 18 && id <= 21) || (id >= 32 && id <= 35) || id === 45 || id === 47 ? 'time' : undefined
  }
  // Hours in brackets run past 24: such a cell is a length of time, which stays a number of days.
  if (/\[(?:h+|m+|s+)\]/i.test(code)) return undefined
  const letters = code.replace(/"[^"]*"|\[[^\]]*\]|[\\_*].|General|AM\/PM/gi, '')
  const hasTime = /[hs]/i.test(letters)
  const hasDate = /[yd]/i.test(letters) || (/m/i.test(letters) && !hasTime)
  return hasDate ? (hasTime ? 'timestamp' : 'date') : hasTime ? 'time' : undefined
}

/** To the millisecond, which is all that a count of days holds. */
export function wallTimeOf(serial: number): number {
  return Math.round((serial - EPOCH_SERIAL) * DAY_MILLIS)
}

export function unescapedText(text: string): string {
  return text.replace(/_x([\da-f]{4})_/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)))
}

const ENTITIES: Readonly<Record<string, string>> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '"': '&quot;',
  '\r': '&#13;',
}

/** What XML cannot hold is written as `_x0001_`, and so is the `_` of text that looks like that. */
export function escapedText(text: string): string {
  return text.replace(
    // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is escaped
    /[&<>"\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[\da-f]{4}_)/gi,
    (found) => ENTITIES[found] ?? `_x${found.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`,
  )
}
