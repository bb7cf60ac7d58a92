import { join } from 'node:path'
import { TidemarkError } from '../engine/diagnostics/errors.js'

/** Wiping the folder and restoring from the changelog mends it. */
export class DamagedDiskError extends TidemarkError {
  override name = 'DamagedDiskError'
}

export function taskFolder(workerFolder: string, task: number): string {
  return join(workerFolder, `task-${task}`)
}

/** One changed entry of a task's state. */
export interface DiskChange {
  /** The stage, the part and the entry's own key, with NUL between them. */
  readonly key: string
  /** Null when the entry is deleted. */
  readonly value: Buffer | null
}

/** A change's key, its Buffer object and its places in three maps. */
const CHANGE_BYTES = 500

/** What a change takes while it waits for the disk. */
export function memoryOf({ value }: DiskChange): number {
  return CHANGE_BYTES + (value?.length ?? 0)
}

/** What stands behind the cache: lmdb in a live run, and a spill file in a replay. */
export interface Disk {
  /** Bytes that the caller may keep. */
  get(key: string): Buffer | undefined
}

export class MemoryDisk implements Disk {
  readonly entries = new Map<string, Buffer>()

  get(key: string): Buffer | undefined {
    return this.entries.get(key)
  }

  write(changes: readonly DiskChange[]): void {
    for (const { key, value } of changes) {
      if (value === null) this.entries.delete(key)
      else this.entries.set(key, value)
    }
  }
}
