/**
 * A snapshot is a topology's state at rest, by step and key, with no trace of the tasks or threads that held it. At rest means that
 * nothing is on its way between steps and no work is half done, so any number of tasks can each take their keys and go on.
 */
import type { CollectionKind } from '../engine/state/stage-state.js'
import { decodeValue, encodeValue } from '../engine/values/codec.js'
import type { Extent } from '../store/spill.js'
import type { KnownSource, StoredParts } from '../upgrade/stored-parts.js'

/** Chunks whose entries follow one another in order: pages for a collection by key, and blocks for runs. */
export type SortedPart = readonly Extent[]

export interface SavedCollection {
  readonly kind: CollectionKind
  readonly parts: readonly SortedPart[]
  readonly entries: number
}

export interface SavedStep {
  readonly collections: ReadonlyMap<string, SavedCollection>
  /** As encoded values. */
  readonly notes: ReadonlyMap<string, Uint8Array>
}

/** By the id of the stage or source. Its bytes are in a spill, and all else is plain data. */
export type SavedState = ReadonlyMap<string, SavedStep>

/** The last record that was read, by which a copy of its partition on another cluster is resumed. */
export interface Bookmark {
  readonly timestamp: number
  /** Of its key and value. */
  readonly hash: string
  /** It is the so-manyth record with that timestamp and hash. */
  readonly nth: number
}

/** Times that are not finite are left out, here and below. */
export interface SavedPartition {
  /** In its source. */
  readonly number: number
  readonly topic: string
  readonly topicId: string
  readonly partition: number
  /** The next to read. */
  readonly offset: number
  /** What is added to its offsets to give the order of its records. */
  readonly shift?: number
  readonly progress?: number
  readonly watermark?: number
  readonly jumps: readonly number[]
  /** Without one, either the partition had no record yet or retention had taken them. */
  readonly last?: Bookmark
}

export interface SavedSource extends KnownSource {
  /** The latest time that it has read. */
  readonly greatest?: number
  /** How many records replays have taken from it, and how many they have rejected. Unset once a live job has read it. */
  readonly records?: number
  readonly rejected?: number
  /** Of one with no time: how many files it has read, and for a stream a hash of each one's bytes. */
  readonly files?: number
  readonly hashes?: readonly string[]
  /** It holds rows that no hash stands for: of a pipe, a query or a topic. */
  readonly hasUnhashedRows?: boolean
  /** A replay has read it from a topic. */
  readonly hasReadTopic?: boolean
  /** Of a live job. */
  readonly live?: {
    readonly partitions: readonly SavedPartition[]
    /** The least of its tasks'. */
    readonly watermark?: number
    /** Of a table with no time: the job has read it to the end that it had at the start. */
    readonly isLoaded?: boolean
    /** The job passed over its records before this time. */
    readonly cut?: number
  }
}

export interface SnapshotDescription extends StoredParts<SavedSource> {
  readonly topology: string
  /** No record of this time or later is in it. Unset if no record with a time has been read. */
  readonly cut?: number
  /** The cut was named, and is not merely where the records ended. */
  readonly isCutGiven?: boolean
  /** The last round that its tables have worked through. */
  readonly round: number
  /** By stage: the latest time at which it may have missed a record. */
  readonly missed: Readonly<Record<string, number>>
  /** The live job that it was taken of, with the event time that the job started from. */
  readonly job?: { readonly appId: string; readonly from?: number }
}

export interface Snapshot {
  readonly description: SnapshotDescription
  readonly state: SavedState
}

export const finite = (time: number | undefined): number | undefined => (Number.isFinite(time) ? time : undefined)

/** The state of several tasks, which have no key in common, as one. */
export function united(states: Iterable<SavedState>): SavedState {
  const all = new Map<string, { collections: Map<string, SavedCollection>; notes: Map<string, Uint8Array> }>()
  for (const state of states) {
    for (const [id, { collections, notes }] of state) {
      const step = all.get(id) ?? { collections: new Map(), notes: new Map() }
      all.set(id, step)
      for (const [name, { kind, parts, entries }] of collections) {
        const known = step.collections.get(name) ?? { parts: [], entries: 0 }
        step.collections.set(name, { kind, parts: [...known.parts, ...parts], entries: known.entries + entries })
      }
      for (const [name, note] of notes) step.notes.set(name, uniteNotes(step.notes.get(name), note))
    }
  }
  return all
}

function uniteNotes(first: Uint8Array | undefined, second: Uint8Array): Uint8Array {
  if (first === undefined) return second
  const [a, b] = [first, second].map((bytes) => decodeValue(Buffer.from(bytes)))
  return a instanceof Map && b instanceof Map ? encodeValue(new Map([...a, ...b])) : first
}

export function bytesOf(steps: Iterable<SavedStep>): number {
  let bytes = 0
  for (const { collections } of steps)
    for (const { parts } of collections.values())
      for (const part of parts) for (const [, , length] of part) bytes += length
  return bytes
}
