import type { RecordCursor } from '../../kafka/index.js'
import { type Change, memoryOf } from '../../store/disk.js'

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
    const change = { key, value: record.value() }
    const earlier = this.changes.get(key)
    this.bytes += memoryOf(change) - (earlier === undefined ? 0 : memoryOf(earlier))
    this.changes.set(key, change)
    if (this.bytes > this.limitBytes) this.changes = undefined
  }
}
