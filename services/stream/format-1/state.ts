/**
 * Format 1 has a changelog entry for each key's value, and for each chunk of a list. This moves them into sorted tables. An entry
 * is deleted in the transaction that adds its successor, so a migration that is cut short goes on from what is left.
 * Blocks, their runs and the schemas of a `process` are the same in both formats, and its columns are the first layout.
 */

import type { PlainStates } from '../../engine/aggregates/columns.js'
import { writeCells } from '../../engine/aggregates/packed-cells.js'
import type { ByteWriter } from '../../engine/bytes/writer.js'
import { parseSortableNumber, SORTABLE_NUMBER_LENGTH } from '../../engine/keys/sortable.js'
import { resultId } from '../../engine/operators/early-results.js'
import { sideName } from '../../engine/operators/groups.js'
import type { Plan, Stage } from '../../engine/plan/plan.js'
import { windowOf } from '../../engine/plan/step-queries.js'
import { entryKey } from '../../engine/state/entry-keys.js'
import { chunkKey, type List } from '../../engine/state/lists.js'
import { decodeValue, encodeValue, writeValue } from '../../engine/values/codec.js'
import type { CachedStore } from '../../store/cached-store.js'

interface OldList {
  readonly chunks: number[]
  readonly dropped: number
  readonly tail: unknown[]
  readonly start: number
}

/** A list in a key's value: what holds it, where, and its name. */
type ListPlace = [holder: object, field: string | number, name: string]

const MOVED_PARTS = ['keys', 'rows', 'results', 'next-chunk']
const CHUNK_BYTES_GUESS = 6400
/** A key with a lone surrogate was stored as JSON, after this. */
const ESCAPED = '\0j'

const asItIs = (out: ByteWriter, bytes: Buffer): void => out.append(bytes)

/** Does nothing for a key that is of no such entry, or is gone. `mayCommit` is awaited between the chunks of a list. */
export async function migrateEntry(
  key: string,
  plan: Plan,
  store: CachedStore,
  mayCommit: () => Promise<void>,
): Promise<void> {
  const [id, part] = key.split('\0', 2)
  const stage = plan.stages.find((each) => each.id === id)
  const bytes = stage && MOVED_PARTS.includes(part) ? store.entries.get(key) : undefined
  if (stage === undefined || bytes === undefined) return
  const stored = key.slice(id.length + part.length + 2)
  const own = stored.startsWith(ESCAPED) ? JSON.parse(stored.slice(ESCAPED.length)) : stored
  if (part === 'rows') store.sorted(id, part).write(own, bytes, asItIs)
  if (part === 'results') {
    const end = windowOf(stage.step) && parseSortableNumber(own, 0)
    const name = end === undefined ? own : resultId(own.slice(SORTABLE_NUMBER_LENGTH), end)
    store.sorted(id, part).write(name, decodeValue(bytes) as SavedPartial, writeResult)
  }
  if (part === 'keys') {
    const value = decodeValue(bytes)
    for (const [holder, field, name] of listsIn(stage, value)) {
      const list = await movedList(Reflect.get(holder, field), entryKey(own, name), id, store, mayCommit)
      Reflect.set(holder, field, list)
    }
    store.sorted(id, part).write(own, value, writeValue)
  }
  store.entries.set(key, null)
}

type SavedPartial = [cells: number[], states: PlainStates | undefined]

function writeResult(out: ByteWriter, [cells, states]: SavedPartial): void {
  out.varint(0)
  writeCells(out, Float64Array.from(cells), 0, cells.length)
  writeValue(out, states)
}

function listsIn({ step }: Stage, value: unknown): ListPlace[] {
  const reach = step.kind === 'join' ? step.reach.kind : undefined
  if (reach === 'interval') return [0, 1].map((side) => [(value as { sides: object }).sides, side, String(side)])
  if (reach === 'window' || step.kind === 'groups') {
    const open = value as { end: number; gathered: OldList[] }[]
    return open.flatMap(({ end, gathered }) =>
      gathered.map((_, side): ListPlace => [gathered, side, sideName(end, side)]),
    )
  }
  return windowOf(step)?.kind === 'sliding' ? [[value as object, 'records', '']] : []
}

async function movedList(
  { chunks, dropped, tail, start }: OldList,
  prefix: string,
  stage: string,
  store: CachedStore,
  mayCommit: () => Promise<void>,
): Promise<List<unknown>> {
  let bytes = 0
  for (const [number, id] of chunks.entries()) {
    const key = `${stage}\0chunks\0${id}`
    const chunk = store.entries.get(key)
    bytes += chunk?.length ?? CHUNK_BYTES_GUESS
    if (chunk === undefined) continue
    store.sorted(stage, 'lists').write(chunkKey({ prefix }, number), chunk, asItIs)
    store.entries.set(key, null)
    await mayCommit()
  }
  const moved = chunks.length === 0 ? null : { prefix, first: 0, end: chunks.length, dropped, bytes }
  return { chunks: moved, tail, start, bytes: encodeValue(tail).length }
}
