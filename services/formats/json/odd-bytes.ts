/**
 * Of four bytes of a JSON string, read as a little-endian word. The lowest bit that is set marks the first that is a control, a
 * quote, a backslash or not ASCII, and with none of those it is 0. Flipping one bit makes the quote the next byte after
 * the controls, and a byte that is not ASCII keeps its top bit in one subtraction or the other.
 */
export const oddBytesOf = (word: number): number =>
  (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & 0x80808080
