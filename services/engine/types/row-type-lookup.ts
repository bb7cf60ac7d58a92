import type { ValueType } from './value-type.js'

/** What the code behind a source or a sink asks and tells about the types of rows, by the ids of steps. `RowTypes` provides it. */
export interface RowTypeLookup {
  of(id: string): ValueType
  follow<T>(id: string, make: (type: ValueType) => T): () => T
  varies(id: string): boolean
  tableBefore(id: string): string
  learnInput(source: string, type: ValueType): void
  learnRecords(source: string, type: ValueType): void
}
