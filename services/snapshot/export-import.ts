/** Between a task's store and a snapshot. Both ways go by the declared collections alone. */
import { byTimeAndKey, EntryCursor } from '../engine/runs/block.js'
import { SortedRuns } from '../engine/runs/sorted-runs.js'
import type { Collection, StageState } from '../engine/state/stage-state.js'
import type { StateStore } from '../engine/state/store.js'
import { decodeValue, encodeValue } from '../engine/values/codec.js'
import type { Spill } from '../store/spill.js'
import type { Tree } from '../store/tree/tree.js'
import { PartCursor, PartWriter } from './pages.js'
import type { SavedCollection, SavedState, SavedStep } from './snapshot.js'

export interface TreeStore extends StateStore {
  sorted(stage: string, name: string): Tree
}

/** Awaited after every few hundred kilobytes, with how many they were. */
export type YieldPoint = (bytes: number) => Promise<void>

const ENTRIES_BETWEEN_RESTS = 16_384

/** The task must have been saved, and the store flushed. It empties the step's runs. */
export async function exportStep(
  id: string,
  declared: StageState,
  store: TreeStore,
  spill: Spill,
  rest: YieldPoint,
): Promise<SavedStep> {
  const notes = new Map<string, Uint8Array>()
  for (const { name, portable } of declared.notes) if (portable() != null) notes.set(name, encodeValue(portable()))
  const collections = new Map<string, SavedCollection>()
  for (const collection of declared.collections) {
    const saved = await (collection.drain
      ? exportRuns(collection.drain(), spill, rest)
      : exportTree(collection, store.sorted(id, collection.name), spill, rest))
    if (saved.entries > 0) collections.set(collection.name, saved)
  }
  return { collections, notes }
}

async function exportRuns(blocks: Iterable<Buffer>, spill: Spill, rest: YieldPoint): Promise<SavedCollection> {
  const part = []
  let entries = 0
  for (const block of blocks) {
    for (const cursor = EntryCursor.over(block); cursor.next(); ) entries++
    part.push(spill.put(block))
    await rest(block.length)
  }
  return { kind: 'runs', parts: [part], entries }
}

async function exportTree(
  { kind, portable }: Collection,
  tree: Tree,
  spill: Spill,
  rest: YieldPoint,
): Promise<SavedCollection> {
  const writer = new PartWriter(spill)
  let bytes = 0
  for (const entry of tree.entries()) {
    const { page, valueStart, end, start } = entry
    writer.add(entry, portable && encodeValue(portable(decodeValue(page.bytes.subarray(valueStart, end)))))
    bytes += end - start
    if (writer.entries % ENTRIES_BETWEEN_RESTS > 0) continue
    await rest(bytes)
    bytes = 0
  }
  return { kind, parts: [writer.seal()], entries: writer.entries }
}

/** `share` is one task's, as `divide` gives it. The store must have nothing of these steps yet, and `rest` may flush it. */
export async function importShare(share: SavedState, store: TreeStore, spill: Spill, rest: YieldPoint): Promise<void> {
  for (const [id, { collections, notes }] of share) {
    for (const [name, note] of notes) store.note(id, name).set(decodeValue(Buffer.from(note)))
    for (const [name, { kind, parts }] of collections) {
      if (kind === 'runs') {
        // The order is never asked for, as each part is a run as it stands.
        const runs = new SortedRuns(store, id, name, { compare: byTimeAndKey, fanIn: Infinity })
        for (const part of parts) {
          const append = runs.startRun()
          for (const chunk of part) {
            append(spill.get(chunk))
            await rest(chunk[2])
          }
        }
        runs.save()
        continue
      }
      const writer = store.sorted(id, name).fill()
      for (const chunk of parts[0]) {
        for (const entry = new PartCursor([chunk], spill); entry.advance(); )
          writer.add(entry.key, entry.keyLength, entry.page.bytes, entry.valueStart, entry.end)
        await rest(chunk[2])
      }
      writer.seal()
    }
  }
}
