/**
 * A snapshot as a folder: `manifest.json`, and files of state in a subfolder that is named after the snapshot's id. The manifest is
 * written last and in one step, so the folder holds the old snapshot or the new one. `docs/internals/stored-formats.md` has the layout.
 */
import { createHash, randomUUID } from 'node:crypto'
import { TidemarkError, UsageError } from '../engine/diagnostics/errors.js'
import type { CollectionKind } from '../engine/state/stage-state.js'
import { openStorage, type Storage } from '../formats/files/storage.js'
import type { Extent, Spill } from '../store/spill.js'
import { refuseNewerFormat } from '../upgrade/stored-parts.js'
import type { YieldPoint } from './export-import.js'
import type { SavedState, Snapshot, SnapshotDescription } from './snapshot.js'

export const SNAPSHOT_FORMAT = 1
const KIND = 'tidemark snapshot'
const MANIFEST = 'manifest.json'
const STATE_FILE = /^state-[0-9a-f-]{36}\/\d+\.bin$/
const FILE_BYTES = 8 * 2 ** 20

interface ListedStep {
  /** `parts` has how many chunks each has. */
  readonly collections: Readonly<
    Record<string, { kind: CollectionKind; entries: number; bytes: number; parts: number[] }>
  >
  /** In base64. */
  readonly notes: Readonly<Record<string, string>>
}

export interface SnapshotManifest extends SnapshotDescription {
  readonly kind: typeof KIND
  readonly format: number
  readonly id: string
  readonly takenAt: string
  /** A list, as its order is that of the chunks in the files. */
  readonly state: readonly (ListedStep & { readonly id: string })[]
  readonly files: readonly { readonly name: string; readonly bytes: number; readonly sha256: string }[]
}

const sha256 = (bytes: Uint8Array | string): string => createHash('sha256').update(bytes).digest('hex')

export class SnapshotFolder {
  private constructor(
    readonly location: string,
    private readonly storage: Storage,
  ) {}

  static async at(location: string): Promise<SnapshotFolder> {
    return new SnapshotFolder(location, await openStorage(location))
  }

  async manifest(): Promise<SnapshotManifest> {
    const manifest = await this.findManifest()
    if (manifest) return manifest
    throw new TidemarkError(`There is no snapshot in ${this.location}: it has no ${MANIFEST}.`)
  }

  async findManifest(): Promise<SnapshotManifest | undefined> {
    const bytes = await this.storage.read(MANIFEST)
    if (bytes === undefined) return undefined
    let parsed: SnapshotManifest & { readonly sha256: string }
    try {
      parsed = Object(JSON.parse(String(bytes)))
    } catch {
      throw this.damaged(`its ${MANIFEST} is not JSON`)
    }
    const { sha256: sum, ...manifest } = parsed
    if (manifest.kind !== KIND)
      throw new TidemarkError(`There is no snapshot in ${this.location}: its ${MANIFEST} is not Tidemark's.`)
    refuseNewerFormat(`The snapshot in ${this.location}`, manifest.format, SNAPSHOT_FORMAT)
    if (sum !== sha256(JSON.stringify(manifest))) throw this.damaged(`its ${MANIFEST} does not match its checksum`)
    return manifest
  }

  /** Each file's bytes, once they have matched their checksum. */
  async *files({ files }: SnapshotManifest): AsyncGenerator<Buffer> {
    for (const { name, sha256: sum } of files) {
      const bytes = STATE_FILE.test(name) ? await this.storage.read(name) : undefined
      if (bytes === undefined) throw this.damaged(`${name} is missing`)
      if (sha256(bytes) !== sum) throw this.damaged(`${name} does not match its checksum`)
      yield bytes
    }
  }

  async read(manifest: SnapshotManifest, spill: Spill, rest: YieldPoint): Promise<SavedState> {
    const chunks: Extent[] = []
    for await (const bytes of this.files(manifest)) {
      for (let at = 0; at < bytes.length; at += 4 + bytes.readUInt32LE(at))
        chunks.push(spill.put(bytes.subarray(at + 4, at + 4 + bytes.readUInt32LE(at))))
      await rest(bytes.length)
    }
    let taken = 0
    const take = (count: number): Extent[] => {
      taken += count
      return chunks.slice(taken - count, taken)
    }
    const steps = manifest.state.map(({ id, collections, notes }) => {
      const saved = Object.entries(collections).map(
        ([name, { kind, entries, parts }]) => [name, { kind, entries, parts: parts.map(take) }] as const,
      )
      const values = Object.entries(notes).map(([name, text]) => [name, Buffer.from(text, 'base64')] as const)
      return [id, { collections: new Map(saved), notes: new Map(values) }] as const
    })
    return new Map(steps)
  }

  /** Before any work is done: a folder is written only if it is empty, or holds a snapshot of this topology, which it gives. */
  async checkWritable(topology: string): Promise<SnapshotManifest | undefined> {
    const other = (await this.storage.list()).find((name) => name !== MANIFEST && !STATE_FILE.test(name))
    const manifest = await this.findManifest()
    if (manifest === undefined && other !== undefined)
      throw new UsageError(`${this.location} holds ${other}, and no snapshot. Give the snapshot a folder of its own.`)
    if (manifest && manifest.topology !== topology)
      throw new UsageError(
        `${this.location} holds a snapshot of topology "${manifest.topology}". Give this one another folder.`,
      )
    return manifest
  }

  /** Writes all but the manifest. */
  async prepare({ description, state }: Snapshot, spill: Spill, rest: YieldPoint): Promise<PreparedSnapshot> {
    const id = randomUUID()
    const files: SnapshotManifest['files'][number][] = []
    const discard = async (): Promise<void> => {
      for (const { name } of files) await this.storage.remove(name)
    }
    let [pieces, size]: [Buffer[], number] = [[], 0]
    const endFile = async (): Promise<void> => {
      const [name, bytes] = [`state-${id}/${String(files.length).padStart(5, '0')}.bin`, Buffer.concat(pieces)]
      ;[pieces, size] = [[], 0]
      files.push({ name, bytes: bytes.length, sha256: sha256(bytes) })
      await this.storage.write(name, bytes)
      await rest(bytes.length)
    }
    try {
      for (const chunk of [...state.values()].flatMap(({ collections }) =>
        [...collections.values()].flatMap(({ parts }) => parts.flat()),
      )) {
        const length = Buffer.alloc(4)
        length.writeUInt32LE(chunk[2])
        pieces.push(length, spill.get(chunk))
        size += chunk[2]
        if (size >= FILE_BYTES) await endFile()
      }
      if (size > 0) await endFile()
    } catch (error) {
      await discard()
      throw error
    }
    const takenAt = new Date().toISOString()
    const manifest: SnapshotManifest = {
      kind: KIND,
      format: SNAPSHOT_FORMAT,
      id,
      takenAt,
      ...description,
      state: listed(state),
      files,
    }
    return { manifest, discard, commit: () => this.commit(manifest) }
  }

  private async commit(manifest: SnapshotManifest): Promise<void> {
    const text = JSON.stringify({ ...manifest, sha256: sha256(JSON.stringify(manifest)) }, null, 2)
    await this.storage.write(MANIFEST, Buffer.from(`${text}\n`))
    for (const name of await this.storage.list())
      if (STATE_FILE.test(name) && !name.startsWith(`state-${manifest.id}/`)) await this.storage.remove(name)
  }

  private damaged(how: string): TidemarkError {
    return new TidemarkError(`The snapshot in ${this.location} is damaged: ${how}.`)
  }
}

export interface PreparedSnapshot {
  readonly manifest: SnapshotManifest
  /** Makes it the folder's snapshot, and deletes the files of the one before. */
  commit(): Promise<void>
  discard(): Promise<void>
}

function listed(state: SavedState): SnapshotManifest['state'] {
  return [...state].map(([id, { collections, notes }]) => ({
    id,
    collections: Object.fromEntries(
      [...collections].map(([name, { kind, entries, parts }]) => {
        const bytes = parts.flat().reduce((sum, [, , length]) => sum + length, 0)
        return [name, { kind, entries, bytes, parts: parts.map((part) => part.length) }]
      }),
    ),
    notes: Object.fromEntries([...notes].map(([name, note]) => [name, Buffer.from(note).toString('base64')])),
  }))
}
