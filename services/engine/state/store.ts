import type { Block } from '../runs/block.js'

/** Named values of one task. A value that was changed in place must be `put` again. */
export interface StateTable<T> {
  get(key: string): T | undefined
  /** The same, without keeping the value in memory. It must not be changed. */
  peek(key: string): T | undefined
  /** `growth` estimates the bytes added. The default is those of a narrow row. */
  put(key: string, value: T, growth?: number): void
  delete(key: string): void
}

/** Immutable blocks under keys that are never used twice. */
export interface BlockTable {
  get(key: string): Block
  add(key: string, block: Block): void
  delete(key: string): void
}

/** The port through which steps keep state. `stage` and `part` name what is stored, so they never change. */
export interface StateStore {
  /** `revive` sees each value that is decoded from bytes. */
  table<T>(stage: string, part: string, revive?: (value: T) => T): StateTable<T>
  blocks(stage: string, part: string): BlockTable
}
