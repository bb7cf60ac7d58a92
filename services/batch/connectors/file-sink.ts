import { UsageError } from '../../engine/diagnostics/errors.js'
import { asRecord, recordType, typeAt, type ValueType } from '../../engine/types/value-type.js'
import { rowSpeller } from '../../formats/conversion/rows.js'
import { hasTypedColumns } from '../../formats/files/format-table.js'
import { createEncoder, type OutputPlan } from '../../formats/files/output.js'
import { type Encode, TOPIC_FIELD } from '../../formats/files/write/contract.js'
import { isStream } from '../../formats/files/write/file-output.js'
import { jsonFieldsOf, withJsonScalars } from '../../formats/sql/json-scalars.js'
import type { EncodeRow, SinkDriver } from './ports.js'

/** Files and tables as a replay's sink. */
export const driver: SinkDriver<OutputPlan> = {
  url: import.meta.url,
  async encoders(plan, { id, schema, rowTypes }) {
    const encode = await createEncoder(plan)
    const { takeGuarded } = encode
    const routing = (write: Encode): EncodeRow =>
      Object.assign<EncodeRow, object>((row, out, _, address) => write(row, out, address?.topic), { takeGuarded })
    const jsonSeen = plan.kind === 'table' ? plan.jsonSeen : undefined
    const jsonFields = rowTypes.follow(id, jsonFieldsOf)
    const write: Encode = jsonSeen ? (row, out) => encode(withJsonScalars(row, jsonFields(), jsonSeen), out) : encode
    if (schema) return () => routing(write)
    const stated = plan.kind === 'file' && hasTypedColumns(plan.format) ? plan.rowType : undefined
    const speller = rowTypes.follow(id, (type) => rowSpeller(stated ? unstatedPart(type, stated) : type))
    const spelling: Encode = (row, out, topic) => write(speller()?.(row, Number.NaN) ?? row, out, topic)
    return () => routing(spelling)
  },
}

/** The output of a sink whose function names a topic for each row. `{topic}` in its path is that name, and a folder gets it first. */
export function dividedByTopic(plan: OutputPlan, sink: string): OutputPlan {
  if (plan.kind === 'file' && plan.folder === undefined && isStream(plan.path)) return plan
  if (plan.kind !== 'file' || plan.folder === undefined) {
    throw new UsageError(
      `Sink "${sink}" has a function that divides its rows. Give it a folder, or a path such as --out '${sink}=out/{topic}.jsonl'.`,
    )
  }
  const { fields, texts, extension } = plan.folder
  const names = fields.includes('topic')
    ? { fields: fields.map((name) => (name === 'topic' ? TOPIC_FIELD : name)), texts }
    : {
        fields: [TOPIC_FIELD, ...fields],
        texts: fields.length === 0 ? ['', extension] : ['', `/${texts[0]}`, ...texts.slice(1)],
      }
  return { ...plan, folder: { ...names, extension } }
}

/** A typed file keeps the times that the whole plan knows of. Those that only a passing record's own type tells become text. */
function unstatedPart(passing: ValueType, stated: ValueType): ValueType {
  return recordType([...asRecord(passing).fields].filter(([name]) => typeAt(stated, name)?.kind === 'unknown'))
}
