/** A row on its way to a table: one line of JSON, in which what JSON would not hold exactly is tagged. */
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { AvroRecord } from '../../engine/records/schema.js'
import { parseRecordSchema } from '../avro/parse.js'
import { type AvroType, isScalar, withoutNull } from '../avro/types.js'
import { fieldOf, fitScalar, inField } from '../avro/value-checks.js'
import type { Encode } from '../files/write/contract.js'
import { formatNumber } from '../text/print.js'
import { textPrinter } from '../text/values.js'
import { parameterText } from './driver.js'
import { JsonScalar } from './json-scalars.js'

type Cell =
  | string
  | number
  | boolean
  | null
  | readonly [tag: 'long' | 'double' | 'bytes', text: string]
  | readonly [tag: 'json' | 'json?', text: string | null]

function cellOf(value: unknown): Cell {
  if (typeof value === 'number')
    return Number.isFinite(value) && !Object.is(value, -0) ? value : ['double', formatNumber(value)]
  if (typeof value === 'bigint') return ['long', String(value)]
  if (value instanceof Uint8Array) return ['bytes', Buffer.from(value).toString('base64')]
  if (value instanceof JsonScalar) return [value.isCertain ? 'json' : 'json?', value.value]
  return typeof value === 'boolean' ? value : parameterText(value ?? null)
}

function fitterOf(type: AvroType): (value: unknown) => unknown {
  const held = withoutNull(type)
  const print = textPrinter(type)
  if (!isScalar(held) || held.logical || held.kind === 'float') return print
  return (value) => (value === null || value === undefined ? print(value) : fitScalar(held, value))
}

export function tableEncoder(schema: AvroRecord | undefined): Encode {
  const fields = schema && parseRecordSchema(schema).fields.map((field) => ({ ...field, fit: fitterOf(field.type) }))
  return (row, out) => {
    const cells = fields
      ? fields.map(({ name, fit, makeDefault }) => {
          const given = fieldOf(row, name)
          return inField(name, () => {
            if (!(given instanceof JsonScalar)) return cellOf(fit(given === undefined ? makeDefault?.() : given))
            const fitted = fit(given.value)
            return cellOf(fitted === given.value ? given : fitted)
          })
        })
      : Object.keys(row).map((name) => inField(name, () => cellOf(row[name])))
    if (cells.length === 0) throw new BadValueError('the row has no fields to write')
    out.utf8(`${JSON.stringify(fields ? [cells] : [cells, Object.keys(row)])}\n`)
  }
}

/** A row with no schema has the names of its values too. */
export function decodeRow(line: string): { values: unknown[]; names?: string[] } {
  const [cells, names] = JSON.parse(line) as [Cell[], string[]?]
  const values = cells.map((cell) => {
    if (typeof cell !== 'object' || cell === null) return cell
    const [tag, text] = cell
    if (tag === 'json' || tag === 'json?') return new JsonScalar(text, tag === 'json')
    return tag === 'long'
      ? BigInt(text as string)
      : tag === 'double'
        ? Number(text)
        : Buffer.from(text as string, 'base64')
  })
  return { values, names }
}
