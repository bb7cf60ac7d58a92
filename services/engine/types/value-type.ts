/**
 * The one description of a value. Schemas, typed files and databases fill it, the plan carries it from step to step, and
 * sinks and joins go by it. It is plain data, and a recursive record is a cycle through its `fields`.
 */

export type TimeUnit = 'millis' | 'micros' | 'nanos'

export interface RecordShape {
  readonly kind: 'record'
  /** Its full name, which tells it from the other records of a union. */
  readonly name?: string
  readonly fields: ReadonlyMap<string, ValueType>
  /** It may have other fields, of which nothing is known. */
  readonly open?: boolean
}

/** `big` says that the count is held as a bigint. */
export type TemporalShape =
  | { readonly kind: 'date' }
  | { readonly kind: 'timestamp'; readonly unit: TimeUnit; readonly local?: boolean; readonly big?: boolean }
  | { readonly kind: 'time'; readonly unit: TimeUnit; readonly big?: boolean }

export type ValueType = {
  readonly nullable?: boolean
  /** How a Parquet file declared it, such as its width, so that a copy can too. It holds only for values that are not changed. */
  readonly stored?: Readonly<Record<string, unknown>>
} /** `json` is set for a database's JSON, in which text is a JSON string. `was` is a time's type before a function, and `wasText` says that it was held as text. */ & (
  | { readonly kind: 'unknown'; readonly json?: boolean; readonly was?: TemporalShape; readonly wasText?: boolean }
  | { readonly kind: 'null' | 'boolean' | 'integer' | 'bytes' }
  /** With `big` every value is a bigint, and without it only one that a number cannot hold. */
  | { readonly kind: 'long'; readonly big?: boolean }
  /** `float` is set for one that has been rounded to 32 bits. */
  | { readonly kind: 'double'; readonly float?: boolean }
  /** `spells` is set for a database's times, which rows hold as ISO 8601. */
  | { readonly kind: 'text'; readonly spells?: TemporalShape }
  | { readonly kind: 'decimal'; readonly scale?: number }
  | TemporalShape
  | { readonly kind: 'list' | 'map'; readonly items: ValueType }
  | RecordShape
  | { readonly kind: 'union'; readonly branches: readonly ValueType[] }
)

/** The field in which a record says which of a union's records it is. */
export const TYPE_FIELD = '$type'

export const UNKNOWN: ValueType = { kind: 'unknown' }
export const EPOCH_MILLIS: ValueType = { kind: 'timestamp', unit: 'millis' }

export function recordType(fields: Iterable<readonly [string, ValueType]>, open = false): ValueType {
  return { kind: 'record', fields: new Map(fields), open }
}

export function orNull(type: ValueType): ValueType {
  return type.kind === 'unknown' || type.nullable ? type : { ...type, nullable: true }
}

export function isTemporal(type: ValueType): type is ValueType & TemporalShape {
  return type.kind === 'timestamp' || type.kind === 'date' || type.kind === 'time'
}

export function isNumberType({ kind }: ValueType): boolean {
  return kind === 'integer' || kind === 'long' || kind === 'double' || kind === 'decimal'
}

/** A union of records as one record with the fields of them all. */
export function asRecord(type: ValueType): RecordShape {
  if (type.kind === 'record') return type
  if (type.kind !== 'union' || !type.branches.every(({ kind }) => kind === 'record'))
    return { kind: 'record', fields: new Map(), open: true }
  const { fields } = type.branches
    .map((branch): ValueType => ({ ...asRecord(branch), name: undefined }))
    .reduce((a, b) => commonType(a, b)) as RecordShape
  return { kind: 'record', fields: new Map([[TYPE_FIELD, { kind: 'text' }], ...fields]) }
}

/** The names of a row's fields, if all are known. */
export function fieldNamesOf(type: ValueType): string[] | undefined {
  const { fields, open } = asRecord(type)
  return open ? undefined : [...fields.keys()]
}

/** The type of a field, or of a path such as `user.id`. Undefined if the rows are known not to have it. */
export function typeAt(type: ValueType, path: string): ValueType | undefined {
  if (type.kind === 'map') return path.includes('.') ? UNKNOWN : orNull(type.items)
  if (type.kind !== 'record' && type.kind !== 'union' && type.kind !== 'unknown') return undefined
  const { fields, open } = asRecord(type)
  const dot = path.indexOf('.')
  const outer = dot < 0 ? undefined : fields.get(path.slice(0, dot))
  const found = fields.get(path) ?? (outer && typeAt(outer, path.slice(dot + 1))) ?? (open ? UNKNOWN : undefined)
  return found && type.nullable ? orNull(found) : found
}

/** The type and all that it holds. */
export function typesIn(root: ValueType): Set<ValueType> {
  const found = new Set([root])
  for (const type of found) {
    const inner =
      type.kind === 'record'
        ? type.fields.values()
        : type.kind === 'union'
          ? type.branches
          : 'items' in type
            ? [type.items]
            : []
    for (const child of inner) found.add(child)
  }
  return found
}

const UNITS: readonly TimeUnit[] = ['millis', 'micros', 'nanos']
const fineness = (type: TemporalShape): number => (type.kind === 'date' ? -1 : UNITS.indexOf(type.unit))

/** Whether one count is the same time in both. */
export function countsAlike(a: TemporalShape, b: TemporalShape): boolean {
  return a.kind === b.kind && fineness(a) === fineness(b)
}

type Pairs = Map<unknown, Map<unknown, RecordShape>>

/** What holds the values of both. Of two times it is the finer, to which the other converts with no loss. */
export function commonType(a: ValueType, b: ValueType, made: Pairs = new Map()): ValueType {
  if (a === b) return a
  if (a.kind === 'null' || b.kind === 'null') return orNull(a.kind === 'null' ? b : a)
  let common = commonShape(a, b, made)
  if (a.stored || b.stored) {
    const isSame = JSON.stringify(a.stored) === JSON.stringify(b.stored) && common.kind !== 'unknown'
    common = { ...common, stored: isSame ? a.stored : undefined }
  }
  return a.nullable || b.nullable ? orNull(common) : common
}

/** The kind of time that a value is, as a count or as text. */
function timeIn(type: ValueType): TemporalShape | undefined {
  return isTemporal(type) ? type : type.kind === 'text' ? type.spells : undefined
}

/** Beside an instant, a local time is one too, in UTC. */
function finerOf(a: TemporalShape, b: TemporalShape): ValueType {
  const [finer, other] = fineness(b) > fineness(a) ? [b, a] : [a, b]
  const isMixed = finer.kind === 'timestamp' && finer.local && other.kind === 'timestamp' && !other.local
  return isMixed ? { ...finer, local: false } : finer
}

function commonShape(a: ValueType, b: ValueType, made: Pairs): ValueType {
  const [first, second] = [a, b].map(timeIn)
  if (first && second && (isTemporal(a) || isTemporal(b)) && (first.kind === 'time') === (second.kind === 'time'))
    return finerOf(first, second)
  if (a.kind !== b.kind) return UNKNOWN
  if (a.kind === 'unknown' && b.kind === 'unknown' && a.json !== b.json) return UNKNOWN
  if (a.kind === 'record' && b.kind === 'record') return commonRecord(a, b, made)
  if ('items' in a && 'items' in b) return { kind: a.kind, items: commonType(a.items, b.items, made) }
  // 7 and 7n are two keys, and only the keys of no known type are checked for that.
  if (a.kind === 'long' && b.kind === 'long' && a.big !== b.big) return UNKNOWN
  if (a.kind === 'double' && b.kind === 'double' && a.float !== b.float) return { kind: 'double' }
  if (a.kind === 'decimal' && b.kind === 'decimal' && a.scale !== b.scale) return { kind: 'decimal' }
  if (a.kind === 'text' && b.kind === 'text' && a.spells?.kind !== b.spells?.kind) return { kind: 'text' }
  if (a.kind !== 'union' || b.kind !== 'union') return a
  if (typeText(a) !== typeText(b)) return UNKNOWN
  return { kind: 'union', branches: a.branches.map((branch, at) => commonType(branch, b.branches[at], made)) }
}

function commonRecord(a: RecordShape, b: RecordShape, made: Pairs): RecordShape {
  const withA = made.get(a.fields) ?? new Map<unknown, RecordShape>()
  const known = withA.get(b.fields)
  if (known) return known
  const fields = new Map<string, ValueType>()
  const record: RecordShape = {
    kind: 'record',
    name: a.name === b.name ? a.name : undefined,
    fields,
    open: a.open || b.open,
  }
  made.set(a.fields, withA.set(b.fields, record))
  const fieldOf = ({ fields, open }: RecordShape, name: string): ValueType =>
    fields.get(name) ?? (open ? UNKNOWN : { kind: 'null' })
  for (const name of new Set([...a.fields.keys(), ...b.fields.keys()]))
    fields.set(name, commonType(fieldOf(a, name), fieldOf(b, name), made))
  return record
}

/** For people: `timestamp-micros`, `list<text>?`. A record within the type goes by its name, if it has one. */
export function typeText(type: ValueType, outermost = true): string {
  const inner = (held: ValueType): string => typeText(held, false)
  const mark = type.nullable ? '?' : ''
  switch (type.kind) {
    case 'double':
      return (type.float ? 'float' : 'double') + mark
    case 'decimal':
      return `decimal${type.scale === undefined ? '' : `(${type.scale})`}${mark}`
    case 'timestamp':
      return `${type.local ? 'local-' : ''}timestamp-${type.unit}${mark}`
    case 'time':
      return `time-${type.unit}${mark}`
    case 'list':
    case 'map':
      return `${type.kind}<${inner(type.items)}>${mark}`
    case 'union':
      return `(${type.branches.map(inner).join(' | ')})${mark}`
    case 'record': {
      if (!outermost && type.name !== undefined) return type.name + mark
      const fields = [...type.fields].map(
        ([name, held]) => `${name}: ${outermost || held.kind !== 'record' ? inner(held) : (held.name ?? 'record')}`,
      )
      return `{ ${[...fields, ...(type.open ? ['…'] : [])].join(', ')} }${mark}`
    }
    default:
      return type.kind + mark
  }
}
