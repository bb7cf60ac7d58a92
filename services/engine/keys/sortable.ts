/** Numbers and texts as ASCII strings that sort as they do, and of which none is the beginning of another. */
const bits = new DataView(new ArrayBuffer(8))
export const SORTABLE_NUMBER_LENGTH = 10

export function sortableNumber(value: number): string {
  bits.setFloat64(0, value + 0)
  // A NaN has many bit patterns, and they are one key.
  let high = Number.isNaN(value) ? 0x7ff80000 : bits.getInt32(0)
  let low = Number.isNaN(value) ? 0 : bits.getInt32(4)
  if (high < 0) {
    high = ~high
    low = ~low
  } else high ^= 0x80000000
  // biome-ignore format: five digits of each half
  return String.fromCharCode(
    high >>> 28, (high >>> 21) & 127, (high >>> 14) & 127, (high >>> 7) & 127, high & 127,
    low >>> 28, (low >>> 21) & 127, (low >>> 14) & 127, (low >>> 7) & 127, low & 127,
  )
}

export function parseSortableNumber(text: string, at: number): number {
  let high = 0
  let low = 0
  for (let index = at; index < at + 5; index++) {
    high = (high << 7) | text.charCodeAt(index)
    low = (low << 7) | text.charCodeAt(index + 5)
  }
  bits.setInt32(0, high < 0 ? high ^ 0x80000000 : ~high)
  bits.setInt32(4, high < 0 ? low : ~low)
  return bits.getFloat64(0)
}

/** A whole number from zero up: its count of digits, then the digits. */
export function sortableCount(value: number): string {
  let digits = ''
  for (let rest = value; rest > 0; rest = Math.floor(rest / 128)) digits = String.fromCharCode(rest % 128) + digits
  return String.fromCharCode(digits.length + 1) + digits
}

export function sortableText(text: string): string {
  return `${text.includes('\0') ? text.replaceAll('\0', '\0\x01') : text}\0\0`
}

/** The texts that `sortableText` wrote one after another. */
export function parseSortableTexts(joined: string): string[] {
  const texts = joined.split('\0\0')
  texts.pop()
  return texts.map((text) => text.replaceAll('\0\x01', '\0'))
}
