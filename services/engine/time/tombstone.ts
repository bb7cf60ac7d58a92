/** What tells a topic's tombstone from a row that a filter took out of a table. It travels as the rest of the order. */
const MARK = 'tombstone '

/** `latestRow` is no earlier than any row before the tombstone in its partition. */
export function tombstoneMark(latestRow: number): string {
  return MARK + latestRow
}

/** Undefined for a removal that is no tombstone. */
export function latestRowBefore(rest: string): number | undefined {
  return rest.startsWith(MARK) ? Number(rest.slice(MARK.length)) : undefined
}
