/**
 * Of four bytes of a JSON string, read as a little-endian word. The lowest bit that is set marks the first that is a control, a
 * quote, a backslash or not ASCII, and with none of those it is 0.
 */
export const oddBytesOf = (word: number): number =>
  (word | (word - 0x20202020) | ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & 0x80808080
