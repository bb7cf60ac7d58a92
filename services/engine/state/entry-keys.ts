/** Entries under a key lie together in a sorted table, in the order of their own names. */
import type { Key } from '../keys/keys.js'
import { sortableText } from '../keys/sortable.js'
import type { ScanRange, SortedTable } from './store.js'

/** A key's entries are mostly worked on together. */
const last = { owner: '', text: sortableText('') }

export function entryKey(owner: Key, name: string): string {
  if (owner !== last.owner) {
    last.owner = owner
    last.text = sortableText(owner)
  }
  return last.text + name
}

export function splitEntryKey(key: string): [owner: Key, name: string] {
  const end = key.indexOf('\0\0')
  return [key.slice(0, end).replaceAll('\0\x01', '\0'), key.slice(end + 2)]
}

/** The first text after all that begin with this one, which must end in ASCII. */
export function pastPrefix(prefix: string): string {
  return prefix.slice(0, -1) + String.fromCharCode(prefix.charCodeAt(prefix.length - 1) + 1)
}

/** With `isNested` the table's keys are those of `entryKey`, and a key's entries are passed in one step. */
export function ownersIn(table: SortedTable, isNested: boolean, range: ScanRange, limit: number): Key[] {
  const owners: Key[] = []
  if (!isNested) {
    for (const [key] of table.scan(range)) if (owners.push(key) === limit) break
    return owners
  }
  const until = range.until === undefined ? undefined : entryKey(range.until, '')
  for (let from = entryKey(range.from ?? '', ''); owners.length < limit; ) {
    const [first] = table.scan({ from, until })
    if (first === undefined) break
    const [owner] = splitEntryKey(first[0])
    owners.push(owner)
    from = pastPrefix(entryKey(owner, ''))
  }
  return owners
}
