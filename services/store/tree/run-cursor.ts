import { PageCursor } from './page.js'
import type { PageRead, Run } from './run.js'

/** Walks a run's entries. Each move returns whether it stands at one. */
export class RunCursor extends PageCursor {
  segment = 0
  private number = 0

  constructor(
    readonly run: Run,
    private readonly how: PageRead,
  ) {
    super()
  }

  /** To the first entry that is not before the key. */
  seek(given: string): boolean {
    const { record, pastEnd } = this.run
    const key = given < record.from ? record.from : given
    if ((pastEnd !== undefined && key >= pastEnd) || !this.openFor(key)) return false
    while (this.advance()) if (!this.isBefore(key)) return true
    this.run.pastEnd = key
    return false
  }

  /** To the last entry that is before the key. */
  seekBefore(key: string): boolean {
    if (!this.openFor(key)) return false
    let count = 0
    for (;;) {
      while (this.next() && this.isBefore(key)) count++
      if (count > 0) break
      if (this.number > 0) this.openPage(this.segment, this.number - 1)
      else if (this.segment === this.run.record.first) return false
      else this.openPage(this.segment - 1, this.run.segment(this.segment - 1).dividers.length - 1)
    }
    for (this.open(this.page); count > 0; count--) this.next()
    return !this.isBefore(this.run.record.from)
  }

  advance(): boolean {
    if (this.next()) return true
    const { run, segment, number } = this
    if (number + 1 < run.segment(segment).dividers.length) this.openPage(segment, number + 1)
    else if (segment + 1 < run.record.end) this.openPage(segment + 1, 0)
    else return false
    return this.next()
  }

  private openFor(key: string): boolean {
    const { run } = this
    if (run.isEmpty) return false
    const segment = run.segmentOf(key)
    this.openPage(segment, run.pageOf(segment, key))
    return true
  }

  private openPage(segment: number, number: number): void {
    this.segment = segment
    this.number = number
    this.open(this.run.read(segment, number, this.how))
  }
}
