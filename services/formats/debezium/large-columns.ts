/**
 * PostgreSQL keeps a large value outside its row, and leaves it out of its log when an update does not touch it. Debezium then
 * sends a placeholder. So the reader of each partition remembers the large values of the rows that are large enough to have any.
 */
import { createHash } from 'node:crypto'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { Row } from '../../engine/records/schema.js'
import type { StateTable } from '../../engine/state/store.js'
import { plainValue } from './columns.js'

const PLACEHOLDER = '__debezium_unavailable_value'
const AS_BYTES = Buffer.from(PLACEHOLDER)
const SPELLINGS = [PLACEHOLDER, AS_BYTES.toString('base64')]
/** In an array of UUIDs it is the one that Java makes from those bytes, of which these digits are their hash's. */
const AS_UUID = createHash('md5')
  .update(AS_BYTES)
  .digest('hex')
  .replace(/^(.{8})(.{4}).*/, '$1-$2-')

/** Half the size at which PostgreSQL begins to move values out, as a row's size there is not known exactly. */
const LEAST_ROW_BYTES = 1000
/** A pointer to a value takes as much. */
const LEAST_VALUE_BYTES = 18

function isPlaceholder(value: unknown): boolean {
  if (typeof value === 'string') return SPELLINGS.includes(value)
  if (value instanceof Buffer) return value.equals(AS_BYTES)
  if (!Array.isArray(value)) return typeof value === 'object' && value !== null && PLACEHOLDER in value
  if (value.length === 1) return isPlaceholder(value[0]) || String(value[0]).startsWith(AS_UUID)
  return value.length === AS_BYTES.length && value.every((item, at) => Number(item) === AS_BYTES[at])
}

function sizeOf(value: unknown): number {
  if (typeof value === 'string') return Buffer.byteLength(value)
  if (value instanceof Buffer) return value.length
  if (typeof value !== 'object' || value === null || !(Array.isArray(value) || value.constructor === Object)) return 8
  return Object.entries(value).reduce((sum, [name, held]) => sum + name.length + sizeOf(held), 0)
}

type Deleted = [position: number, columns: Row]

/** The partition whose reader an entry of the memory belongs to, if it is one of these. */
export function partitionOfEntry(key: string): { readonly topic: string; readonly partition: number } | undefined {
  const [, partition, topic] = /^large (\d+) (\S+)/.exec(key) ?? []
  return topic === undefined ? undefined : { topic, partition: Number(partition) }
}

export class ToastedColumns {
  /** `isRead` says whether the table has a column. */
  constructor(private readonly isRead: (column: string) => boolean) {}

  /** The columns with their placeholders filled in. `scope` is the partition, and `key` the row's. */
  complete(columns: Row, scope: string, key: string, position: number, memory: StateTable<unknown>): Row {
    const name = `large ${scope} ${key}`
    const lacking = Object.keys(columns).filter((column) => isPlaceholder(columns[column]))
    if (lacking.length === 0 && sizeOf(columns) < LEAST_ROW_BYTES) {
      if (memory.get(`large ${scope}`) !== undefined) memory.delete(name)
      return columns
    }
    // A change of key is a deletion and then a new row, at one position. A job may have begun with history from files.
    const [deletedAt, deleted] = (memory.get(`large ${scope}`) ?? []) as Partial<Deleted>
    const known = (memory.get(name) ??
      (deletedAt === position ? deleted : memory.peek(`large files ${key}`)) ??
      {}) as Row
    const whole = { ...columns }
    for (const column of lacking) {
      if (Object.hasOwn(known, column)) whole[column] = known[column]
      else if (this.isRead(column)) {
        throw new BadValueError(
          "is a large value that the database has left out as unchanged, and no earlier message of this partition has it. Give the table REPLICA IDENTITY FULL, or give the connector post.processors with Debezium's ReselectColumnsPostProcessor",
          column,
        )
      }
    }
    const large = Object.entries(whole).filter(
      ([column, value]) => this.isRead(column) && sizeOf(value) > LEAST_VALUE_BYTES,
    )
    if (large.length === 0) return whole
    const kept = Object.fromEntries(large.map(([column, value]) => [column, plainValue(value)]))
    memory.put(name, kept, sizeOf(kept))
    if (deletedAt === undefined) memory.put(`large ${scope}`, [Number.NaN, {}] satisfies Deleted)
    return whole
  }

  forget(scope: string, key: string, position: number, memory: StateTable<unknown>): void {
    const name = `large ${scope} ${key}`
    const known = memory.get(`large ${scope}`) === undefined ? undefined : (memory.peek(name) as Row | undefined)
    if (known === undefined) return
    memory.put(`large ${scope}`, [position, known] satisfies Deleted)
    memory.delete(name)
  }
}
