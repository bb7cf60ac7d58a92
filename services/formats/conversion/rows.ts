/**
 * Rows of one type as rows of another. Only times need it: every other value carries its own meaning, and the writer takes it
 * exactly or refuses it. A row that needs no change is not copied.
 */

import type { Row } from '../../engine/records/schema.js'
import type { ValueType } from '../../engine/types/value-type.js'
import { asRecord, isNumberType, isTemporal, TYPE_FIELD, typesIn, UNKNOWN } from '../../engine/types/value-type.js'
import { fieldReader, generate, pathCode } from '../../engine/values/codegen.js'
import { rowExtender } from '../../engine/values/row-shape.js'
import { inField, isMapValue, MAP_ENTRY, within } from '../avro/value-checks.js'
import type { TimeOptions } from '../text/parse-time.js'
import type { ConvertValue } from './times.js'
import { timeChecker, timeConverter, timeSpeller } from './times.js'

export type RowConverter = (row: Row, eventTime: number) => Row

/** Undefined if there is nothing to convert or check. */
export function rowConverter(from: ValueType, to: ValueType, options: TimeOptions = {}): RowConverter | undefined {
  return new Converters(options, false).between(from, to) as RowConverter | undefined
}

/** For a sink with no schema: times become ISO 8601 text, and fields keep their order. */
export function rowSpeller(type: ValueType): RowConverter | undefined {
  const spell = new Converters({}, true).between(type, UNKNOWN) as RowConverter | undefined
  const names = [...asRecord(type).fields.keys()]
  if (!names.some((name) => /^\d+$/.test(name))) return spell
  // An object lists the keys that are whole numbers first, whatever their order was.
  const ownKeys = (row: Row): string[] => [
    ...new Set([...names.filter((name) => Object.hasOwn(row, name)), ...Object.keys(row)]),
  ]
  return (row, time) => new Proxy(spell?.(row, time) ?? row, { ownKeys })
}

const holdsTime = (type: ValueType): boolean => [...typesIn(type)].some(isTemporal)
const isRecord = (value: unknown): value is Row => typeof value === 'object' && value !== null && !Array.isArray(value)
const shortName = (name: unknown): string => String(name).replace(/^.*\./, '')

class Converters {
  private readonly records = new Map<unknown, Map<unknown, ConvertValue>>()

  constructor(
    private readonly options: TimeOptions,
    /** Whether a time becomes text where nothing is known of its target. */
    private readonly spells: boolean,
  ) {}

  between(from: ValueType, to: ValueType): ConvertValue | undefined {
    if (!holdsTime(to) && !((this.spells || to.kind !== 'unknown') && holdsTime(from))) return undefined
    if (from.kind === 'union' || to.kind === 'union') return this.union(from, to)
    if (isTemporal(to) && from.kind === 'text' && from.spells) return timeConverter(from.spells, to, this.options)
    if (isTemporal(to) && from.kind === 'unknown' && from.was && from.wasText) {
      const [ofText, ofCount] = [timeConverter(from.was, to, this.options), timeChecker(to)]
      return (value, time) => (typeof value === 'string' ? ofText : ofCount)(value, time)
    }
    if (isTemporal(to))
      return isTemporal(from)
        ? timeConverter(from, to, this.options)
        : timeChecker(to, from.kind === 'unknown' ? from.was : undefined)
    if (isTemporal(from)) return to.kind === 'text' || to.kind === 'unknown' ? timeSpeller(from) : undefined
    if (from.kind === 'record' || to.kind === 'record') return this.record(from, to)
    const itemsOf = (type: ValueType): ValueType => ('items' in type ? type.items : UNKNOWN)
    const convert = 'items' in from || 'items' in to ? this.between(itemsOf(from), itemsOf(to)) : undefined
    return convert && eachItem(convert)
  }

  private record(from: ValueType, to: ValueType): ConvertValue | undefined {
    const [fromId, toId] = [from, to].map((type) => (type.kind === 'record' ? type.fields : type))
    const known = this.records.get(fromId) ?? new Map<unknown, ConvertValue>()
    if (known.has(toId)) return known.get(toId)
    const members: {
      name: string
      read: (row: Row) => unknown
      convert: ConvertValue
      replace: (row: Row, value: unknown) => Row
    }[] = []
    const convertRecord: ConvertValue = (row, time) => {
      if (!isRecord(row)) return row
      let result = row
      for (const { name, read, convert, replace } of members) {
        const value = read(row)
        if (value === null || value === undefined) continue
        try {
          const converted = convert(value, time)
          if (converted !== value) result = replace(result, converted)
        } catch (error) {
          throw within(name, error)
        }
      }
      return result
    }
    // Set first, for a recursive type to find.
    this.records.set(fromId, known.set(toId, convertRecord))
    const fieldOf = (type: ValueType, name: string): ValueType =>
      type.kind === 'map' ? type.items : (asRecord(type).fields.get(name) ?? UNKNOWN)
    for (const name of asRecord(to.kind === 'record' ? to : from).fields.keys()) {
      const convert = this.between(fieldOf(from, name), fieldOf(to, name))
      if (convert) members.push({ name, read: fieldReader(name), convert, replace: rowExtender(name) })
    }
    return members.length > 0 ? passingUsualRows(members, convertRecord) : undefined
  }

  private union(from: ValueType, to: ValueType): ConvertValue {
    const pairs = new Map<ValueType, Map<ValueType, ConvertValue | undefined>>()
    return (value, time) => {
      const source = branchFor(from, value)
      const isTarget = (branch: ValueType): boolean =>
        isTemporal(branch) && isTemporal(source) && (branch.kind === 'time') === (source.kind === 'time')
      const targets = to.kind === 'union' ? to.branches.filter(isTarget) : []
      const target = targets.find(({ kind }) => kind === source.kind) ?? targets[0] ?? branchFor(to, value)
      const known = pairs.get(source) ?? new Map<ValueType, ConvertValue | undefined>()
      if (!known.has(target)) pairs.set(source, known.set(target, this.between(source, target)))
      const convert = known.get(target)
      return convert ? convert(value, time) : value
    }
  }
}

/** Most rows have their times in the right unit already, which straight-line code sees at a fraction of the cost. */
function passingUsualRows(
  members: readonly { name: string; convert: ConvertValue }[],
  plain: ConvertValue,
): ConvertValue {
  const tests = members.flatMap(({ name, convert: { keeps } }) =>
    keeps
      ? `typeof (value = ${pathCode('row', name)}) === 'number' && value >= ${keeps[0]} && value < ${keeps[1]}`
      : [],
  )
  if (tests.length < members.length) return plain
  return generate(
    { plain, isRecord },
    `return (row, time) => { let value; return isRecord(row) && ${tests.join(' && ')} ? row : plain(row, time) }`,
  )
}

function eachItem(convert: ConvertValue): ConvertValue {
  const item = (step: string, value: unknown, time: number): unknown =>
    value === null || value === undefined ? value : inField(step, () => convert(value, time))
  return (value, time) => {
    if (Array.isArray(value)) return value.map((each, index) => item(`[${index}]`, each, time))
    if (!isMapValue(value)) return value
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, item(MAP_ENTRY, each, time)]))
  }
}

/** The one branch of a union that the value can be of. */
function branchFor(type: ValueType, value: unknown): ValueType {
  if (type.kind !== 'union') return type
  const tag = isRecord(value) ? value[TYPE_FIELD] : undefined
  const named = type.branches.find((branch) => branch.kind === 'record' && branch.name === tag)
  const fitting = type.branches.filter((branch) => {
    if (typeof value === 'number' || typeof value === 'bigint')
      return isTemporal(branch) || (isNumberType(branch) && branch.kind !== 'decimal')
    if (Array.isArray(value)) return branch.kind === 'list'
    if (tag !== undefined) return branch.kind === 'record' && shortName(branch.name) === shortName(tag)
    return isMapValue(value) && (branch.kind === 'record' || branch.kind === 'map')
  })
  return named ?? (fitting.length === 1 ? fitting[0] : UNKNOWN)
}
