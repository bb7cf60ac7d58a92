/** JSON Schema in Confluent's framing: after the schema's id comes plain JSON. */
import { Ajv, type ValidateFunction } from 'ajv'
import { BadValueError, messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import type { AvroJson, Row } from '../../engine/records/schema.js'
import { MAX_NESTING, MAX_RECORD_BYTES, tooDeep, tooLarge } from '../avro/limits.js'
import { type AvroType, fullNameOf, nameOf } from '../avro/types.js'
import { branchOf } from '../avro/unions.js'
import { strictUtf8 } from '../avro/utf8.js'
import { fieldOf, inField, isMapValue, MAP_ENTRY, misfit } from '../avro/value-checks.js'
import { parseJson, parseRounded } from '../json/parse.js'
import { jsonPrinter } from '../json/print.js'
import { type WriteJson, writeJsonArray, writeJsonObject, writeJsonString } from '../json/print-any.js'
import { jsonBytesReader } from '../json/read.js'
import type { Language, Original, ReadValue, WrittenType } from '../schemas/languages.js'
import { AvroTypes, choicesOf, nameOfTitle } from './as-avro.js'
import { Bundle, mapSchemas, type Node, referencesIn } from './bundle.js'

function validatorOf(bundle: Bundle, node: Node): ValidateFunction {
  // A multiple is checked exactly, as a decimal's scale. Draft 4's exclusive bounds are switches, which ajv refuses.
  const plain = ({ multipleOf, ...schema }: Node): Node =>
    Object.fromEntries(
      Object.entries(schema).filter(
        ([key, value]) => !(/^(exclusiveM|required$)/.test(key) && typeof value === 'boolean'),
      ),
    )
  try {
    const ajv = new Ajv({ strict: false, validateSchema: false, validateFormats: false, logger: false })
    return ajv.compile(mapSchemas({ ...bundle.document, allOf: [node] }, plain) as object)
  } catch (error) {
    throw new UsageError(`The JSON Schema is not valid: ${messageOf(error)}`)
  }
}

function described(original: Original): { bundle: Bundle; types: AvroTypes; root: AvroJson } {
  const bundle = new Bundle(original)
  const types = new AvroTypes(bundle)
  const { node, name } = bundle.at(Bundle.ROOT)
  return { bundle, types, root: types.of(node, name) }
}

function textOf(bytes: Buffer, start: number, end: number): string {
  if (end - start > MAX_RECORD_BYTES) throw tooLarge()
  return strictUtf8(bytes, start, end)
}

const asItComes: ReadValue = (bytes, start, end) => parseJson(textOf(bytes, start, end))

/** As Avro's JSON, but under the properties' own names, with no `$type`, and without the optional ones that are null. */
function printer(type: AvroType, made = new Map<AvroType, WriteJson>()): WriteJson {
  const known = made.get(type)
  if (known) return known
  if (type.kind === 'union') {
    const branches = type.branches.map((branch) => printer(branch, made))
    return (out, value, depth) => branches[branchOf(type, value)](out, value, depth)
  }
  if ('items' in type) {
    const item = printer(type.items, made)
    return (out, value, depth) => {
      if (type.kind === 'array' && Array.isArray(value)) writeJsonArray(out, value, item, depth)
      else if (type.kind === 'map' && isMapValue(value)) writeJsonObject(out, value, item, depth, MAP_ENTRY)
      else throw misfit(type.kind, value)
    }
  }
  if (type.kind !== 'record') {
    const print = jsonPrinter(type)
    return (out, value) => print(value, out)
  }
  const write: WriteJson = (out, row, depth) => {
    if (!isMapValue(row)) throw misfit(nameOf(type), row)
    if (depth >= MAX_NESTING) throw tooDeep()
    let before = '{'
    for (const [index, { name, aliases, makeDefault }] of type.fields.entries()) {
      const value = fieldOf(row, name)
      if (makeDefault && (value ?? null) === null) continue
      out.utf8(before)
      writeJsonString(out, aliases[0] ?? name)
      out.utf8(':')
      inField(name, () => fields[index](out, value, depth + 1))
      before = ','
    }
    out.utf8(before === '{' ? '{}' : '}')
  }
  // Set first, for a recursive type to find.
  made.set(type, write)
  const fields = type.fields.map((field) => printer(field.type, made))
  return write
}

export const language: Language = {
  referencesIn,
  fileText: (text) => text,
  reader: (_, type) => jsonBytesReader(type),

  recordName(original, type) {
    const title = described(original).types.records.get(fullNameOf(type))?.title
    return typeof title === 'string' ? title : fullNameOf(type)
  },

  describe: (original) => [described(original).root],

  typesWritten(original) {
    const bundle = new Bundle(original)
    const typeOf = (given: Node, isChoice: boolean): WrittenType => {
      const { node, name } = bundle.followed(given, '')
      const title =
        typeof node.title === 'string' ? node.title : isChoice && name.replace(/^./, (first) => first.toUpperCase())
      return { name: title ? nameOfTitle(title) : undefined, isChoice, schema: undefined, read: asItComes }
    }
    const { node: root } = bundle.followed(bundle.at(Bundle.ROOT).node, '')
    const only = typeOf(root, false)
    const choices = choicesOf(root)?.map((node) => ({ fits: validatorOf(bundle, node), type: typeOf(node, true) }))
    if (choices === undefined) return () => only
    // Nothing in the message names its type, so the writer's schema must tell.
    return (bytes, start, end) => {
      const value = parseRounded(textOf(bytes, start, end))
      const choice = choices.find(({ fits }) => fits(value))
      if (choice) return choice.type
      throw new BadValueError('is none of the types that its JSON Schema allows')
    }
  },

  encoder(original, type) {
    const bundle = new Bundle(original)
    const [print, fits] = [printer(type), validatorOf(bundle, { $ref: Bundle.ROOT })]
    return (row: Row, out) => {
      const start = out.length
      print(out, row, 0)
      // Confluent's deserializers validate, and one message that fails stops them.
      if (fits(JSON.parse(textOf(out.bytes, start, out.length)))) return
      const { instancePath, message } = fits.errors?.at(-1) ?? {}
      throw new BadValueError(
        `${message}, by its JSON Schema`,
        instancePath?.slice(1).replaceAll('/', '.') || undefined,
      )
    }
  },
}
