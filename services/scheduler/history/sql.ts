import type { Row } from '../../engine/records/schema.js'

/** A template tag: its values are bound, and never become part of the statement. */
export type Sql = (parts: readonly string[], ...values: readonly (string | number | null)[]) => Promise<Row[]>
