import { valueFromBytes } from './logical.js'
import { EXACT_LONG } from './schema-text.js'
import { type AvroType, nameOf, type ScalarType } from './types.js'
import { tagged } from './unions.js'
import { fieldOf, heldScalar, isObject, misfit, symbolIndex } from './value-checks.js'

/** Gives the default for each record that lacks its field. One that is an object is made anew, as a function may change it. */
export function defaultMaker(type: AvroType, json: unknown): () => unknown {
  let constant: unknown
  return () => {
    if (constant !== undefined) return constant
    const value = defaultValue(type, json)
    if (value === null || typeof value !== 'object') constant = value
    return value
  }
}

/** The value of a default, which a schema writes in Avro's JSON. A union's is of the first branch that it fits. */
export function defaultValue(type: AvroType, json: unknown): unknown {
  switch (type.kind) {
    case 'union':
      for (const branch of type.branches) {
        if ((branch.kind === 'null') !== (json === null)) continue
        try {
          return tagged(type, branch, defaultValue(branch, json))
        } catch {}
      }
      break
    case 'enum':
      return type.symbols[symbolIndex(type, json)]
    case 'array':
      if (!Array.isArray(json)) break
      return json.map((item) => defaultValue(type.items, item))
    case 'map':
      if (!isObject(json)) break
      return Object.fromEntries(Object.entries(json).map(([key, item]) => [key, defaultValue(type.items, item)]))
    case 'record':
      if (!isObject(json)) break
      return Object.fromEntries(
        type.fields.map(({ name, type: held, makeDefault }) => {
          const given = fieldOf(json, name)
          return [name, given === undefined && makeDefault ? makeDefault() : defaultValue(held, given)]
        }),
      )
    default:
      return scalarDefault(type, json)
  }
  throw misfit(nameOf(type), json)
}

function scalarDefault(type: ScalarType, json: unknown): unknown {
  const floating = type.kind === 'float' || type.kind === 'double'
  if (isObject(json) && EXACT_LONG in json)
    return heldScalar(type, (floating ? Number : BigInt)(String(json[EXACT_LONG])))
  if (floating && /^(NaN|-?Infinity)$/.test(String(json))) return Number(json)
  if (type.kind !== 'bytes' && type.kind !== 'fixed') return heldScalar(type, json)
  if (typeof json !== 'string' || /[\u0100-\uffff]/.test(json) || json.length !== (type.avsc.size ?? json.length)) {
    throw misfit(`${type.kind}, as a string with one character for each byte`, json)
  }
  return valueFromBytes(type, Buffer.from(json, 'latin1'), 0, json.length)
}
