/** Tells Debezium's events, for a source that is given them and has another format. */
import { isObject } from '../avro/value-checks.js'

export const CHANGE_EVENT = "a change event of Debezium's. Read it with t.table and format: debezium()"

export function areEventFields(names: readonly string[]): boolean {
  return ['op', 'source', 'before', 'after'].every((name) => names.includes(name))
}

/** With or without Connect's envelope. */
export function isChangeEvent(value: unknown): boolean {
  return isObject(value) && (areEventFields(Object.keys(value)) || isChangeEvent(value.payload))
}
