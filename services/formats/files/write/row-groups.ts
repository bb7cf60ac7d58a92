import { ByteWriter } from '../../../engine/bytes/writer.js'
import type { OutputWriter } from './contract.js'

const GROUP_BYTES = 256 * 1024

/** Encoded rows, one after another. */
export interface EncodedRows {
  readonly bytes: Uint8Array
  /** Where each ends. */
  readonly ends: ArrayLike<number>
}

/**
 * Gives a writer its rows in groups that depend on the rows alone. A compressed file's blocks are such groups, and must not
 * show how a replay's threads have shared the work.
 */
export class RowGroups {
  /** All that it has been given. */
  rows = 0
  private readonly held = new ByteWriter(256)
  private heldRows = 0

  constructor(private readonly writer: OutputWriter) {}

  addEach({ bytes, ends }: EncodedRows): void {
    let start = 0
    let first = 0
    for (let row = 0; row < ends.length; row++) {
      if (this.held.length + ends[row] - start < GROUP_BYTES && row < ends.length - 1) continue
      this.add(bytes, start, ends[row], row + 1 - first)
      start = ends[row]
      first = row + 1
    }
  }

  /** These rows stay in one group. */
  add(bytes: Uint8Array, start: number, end: number, rows: number): void {
    this.rows += rows
    if (this.heldRows === 0 && end - start >= GROUP_BYTES) {
      this.writer.write(bytes, start, end, rows)
      return
    }
    this.held.append(bytes, start, end)
    this.heldRows += rows
    if (this.held.length >= GROUP_BYTES) this.flush()
  }

  flush(): void {
    if (this.heldRows > 0) this.writer.write(this.held.bytes, 0, this.held.length, this.heldRows)
    this.held.length = 0
    this.heldRows = 0
  }
}
