import type { Change } from './disk.js'
import type { DiskMark, LmdbDisk } from './lmdb-disk.js'

/** A crash costs this much of the changelog's tail. State that lives a shorter time never reaches the disk. */
const DELAY_MS = 4000
const ENTRY_BYTES = 200

/** Gathers confirmed changes and writes them to the disk together, one write at a time. */
export class WriteBehind {
  private gathered = new Map<string, Change>()
  private bytes = 0
  private mark: DiskMark | undefined
  private since = 0
  private failed = false
  private writing: Promise<void> = Promise.resolve()

  constructor(
    private readonly disk: LmdbDisk,
    private readonly limitBytes: number,
    private readonly onWritten: (changes: readonly Change[]) => void,
    private readonly onFailure: (error: unknown) => void,
  ) {}

  /** Resolves at once, unless the disk has fallen behind. That is the back-pressure of a slow disk. */
  async add(changes: readonly Change[], mark: DiskMark): Promise<void> {
    if (this.mark === undefined) this.since = Date.now()
    this.mark = mark
    for (const change of changes) {
      const earlier = this.gathered.get(change.key)
      this.bytes += (change.value?.length ?? 0) - (earlier === undefined ? -ENTRY_BYTES : (earlier.value?.length ?? 0))
      this.gathered.set(change.key, change)
    }
    if (this.bytes < this.limitBytes && !this.isDue) return
    await this.writing
    void this.flush()
  }

  get isDue(): boolean {
    return this.mark !== undefined && Date.now() - this.since >= DELAY_MS
  }

  /** Never rejects. After a failure nothing more is written, as the mark would then cover a gap. */
  flush(): Promise<void> {
    const { mark } = this
    if (mark === undefined) return this.writing
    const changes = [...this.gathered.values()]
    this.gathered = new Map()
    this.bytes = 0
    this.mark = undefined
    this.writing = this.writing.then(async () => {
      if (this.failed) return
      try {
        await this.disk.write(changes, mark)
        this.onWritten(changes)
      } catch (error) {
        this.failed = true
        this.onFailure(error)
      }
    })
    return this.writing
  }
}
