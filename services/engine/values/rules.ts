import type { AnySchema, Row } from '../schema.js'
import type { ParseTime } from '../time/event-time.js'

/** What the engine borrows from the formats, so that a value means the same in a step as in a file or a topic. */
export interface ValueRules {
  readonly parseTime: ParseTime
  /** Gives each row as a source with this schema would read it back. It is written with `writer`, if that is another. Throws BadValueError. */
  reshaper(schema: AnySchema, writer?: AnySchema): (row: Row) => Row
}
