import type { ByteReader } from '../bytes/reader.js'
import type { ByteWriter } from '../bytes/writer.js'
import type { Block } from '../runs/block.js'

/** Keys in the order that `<` gives them. `from` is in the range, and `until` is not. */
export interface ScanRange {
  readonly from?: string
  readonly until?: string
  readonly reverse?: boolean
}

/** Bytes under sorted keys. A reader stands at its value, and is good until the table's next call. */
export interface SortedTable {
  /** As stored, with versions that are not yet merged away. */
  readonly bytes: number
  read(key: string): ByteReader | undefined
  write<T>(key: string, value: T, write: (out: ByteWriter, value: T) => void): void
  /** `bytes` is about how much that frees, which decides how soon the room is won back. */
  delete(key: string, bytes: number): void
  /** Deletes a range at a cost that does not grow with it. Each one slows reading a little until it is merged away. */
  clear(from: string, until: string, bytes: number): void
  /** It sees changes that are made meanwhile, and must end before the next checkpoint. */
  scan(range: ScanRange): Generator<[key: string, value: ByteReader]>
}

/** The values of a sorted table as objects, behind a cache. A value that was changed in place must be `put` again. */
export interface StateTable<T> {
  get(key: string): T | undefined
  /** The same, without keeping the value in memory. It must not be changed. */
  peek(key: string): T | undefined
  /** `growth` estimates the bytes added. The default is those of a narrow row. */
  put(key: string, value: T, growth?: number): void
  /** `bytes`, for a value that is known to exist, saves reading it. */
  delete(key: string, bytes?: number): void
  /** In order. It lets go of the values in use, so none may be held across it. */
  keys(from: string): Iterable<string>
}

/** Blocks of any size, which never change. A key may be used again once its block is deleted. */
export interface BlockTable {
  /** For a block that will be deleted soon. */
  get(key: string): Block
  peek(key: string): Block
  /** For a block that may well be wanted again. */
  fetch(key: string): Block
  add(key: string, block: Block): void
  delete(key: string): void
}

/** One small value that belongs to no key. */
export interface Note<T> {
  get(): T | undefined
  set(value: T): void
}

/** The port through which steps keep state. `stage` and `name` say what is stored, so they never change. */
export interface StateStore {
  sorted(stage: string, name: string): SortedTable
  /** Over the sorted table of that name. `revive` sees each value that is decoded from bytes. */
  table<T>(stage: string, name: string, revive?: (value: T) => T): StateTable<T>
  blocks(stage: string, name: string): BlockTable
  note<T>(stage: string, name: string): Note<T>
}
