import { ByteWriter } from '../engine/bytes/writer.js'
import type { OutputWriter } from '../formats/files/output.js'
import { FILE_BLOCK_BYTES } from '../formats/files/write/file-body.js'

/** Encoded rows, one after another. */
export interface EncodedRows {
  readonly bytes: Uint8Array
  /** Where each ends. */
  readonly ends: ArrayLike<number>
}

/**
 * Gives an output its rows in groups that depend on the rows alone. A compressed file's blocks end where a write does, and must not
 * show how the threads have shared the work.
 */
export class EvenWriter {
  /** All that it has been given. */
  rows = 0
  private readonly held = new ByteWriter()
  private heldRows = 0

  constructor(private readonly writer: OutputWriter) {}

  add({ bytes, ends }: EncodedRows): void {
    let start = 0
    let first = 0
    for (let row = 0; row < ends.length; row++) {
      if (this.held.length + ends[row] - start < FILE_BLOCK_BYTES && row < ends.length - 1) continue
      this.addSome(bytes, start, ends[row], row + 1 - first)
      start = ends[row]
      first = row + 1
    }
  }

  addOne(bytes: Uint8Array, start: number, end: number): void {
    this.addSome(bytes, start, end, 1)
  }

  flush(): void {
    if (this.heldRows > 0) this.writer.write(this.held.bytes, 0, this.held.length, this.heldRows)
    this.held.length = 0
    this.heldRows = 0
  }

  /** Only the last of these rows may fill a group. */
  private addSome(bytes: Uint8Array, start: number, end: number, rows: number): void {
    this.rows += rows
    if (this.heldRows === 0 && end - start >= FILE_BLOCK_BYTES) {
      this.writer.write(bytes, start, end, rows)
      return
    }
    this.held.append(bytes, start, end)
    this.heldRows += rows
    if (this.held.length >= FILE_BLOCK_BYTES) this.flush()
  }
}
