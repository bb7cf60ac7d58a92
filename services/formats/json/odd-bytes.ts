/**
 * Of four bytes of a JSON string, read as a little-endian word. The lowest bit that is set marks the first that is a control, a
 * quote, a backslash or not ASCII, and with none of those it is 0. Flipping one bit makes the quote the next byte after
 * the controls, and a byte that is not ASCII keeps its top bit in one subtraction or the other.
 */
export const oddBytesOf = (word: number): number =>
  (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & 0x80808080

/** Where the first control, quote, backslash or byte that is not ASCII is, or else `end`. */
export function firstOddByte(view: DataView, start: number, end: number): number {
  let at = start
  for (const last = end - 8; at <= last; at += 8) {
    const low = oddBytesOf(view.getInt32(at, true))
    const high = oddBytesOf(view.getInt32(at + 4, true))
    if ((low | high) === 0) continue
    const found = low === 0 ? high : low
    return at + (low === 0 ? 4 : 0) + ((31 - Math.clz32(found & -found)) >> 3)
  }
  while (at < end && oddBytesOf(view.getUint8(at) | 0x20202000) === 0) at++
  return at
}
