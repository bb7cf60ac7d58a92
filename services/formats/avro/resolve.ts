/**
 * Schema resolution, as a plan that both decoders follow. avsc rules on which scalars promote. Unions and enums follow
 * the specification instead: an exact branch wins, and what the reader lacks is an error only when the data has it.
 */

import { BadValueError } from '../../engine/diagnostics/errors.js'
import { typeOfLogical } from '../../engine/types/schema-type.js'
import type { TemporalShape } from '../../engine/types/value-type.js'
import { timeConverter } from '../conversion/times.js'
import { declarationOf } from './avsc.js'
import { unqualified } from './names.js'
import {
  type AvroType,
  type EnumType,
  fullNameOf,
  hasSeveralRecords,
  isScalar,
  nameOf,
  type RecordField,
  type RecordType,
  type ScalarType,
  type UnionType,
} from './types.js'
import { heldScalar, within } from './value-checks.js'

export type Reading =
  | { readonly kind: 'scalar'; readonly writer: ScalarType; readonly reader: ScalarType }
  /** A time in another unit, or a decimal of another scale. It is read as it was written, and then converted. */
  | { readonly kind: 'converted'; readonly writer: ScalarType; readonly convert: (value: unknown) => unknown }
  /** The reader's symbol for each of the writer's. */
  | { readonly kind: 'enum'; readonly writer: EnumType; readonly symbols: readonly (string | undefined)[] }
  | { readonly kind: 'array' | 'map'; readonly writer: AvroType; readonly items: Reading }
  | { readonly kind: 'union'; readonly writer: UnionType; readonly branches: readonly Reading[] }
  | RecordReading
  | { readonly kind: 'mismatch'; readonly writer: AvroType; readonly why: string }

export interface RecordReading {
  readonly kind: 'record'
  readonly writer: RecordType
  /** In the reader's order. One that the writer lacks has no source, and takes its default. */
  readonly fields: readonly FieldReading[]
  /** Its `$type`, where it is one of several records of a union. */
  readonly tag?: string
}

export interface FieldReading {
  readonly field: RecordField
  readonly source?: { readonly field: RecordField; readonly reading: Reading }
}

/** With `wanted`, the outermost record keeps only those fields. */
export function resolve(reader: AvroType, writer: AvroType, wanted?: readonly string[]): Reading {
  const reading = new Resolver().resolve(reader, writer)
  if (!wanted || reading.kind !== 'record') return reading
  return { ...reading, fields: reading.fields.filter(({ field }) => wanted.includes(field.name)) }
}

const branchNameOf = (type: AvroType): string | undefined =>
  type.kind === 'record' ? fullNameOf(type) : type.avsc.branchName

function namesMatch({ avsc: reader }: AvroType, { avsc: writer }: AvroType): boolean {
  return !writer.name || [reader.name, ...reader.aliases].map(unqualified).includes(unqualified(writer.name))
}

/** Reading milliseconds as microseconds, or cents as thousandths, would give a wrong value with no error. */
function converterOf(reader: ScalarType, writer: ScalarType): ((value: unknown) => unknown) | undefined {
  const [to, from] = [reader.logical, writer.logical]
  if (to?.name === 'decimal' && from?.name === 'decimal')
    return to.scale === from.scale && to.precision >= from.precision ? undefined : (value) => heldScalar(reader, value)
  if (!to || !from || !('unit' in to && 'unit' in from) || to.unit === from.unit) return undefined
  const convert = timeConverter(
    typeOfLogical(from, false) as TemporalShape,
    typeOfLogical(to, false) as TemporalShape,
    {},
  )
  return (value) => heldScalar(reader, convert(value, Number.NaN))
}

function meaningsMatch(reader: ScalarType, writer: ScalarType): boolean {
  const [to, from] = [reader.logical, writer.logical]
  // Connect's names do not tell an instant from a local time.
  const byConnect = [reader, writer].some(({ avsc }) => declarationOf(avsc)?.logicalType === undefined)
  if (to?.name === 'timestamp' && from?.name === 'timestamp') return to.local === from.local || byConnect
  if (to && from) return to.name === from.name
  return !(to && writer.kind === 'string' && reader.kind === 'bytes')
}

function matches(reader: AvroType, writer: AvroType): boolean {
  if (!isScalar(reader) || !isScalar(writer)) return reader.kind === writer.kind && namesMatch(reader, writer)
  try {
    reader.avsc.createResolver(writer.avsc, { ignoreNamespaces: true })
    return meaningsMatch(reader, writer)
  } catch {
    return false
  }
}

function mismatch(reader: AvroType, writer: AvroType): Reading {
  const renamed = reader.kind === writer.kind && !namesMatch(reader, writer)
  const hint = renamed
    ? `. If they are the same, add "${fullNameOf(writer)}" to the aliases of ${fullNameOf(reader)}`
    : ''
  return {
    kind: 'mismatch',
    writer,
    why: `was written as ${nameOf(writer)}, which cannot be read as ${nameOf(reader)}${hint}`,
  }
}

class Resolver {
  private readonly records = new Map<string, Reading>()

  resolve(reader: AvroType, writer: AvroType): Reading {
    if (writer.kind === 'union') {
      return { kind: 'union', writer, branches: writer.branches.map((branch) => this.resolve(reader, branch)) }
    }
    if (reader.kind === 'union') {
      const candidates = reader.branches.filter((branch) => matches(branch, writer))
      const branch = candidates.find((each) => branchNameOf(each) === branchNameOf(writer)) ?? candidates[0]
      if (!branch) return mismatch(reader, writer)
      const reading = this.resolve(branch, writer)
      return reading.kind === 'record' && hasSeveralRecords(reader) ? { ...reading, tag: fullNameOf(branch) } : reading
    }
    if (!matches(reader, writer)) return mismatch(reader, writer)
    switch (writer.kind) {
      case 'record':
        return this.record(reader as RecordType, writer)
      case 'array':
      case 'map':
        return { kind: writer.kind, writer, items: this.resolve((reader as typeof writer).items, writer.items) }
      case 'enum': {
        const { symbols: known, fallback } = reader as EnumType
        return {
          kind: 'enum',
          writer,
          symbols: writer.symbols.map((symbol) => (known.includes(symbol) ? symbol : fallback)),
        }
      }
      default: {
        const convert = converterOf(reader as ScalarType, writer)
        return convert
          ? { kind: 'converted', writer, convert }
          : { kind: 'scalar', writer, reader: reader as ScalarType }
      }
    }
  }

  private record(reader: RecordType, writer: RecordType): Reading {
    const key = `${reader.avsc.name} ${writer.avsc.name}`
    const known = this.records.get(key)
    if (known) return known
    const unclaimed = new Map(writer.fields.map((field) => [field.name, field]))
    const claim = (name: string): RecordField | undefined => {
      const field = unclaimed.get(name)
      unclaimed.delete(name)
      return field
    }
    const sources = reader.fields
      .map(({ name }) => claim(name))
      .map((byName, index) => reader.fields[index].aliases.reduce((found, alias) => found ?? claim(alias), byName))
    const lacking = reader.fields.find((field, index) => !sources[index] && !field.makeDefault)
    if (lacking) {
      const why = `was written without the field ${lacking.name}, which has no default in ${reader.avsc.name}`
      return { kind: 'mismatch', writer, why }
    }
    const fields: FieldReading[] = []
    const reading: Reading = { kind: 'record', writer, fields }
    this.records.set(key, reading)
    for (const [index, field] of reader.fields.entries()) {
      const from = sources[index]
      fields.push({ field, source: from && { field: from, reading: this.resolve(field.type, from.type) } })
    }
    return reading
  }
}

export function unknownSymbol(writer: EnumType, index: number): BadValueError {
  return new BadValueError(
    `was written as the symbol ${writer.symbols[index]}, which the reader's enum lacks. Add it, or a default`,
  )
}

/** Why some value that `writer` allows cannot be read with `reader`, or undefined if all can. */
export function whyUnreadable(reader: AvroType, writer: AvroType): string | undefined {
  const problem = firstProblem(resolve(reader, writer), new Set())
  return problem && `${problem.field ?? 'the record'} ${problem.reason}`
}

function firstProblem(reading: Reading, seen: Set<Reading>): BadValueError | undefined {
  if (seen.has(reading)) return undefined
  seen.add(reading)
  switch (reading.kind) {
    case 'scalar':
      return undefined
    case 'converted':
      return new BadValueError(`was written as ${nameOf(reading.writer)}, and has another unit or scale now`)
    case 'mismatch':
      return new BadValueError(reading.why)
    case 'enum':
      return reading.symbols.includes(undefined)
        ? unknownSymbol(reading.writer, reading.symbols.indexOf(undefined))
        : undefined
    case 'array':
    case 'map':
      return firstProblem(reading.items, seen)
    case 'union':
      return reading.branches.map((branch) => firstProblem(branch, seen)).find(Boolean)
    case 'record':
      return reading.fields
        .map(({ field, source }) => source && (within(field.name, firstProblem(source.reading, seen)) as BadValueError))
        .find(Boolean)
  }
}
