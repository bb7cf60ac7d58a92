import { rowSpeller } from '../formats/conversion/rows.js'
import { createEncoder, type OutputPlan } from '../formats/files/output.js'
import type { Encode } from '../formats/files/write/contract.js'
import { jsonFieldsOf, withJsonScalars } from '../formats/sql/json-scalars.js'
import type { SinkDriver } from './ports.js'

/** Files and tables as a replay's sink. */
export const driver: SinkDriver<OutputPlan> = {
  url: import.meta.url,
  async encoders(plan, { id, schema, rowTypes }) {
    const encode = await createEncoder(plan)
    const jsonSeen = plan.kind === 'table' ? plan.jsonSeen : undefined
    const jsonFields = rowTypes.follow(id, jsonFieldsOf)
    const write: Encode = jsonSeen ? (row, out) => encode(withJsonScalars(row, jsonFields(), jsonSeen), out) : encode
    if (schema) return () => write
    const speller = rowTypes.follow(id, rowSpeller)
    const spelling: Encode = (row, out) => write(speller()?.(row, Number.NaN) ?? row, out)
    return () => Object.assign(spelling, { takeGuarded: encode.takeGuarded })
  },
}
