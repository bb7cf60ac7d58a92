/** A parsed schema: avsc's types, with what avsc drops (logical types, the kind of long) and in a shape to switch on. */
import type { Type } from 'avsc/lib/types.js'
import type { Logical } from '../../engine/types/logical-types.js'
import { OUTERMOST, unescapedName } from './names.js'

interface Parsed {
  readonly avsc: Type
}

export interface ScalarType extends Parsed {
  readonly kind: 'null' | 'boolean' | 'int' | 'long' | 'float' | 'double' | 'string' | 'bytes' | 'fixed'
  readonly logical?: Logical
  /** Whether the value is a bigint. Only a long's can be. */
  readonly big: boolean
  /** A long that is held as a number becomes a bigint beyond 2^53. Data that is read with no schema of the user's is never refused. */
  readonly widens?: boolean
  /** A double that refuses the digits of a whole number which it would round. */
  readonly exactWholes?: boolean
}

export interface EnumType extends Parsed {
  readonly kind: 'enum'
  readonly symbols: readonly string[]
  /** What stands for a symbol that it lacks, in data that is read. */
  readonly fallback?: string
}

export interface CollectionType extends Parsed {
  readonly kind: 'array' | 'map'
  readonly items: AvroType
}

export interface UnionType extends Parsed {
  readonly kind: 'union'
  readonly branches: readonly AvroType[]
}

export interface RecordField {
  readonly name: string
  readonly aliases: readonly string[]
  readonly doc?: string
  readonly type: AvroType
  /** Makes a new copy of the default value, if the field has one. */
  readonly makeDefault?: () => unknown
}

export interface RecordType extends Parsed {
  readonly kind: 'record'
  readonly fields: readonly RecordField[]
}

export type AvroType = ScalarType | EnumType | CollectionType | UnionType | RecordType

/** The value of Avro's `duration`. */
export interface AvroDuration {
  months: number
  days: number
  milliseconds: number
}

export function isNullable(type: AvroType): boolean {
  return type.kind === 'null' || (type.kind === 'union' && type.branches.some(isNullable))
}

/** The one type that an optional value can have, or else the type itself. */
export function withoutNull(type: AvroType): AvroType {
  const others = type.kind === 'union' ? type.branches.filter(({ kind }) => kind !== 'null') : []
  return others.length === 1 ? others[0] : type
}

export function isScalar(type: AvroType): type is ScalarType {
  return 'big' in type
}

export function isDecimal({ logical }: ScalarType): boolean {
  return logical?.name === 'decimal' || logical?.name === 'big-decimal'
}

export function childrenOf(type: AvroType): readonly AvroType[] {
  if (type.kind === 'record') return type.fields.map((field) => field.type)
  if (type.kind === 'union') return type.branches
  return 'items' in type ? [type.items] : []
}

/** The type and all that it holds, each once. */
export function typesWithin(root: AvroType): Set<AvroType> {
  const found = new Set([root])
  for (const type of found) for (const child of childrenOf(type)) found.add(child)
  return found
}

export function fullNameOf({ avsc }: AvroType): string {
  const name = unescapedName(avsc.name)
  return name.startsWith(OUTERMOST) ? name.slice(OUTERMOST.length) : name
}

/** The type, reading these fields as null where data lacks them. */
export function withOptionalFields(type: AvroType, names: readonly string[] = []): AvroType {
  if (type.kind !== 'record' || names.length === 0) return type
  return {
    ...type,
    fields: type.fields.map((field) => (names.includes(field.name) ? { ...field, makeDefault: () => null } : field)),
  }
}

/** Whether every value is a record. */
export function holdsRows(type: AvroType): boolean {
  return type.kind === 'record' || (type.kind === 'union' && type.branches.length > 0 && type.branches.every(holdsRows))
}

/** Whether its records say which they are, in `$type`. */
export function hasSeveralRecords({ branches }: UnionType): boolean {
  return branches.filter(({ kind }) => kind === 'record').length > 1
}

/** The type in a word or two, for messages. */
export function nameOf(type: AvroType): string {
  if (type.kind === 'union') return type.branches.map(nameOf).join(' or ')
  const logical = isScalar(type) ? type.logical : undefined
  if (logical?.name === 'decimal') return `decimal(${logical.precision}, ${logical.scale})`
  if (logical?.name === 'timestamp') return `${logical.local ? 'local-' : ''}timestamp-${logical.unit}`
  if (logical?.name === 'time') return `time-${logical.unit}`
  if (logical) return logical.name
  return type.avsc.name === undefined ? type.kind : `${type.kind} ${fullNameOf(type)}`
}
