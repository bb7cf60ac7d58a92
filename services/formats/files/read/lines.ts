/** Line numbers. A line ends in LF, CRLF or CR, but a CR by itself may also lie within a row of JSON Lines. */
import { CHUNK_BYTES, diskChunks } from './chunks.js'
import type { InputFile } from './contract.js'

export const LF = 0x0a
export const CR = 0x0d

/** Counts the line ends of bytes that are shown to it in order. */
export class LineCounter {
  /** The line of the byte at `offset`. */
  line = 1
  offset = 0
  private afterCr = false
  private crEnds: boolean | undefined

  constructor(private readonly file: InputFile) {}

  /** In JSON Lines, only if CRs part the first rows. `bytes` must first be the top of the text, unless that is on the disk. */
  endsAtCr(bytes: Buffer): boolean {
    if (this.crEnds !== undefined) return this.crEnds
    const { format, unit, path, size } = this.file
    if (format.kind !== 'jsonLines') return true
    const [top] = unit === 'byte' && size ? diskChunks(path, 0, Math.min(size, CHUNK_BYTES)) : [bytes]
    this.crEnds = /\}[ \t]*\r\s*\{/.test(top.toString('latin1').split('\n', 1)[0])
    return this.crEnds
  }

  pass(bytes: Buffer, start: number, end: number): void {
    let { line, afterCr } = this
    const endsAtCr = this.endsAtCr(bytes)
    for (let at = start; at < end; at++) {
      const byte = bytes[at]
      if (byte > CR) continue
      if (byte === LF ? !endsAtCr || !(at === start ? afterCr : bytes[at - 1] === CR) : byte === CR && endsAtCr) line++
    }
    if (end > start) afterCr = bytes[end - 1] === CR
    this.line = line
    this.afterCr = afterCr
    this.offset += end - start
  }

  /** Reads on in the file as far as `offset`. Lines are counted only when one must be named. */
  passFile(offset: number): this {
    for (const chunk of diskChunks(this.file.path, this.offset, offset)) this.pass(chunk, 0, chunk.length)
    return this
  }
}

/** Just past the last line end in `bytes`, or 0. */
export function afterLastLine(bytes: Uint8Array): number {
  let end = bytes.length
  while (end > 0 && bytes[end - 1] !== LF && bytes[end - 1] !== CR) end--
  return end
}

/** Past the end of the line at `start`. */
export function afterLine(bytes: Uint8Array, start: number): number {
  let end = start
  while (end < bytes.length && bytes[end] !== LF && bytes[end] !== CR) end++
  return Math.min(bytes.length, end + (bytes[end] === CR && bytes[end + 1] === LF ? 2 : 1))
}

/** Where the last `count` lines with content before `end` start. */
export function beforeLastLines(bytes: Uint8Array, end: number, count: number): number {
  let start = end
  for (let left = count; left > 0 && start > 0; left--) {
    while (start > 0 && bytes[start - 1] <= 0x20) start--
    start = afterLastLine(bytes.subarray(0, start))
  }
  return start
}

/** The length of the byte-order mark that `bytes` starts with, or 0. */
export function markLength(bytes: Uint8Array): number {
  return bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0
}
