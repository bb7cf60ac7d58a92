import type { AnySchema, Format, Row } from '../records/schema.js'
import type { ParseTime } from '../time/event-time.js'
import type { ValueType } from '../types/value-type.js'

/** What the engine borrows from the formats, so that a value means the same in a step as in a file or a topic. */
export interface ValueRules {
  /** Reads times by the zone and the order of dates that these formats state. */
  timeParser(formats: readonly Format[]): ParseTime
  /** Turns rows of one type into rows of another. Undefined if they need no change and no check. It throws BadValueError. */
  converter(
    from: ValueType,
    to: ValueType,
    formats?: readonly Format[],
  ): ((row: Row, eventTime: number) => Row) | undefined
  /** Gives each row as a source with this schema would read it back. Throws BadValueError. */
  reshaper(schema: AnySchema): (row: Row) => Row
  /** Takes state from an earlier schema to a later one. Throws BadValueError. */
  evolver(later: AnySchema, earlier: AnySchema): (state: Row) => Row
}
