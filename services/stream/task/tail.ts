import type { RecordCursor } from '../../kafka/index.js'
import type { Change } from '../../store/disk.js'

const ENTRY_BYTES = 200

/**
 * The changelog's last stretch, which the disk lacks after a crash. Scattered writes to a large disk take seconds, so a
 * stretch that fits in memory stays there, and is written while the task already runs.
 */
export class Tail {
  /** Undefined once it has outgrown its limit. */
  changes: Map<string, Change> | undefined = new Map()
  private bytes = 0

  constructor(private readonly limitBytes: number) {}

  add(record: RecordCursor): void {
    if (this.changes === undefined) return
    const key = record.bytes.toString('utf8', record.keyStart, record.keyEnd)
    const value = record.value()
    const earlier = this.changes.get(key)
    this.bytes += (value?.length ?? 0) + (earlier === undefined ? ENTRY_BYTES : -(earlier.value?.length ?? 0))
    this.changes.set(key, { key, value })
    if (this.bytes > this.limitBytes) this.changes = undefined
  }
}
