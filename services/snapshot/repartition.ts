/** Shares a snapshot's state out among tasks, or among a replay's buckets, in one pass. */
import { joinKeyOf, type Key, taskOfKey } from '../engine/keys/keys.js'
import type { Plan } from '../engine/plan/plan.js'
import { EntryCursor } from '../engine/runs/block.js'
import { EntryBuffer } from '../engine/runs/entry-buffer.js'
import { Heap } from '../engine/runs/heap.js'
import { splitEntryKey } from '../engine/state/entry-keys.js'
import { decodeValue } from '../engine/values/codec.js'
import { outranksOtherTasks } from '../formats/messages/table-keys.js'
import type { Extent, Spill } from '../store/spill.js'
import { textOf } from '../store/tree/binary.js'
import type { YieldPoint } from './export-import.js'
import { PART_CHUNK_BYTES, PartCursor, PartWriter } from './pages.js'
import type { SavedCollection, SavedState, SavedStep } from './snapshot.js'

export const TO_ALL_TASKS = -1

/** Gives the task of a collection's key. */
export type Router = (key: Key, collection: string) => number

/** For all tasks' chunks together, while they are being filled. */
const BUFFER_BYTES = 8 * 2 ** 20

/** For all but sources. `meetingKey` is for a replay, whose senders go by it. */
export function routerOf(plan: Plan, id: string, count: number, meetingKey?: (key: Key) => Key): Router {
  const joins = (plan.stages.find((stage) => stage.id === id)?.step.inputs.length ?? 1) > 1
  return joins
    ? (key) => taskOfKey(meetingKey?.(joinKeyOf(key)) ?? joinKeyOf(key), count)
    : (key) => taskOfKey(key, count)
}

/** Each share has all the notes, and one part of each collection by key. */
export async function repartition(
  state: SavedState,
  count: number,
  routerFor: (id: string) => Router,
  spill: Spill,
  rest: YieldPoint,
): Promise<SavedState[]> {
  const shares = Array.from({ length: count }, () => new Map<string, SavedStep>())
  const chunkBytes = Math.min(PART_CHUNK_BYTES, BUFFER_BYTES / count)
  for (const [id, { collections, notes }] of state) {
    const own = shares.map(() => new Map<string, SavedCollection>())
    const router = routerFor(id)
    for (const [name, collection] of collections) {
      const job = { ...collection, count, taskOf: (key: Key) => router(key, name), chunkBytes, spill, rest }
      const isWhole = count === 1 && (collection.kind === 'runs' || collection.parts.length === 1)
      const divided = isWhole ? [collection] : await (collection.kind === 'runs' ? divideRuns(job) : divideByKey(job))
      for (const [task, share] of divided.entries()) if (share.entries > 0) own[task].set(name, share)
    }
    for (const [task, share] of shares.entries()) share.set(id, { collections: own[task], notes })
  }
  return shares
}

interface Dividing extends SavedCollection {
  readonly count: number
  readonly chunkBytes: number
  readonly spill: Spill
  readonly rest: YieldPoint
  taskOf(key: Key): number
}

async function divideByKey({
  kind,
  parts,
  count,
  taskOf,
  chunkBytes,
  spill,
  rest,
}: Dividing): Promise<SavedCollection[]> {
  const writers = Array.from({ length: count }, () => new PartWriter(spill, chunkBytes))
  let opened = 0
  const outranks = ({ binaryKey, page, valueStart, end }: PartCursor): number =>
    Number(outranksOtherTasks(binaryKey, () => decodeValue(page.bytes.subarray(valueStart, end))))
  const heap = new Heap<PartCursor>((a, b) => a.compare(b) || outranks(b) - outranks(a))
  for (const part of parts) {
    const cursor = new PartCursor(part, spill, (bytes) => (opened += bytes))
    if (cursor.advance()) heap.push(cursor)
  }
  let previous: string | undefined
  for (let entry = heap.least(); entry !== undefined; entry = heap.least()) {
    const { binaryKey } = entry
    // What a source remembers for all partitions comes from every task.
    if (binaryKey !== previous) {
      const key = textOf(binaryKey)
      const task = taskOf(kind === 'values' ? key : splitEntryKey(key)[0])
      if (task !== TO_ALL_TASKS) writers[task].add(entry)
      else for (const writer of writers) writer.add(entry)
    }
    previous = binaryKey
    if (entry.advance()) heap.leastChanged()
    else heap.pop()
    if (opened < 4 * PART_CHUNK_BYTES) continue
    await rest(opened)
    opened = 0
  }
  return writers.map((writer) => ({ kind, parts: [writer.seal()], entries: writer.entries }))
}

async function divideRuns({
  kind,
  parts,
  count,
  taskOf,
  chunkBytes,
  spill,
  rest,
}: Dividing): Promise<SavedCollection[]> {
  const shares = Array.from({ length: count }, () => ({ kind, parts: [] as Extent[][], entries: 0 }))
  const buffers = shares.map(() => new EntryBuffer())
  for (const part of parts) {
    const chunks = shares.map((): Extent[] => [])
    let round = 0
    const seal = (task: number): void => {
      buffers[task].lend((block) => chunks[task].push(spill.put(block)), round)
    }
    for (const chunk of part) {
      const entry = EntryCursor.over(spill.get(chunk))
      if (entry.round !== round) for (const task of shares.keys()) seal(task)
      round = entry.round
      while (entry.next()) {
        const task = taskOf(entry.key)
        buffers[task].copy(entry)
        shares[task].entries++
        if (buffers[task].byteLength >= chunkBytes) seal(task)
      }
      await rest(chunk[2])
    }
    for (const [task, share] of shares.entries()) {
      seal(task)
      if (chunks[task].length > 0) share.parts.push(chunks[task])
    }
  }
  return shares
}
