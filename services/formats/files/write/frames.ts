import type { FileFraming } from './contract.js'

/** A file that is a header, its blocks of rows, and a footer. */
export function enclosed(
  header: Uint8Array | string,
  footer = '',
  blockOf = (rows: Buffer, _count: number): Uint8Array => rows,
): FileFraming {
  let before = [Buffer.from(header)]
  const afterHeader = (bytes: Uint8Array): Uint8Array[] => {
    const parts = [...before, bytes]
    before = []
    return parts
  }
  return { block: (rows, count) => afterHeader(blockOf(rows, count)), end: () => afterHeader(Buffer.from(footer)) }
}
