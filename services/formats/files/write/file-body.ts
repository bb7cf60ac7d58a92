import { gzipSync } from 'node:zlib'
import { ByteWriter } from '../../../engine/bytes/writer.js'
import type { FileFraming } from './contract.js'
import { bufferOf } from './labels.js'

export const FILE_BLOCK_BYTES = 256 * 1024

/** One file's bytes: rows are gathered into blocks, framed, compressed if need be, and handed to `emit`. */
export class FileBody {
  private pending = new ByteWriter(256)
  private rows = 0

  constructor(
    private readonly framing: FileFraming,
    private readonly gzip: boolean,
    private readonly emit: (bytes: Uint8Array) => void,
  ) {}

  write(bytes: Uint8Array, start: number, end: number, rows: number): void {
    if (this.rows === 0 && end - start >= FILE_BLOCK_BYTES) {
      this.send(this.framing.block(bufferOf(bytes, start, end), rows))
      return
    }
    this.pending.append(bytes, start, end)
    this.rows += rows
    if (this.pending.length >= FILE_BLOCK_BYTES) this.flush()
  }

  /** Writes what is gathered, and gives its memory back. */
  release(): void {
    this.flush()
    this.pending = new ByteWriter(256)
  }

  end(): void {
    this.flush()
    this.send(this.framing.end())
  }

  private flush(): void {
    if (this.rows > 0) this.send(this.framing.block(bufferOf(this.pending.bytes, 0, this.pending.length), this.rows))
    this.pending.length = 0
    this.rows = 0
  }

  private send(parts: readonly Uint8Array[]): void {
    const bytes = parts.length === 1 ? parts[0] : Buffer.concat(parts)
    // A gzip file may be any number of members, so each block is one, and nothing here has to wait.
    this.emit(this.gzip ? gzipSync(bytes) : bytes)
  }
}
