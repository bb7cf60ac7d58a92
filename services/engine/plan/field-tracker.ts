/** Notes which of a step's fields any row has had. `missing-fields.ts` decides which to watch, and reports on them. */
import type { Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'

/** Plain data. */
export interface FieldPresence {
  readonly step: string
  readonly field: string
  readonly hasDefault: boolean
  /** Some row had it. */
  readonly seen: boolean
  /** A whole file was without it. */
  readonly lackedByFile: boolean
}

/** The tasks of a thread share it, as they share the plan. */
export class FieldTracker {
  /** By field. Readers set these themselves, and `hadRows`. */
  readonly seen: Uint8Array
  hadRows = false
  private readonly lackedByFile = new Set<string>()
  private supplied: readonly string[] = []

  constructor(
    readonly step: string,
    readonly fields: readonly string[],
    private readonly withDefault: readonly string[] = [],
  ) {
    this.seen = new Uint8Array(fields.length)
  }

  /** The next file's rows get these fields from elsewhere, as from its folders. */
  supply(fields: readonly string[]): void {
    this.supplied = fields
    for (const [at, field] of this.fields.entries()) if (fields.includes(field)) this.seen[at] = 1
  }

  /** For a file that states its columns, and has rows. */
  noteFile(has: (field: string) => boolean): void {
    this.hadRows = true
    for (const [at, field] of this.fields.entries()) {
      if (has(field)) this.seen[at] = 1
      else if (!this.supplied.includes(field)) this.lackedByFile.add(field)
    }
  }

  /** Looks at rows until each field has been seen. */
  watching(next: (row: Row, stamp: Stamp) => void): typeof next {
    let unseen = this.fields.map((field, at) => ({ field, at }))
    return (row, stamp) => {
      if (unseen.length > 0) {
        this.hadRows = true
        for (const { field, at } of unseen) if (hasPath(row, field)) this.seen[at] = 1
        if (unseen.some(({ at }) => this.seen[at] === 1)) unseen = unseen.filter(({ at }) => this.seen[at] === 0)
      }
      next(row, stamp)
    }
  }

  report(): FieldPresence[] {
    return (this.hadRows ? this.fields : []).map((field, at) => ({
      step: this.step,
      field,
      hasDefault: this.withDefault.includes(field),
      seen: this.seen[at] === 1,
      lackedByFile: this.lackedByFile.has(field),
    }))
  }
}

/** A path that meets a null, as in the other side of a row with no match, may well be right. */
function hasPath(value: unknown, path: string): boolean {
  if (typeof value !== 'object') return false
  if (value === null || path in value) return true
  const dot = path.indexOf('.')
  return dot > 0 && hasPath((value as Row)[path.slice(0, dot)], path.slice(dot + 1))
}
