import { gzipSync } from 'node:zlib'
import type { FileFraming } from './contract.js'
import { bufferOf } from './labels.js'
import { RowGroups } from './row-groups.js'

/** One file's bytes: rows are gathered into blocks, framed, compressed if need be, and handed to `emit`. */
export class FileBody {
  readonly rows = new RowGroups({
    write: (bytes, start, end, rows = 1) => this.send(this.framing.block(bufferOf(bytes, start, end), rows)),
  })

  constructor(
    private readonly framing: FileFraming,
    private readonly gzip: boolean,
    private readonly emit: (bytes: Uint8Array) => void,
  ) {}

  end(): void {
    this.rows.flush()
    this.send(this.framing.end())
  }

  private send(parts: readonly Uint8Array[]): void {
    const bytes = parts.length === 1 ? parts[0] : Buffer.concat(parts)
    // A gzip file may be any number of members, so each block is one, and nothing here has to wait.
    this.emit(this.gzip ? gzipSync(bytes) : bytes)
  }
}
