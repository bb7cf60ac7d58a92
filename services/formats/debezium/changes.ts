/** Debezium's change events as a table's rows, deletions and truncations. */

import { BadValueError } from '../../engine/diagnostics/errors.js'
import { joinKeyOf, keyOfValues } from '../../engine/keys/keys.js'
import type { SourceStep } from '../../engine/plan/steps.js'
import type { Envelope } from '../../engine/records/envelope.js'
import type { Row } from '../../engine/records/schema.js'
import type { StateTable } from '../../engine/state/store.js'
import type { MessageTarget } from '../../engine/task/source-input.js'
import { typeAt, type ValueType } from '../../engine/types/value-type.js'
import { fieldReader } from '../../engine/values/codegen.js'
import { isObject } from '../avro/value-checks.js'
import { isEnvelope, payloadOf } from '../json/connect.js'
import { matchNames } from '../text/names.js'
import { namedValue, plainValue, rowReader } from './columns.js'
import type { DebeziumFormat } from './format.js'
import { ToastedColumns } from './large-columns.js'

export interface ChangePlace {
  readonly lane: number
  readonly seq: number
  /** Kafka's. A file has none. */
  readonly timestamp?: number
  readonly late?: boolean
  /** Tells a partition from the others. All of a source's files are one. */
  readonly scope: string
  readonly envelope?: Envelope
  addField?(row: Row): Row
}

const NO_EVENT =
  "is no change event of Debezium's, as it has no op. If the connector has the transform ExtractNewRecordState, its rows are plain: leave out debezium()"

export class CapturedChanges {
  private readonly keyFields: readonly string[]
  private readonly keyReaders: readonly ((row: Row) => unknown)[]
  private readonly readRow: (columns: Row) => Row
  private readonly readKey: (columns: Row) => Row
  private readonly large: ToastedColumns
  private readonly isTimed: boolean

  constructor({ schema, time, tableKey = [] }: SourceStep, format: DebeziumFormat) {
    const names = schema?.avro.fields.map(({ name }) => name)
    this.keyFields = tableKey
    this.isTimed = time !== undefined
    this.keyReaders = tableKey.map(fieldReader)
    this.readRow = rowReader(schema?.avro, format)
    this.readKey = rowReader(schema?.avro, format, tableKey)
    const isRead = new Map<string, boolean>()
    this.large = new ToastedColumns((column) => {
      if (!isRead.has(column)) isRead.set(column, names === undefined || matchNames(names, [column]).flat().length > 0)
      return isRead.get(column) as boolean
    })
  }

  /** `type` is that of an event that was read from Avro. Gives false if it was late. It throws BadValueError. */
  deliver(given: unknown, type: ValueType | undefined, into: MessageTarget, place: ChangePlace): boolean {
    const event = isEnvelope(given) ? given.payload : given
    if (!isObject(event) || typeof event.op !== 'string') throw new BadValueError(NO_EVENT)
    const columnsOf = (side: 'before' | 'after'): Row | undefined => {
      const payload = event[side]
      if (!isObject(payload)) return undefined
      if (!isEnvelope(given)) return (type ? namedValue(payload, typeAt(type, side) as ValueType) : payload) as Row
      const schema = Object(given.schema).fields?.find((each: Row) => each.field === side)
      return payloadOf({ schema, payload }) as Row
    }
    const source = Object(event.source) as Row
    const loggedAt = Number(plainValue(source.ts_ms ?? event.ts_ms ?? 0))
    const position = typeof source.lsn === 'string' ? loggedAt : Number(plainValue(source.lsn ?? loggedAt))
    const { lane, seq, timestamp, late, scope, envelope } = place
    const memory = into.messageKeys as StateTable<unknown>
    const deletedAt = timestamp ?? (this.isTimed ? loggedAt : Infinity)
    into.atPosition(position)
    if (event.op === 't') return into.truncate(lane, seq, deletedAt, late)
    if (event.op === 'm') return true
    if (!['r', 'c', 'u', 'd'].includes(event.op)) throw new BadValueError('is not r, c, u, d or t', 'op', event.op)

    const side = event.op === 'd' ? 'before' : 'after'
    const columns = columnsOf(side)
    if (columns === undefined) throw new BadValueError(`is not a row, which op "${event.op}" must have`, side)
    const values = this.keyOf(columns)
    const key = joinKeyOf(keyOfValues(values))
    if (event.op === 'd') {
      this.large.forget(scope, key, position, memory)
      return into.remove(values, lane, seq, deletedAt, late, envelope)
    }
    const row = this.readRow(this.large.complete(columns, scope, key, position, memory))
    return into.push(place.addField?.(row) ?? row, lane, seq, timestamp, late, envelope)
  }

  /** A deletion has only the database's key, so with any other the table would keep deleted rows. */
  checkKey(given: unknown): void {
    const key = isEnvelope(given) ? given.payload : given
    if (!isObject(key)) return
    const names = Object.keys(key).filter((name) => !name.startsWith('__dbz'))
    if (
      names.length === this.keyFields.length &&
      matchNames(this.keyFields, names).every((found) => found.length === 1)
    )
      return
    throw new BadValueError(
      `has the key ${names.join(', ')}, and the table's is ${this.keyFields.join(', ')}. Give the table that key, or give the connector message.key.columns`,
    )
  }

  private keyOf(columns: Row): unknown[] {
    const row = this.readKey(columns)
    return this.keyReaders.map((read, at) => {
      const value = read(row)
      if (value === undefined) throw new BadValueError("is missing, and is the table's key", this.keyFields[at])
      return value
    })
  }
}
