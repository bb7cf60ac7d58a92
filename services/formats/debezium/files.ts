/** Debezium's events in files: each by itself, or as the value of a message, as tools that save a topic write it. */
import type { SourceStep } from '../../engine/plan/steps.js'
import type { Row } from '../../engine/records/schema.js'
import type { MessageTarget } from '../../engine/task/source-input.js'
import type { ValueType } from '../../engine/types/value-type.js'
import { isEnvelope } from '../json/connect.js'
import { parseJson } from '../json/parse.js'
import { CapturedChanges } from './changes.js'
import type { DebeziumFormat } from './format.js'

const parsed = (value: unknown): unknown => (typeof value === 'string' ? parseJson(value) : value)

/** Gives what takes each of a file's rows, as read with no schema. `skip` counts a tombstone, whose deletion came before it. */
export function capturedRows(
  source: SourceStep,
  format: DebeziumFormat,
  into: MessageTarget,
  lane: number,
  type: ValueType | undefined,
  skip: () => void,
): (row: Row, position: number) => void {
  const changes = new CapturedChanges(source, format)
  return (row, seq) => {
    const holder = 'op' in row || isEnvelope(row) ? undefined : ['value', 'payload'].find((name) => name in row)
    const event = holder === undefined ? row : parsed(row[holder])
    if (event === null || (isEnvelope(event) && event.payload === null)) return skip()
    if (typeof row.key !== 'string' || row.key.startsWith('{')) changes.checkKey(holder && parsed(row.key))
    changes.deliver(event, holder === undefined ? type : undefined, into, { lane, seq, scope: 'files' })
  }
}
