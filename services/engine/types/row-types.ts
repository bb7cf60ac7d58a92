/** The type of each step's rows, carried from the sources through every step that is not a function of the user's. */
import type { Aggregation } from '../aggregates/aggregation.js'
import { WINDOW_FIELDS } from '../aggregates/result-rows.js'
import { withMessageField } from '../plan/message-field.js'
import { isKeyed, windowOf } from '../plan/step-queries.js'
import type {
  AggregateStep,
  FieldType,
  JoinStep,
  KeyedStep,
  SourceStep,
  Step,
  TableAggregateStep,
  TableJoinStep,
} from '../plan/steps.js'
import type { RowTypeLookup } from './row-type-lookup.js'
import { typeOfSchema } from './schema-type.js'
import {
  asRecord,
  commonType,
  EPOCH_MILLIS,
  isNumberType,
  isTemporal,
  orNull,
  recordType,
  typeAt,
  UNKNOWN,
  type ValueType,
} from './value-type.js'

const CONVERTED: Readonly<Record<FieldType, ValueType>> = {
  string: { kind: 'text' },
  number: { kind: 'double' },
  integer: { kind: 'integer' },
  long: { kind: 'long', big: true },
  decimal: { kind: 'decimal' },
  boolean: { kind: 'boolean' },
  timestamp: EPOCH_MILLIS,
}

const passesAtOnce = ({ kind }: Step): boolean => ['filter', 'convert', 'versions', 'sink'].includes(kind)

export class RowTypes implements RowTypeLookup {
  /** The sources whose files state no type: whether they hold only text, as CSV does, any values, or no rows at all. */
  readonly untypedFiles = new Map<string, 'text' | 'any' | 'empty'>()
  private readonly known = new Map<string, ValueType>()
  private readonly handedOn = new Map<string, ValueType>()
  private readonly ofInputs = new Map<string, ValueType>()
  private readonly ofLatest = new Map<string, ValueType>()
  private readonly derived = new WeakMap<ValueType, Map<string, ValueType>>()
  private readonly extended = new Map<object, WeakMap<ValueType, ValueType>>()
  private version = 0

  /** Steps may be added to the list later. */
  constructor(readonly steps: readonly Step[]) {}

  /** What a step gives, or a sink is given, in every task and at every time. */
  of(id: string): ValueType {
    const type = this.known.get(id) ?? this.derive(this.stepOf(id), (input) => this.of(input))
    this.known.set(id, type)
    return type
  }

  /**
   * As `of`, if each function hands on by name the fields that it is given. It tells a text's meaning, and not that a value is one.
   * `likelyTypeOf` would not do: it gives an undeclared field the type of its namesake on the other side of a join.
   */
  throughFunctions(id: string): ValueType {
    const known = this.handedOn.get(id)
    if (known) return known
    const step = this.stepOf(id)
    const own = this.derive(step, (input) => this.throughFunctions(input))
    const isFunction = own.kind === 'unknown' && step.inputs.length === 1
    const type = isFunction ? withInnerFields(this.throughFunctions(step.inputs[0])) : own
    this.handedOn.set(id, type)
    return type
  }

  /** For a source with no schema: the type that its whole input states. Every thread is told, before it reads. */
  learnInput(source: string, type: ValueType): void {
    this.ofInputs.set(source, type)
    this.known.clear()
    this.handedOn.clear()
    this.version++
  }

  /** The same for the records that come next, as a message's own schema or a merge's input tells. It holds only until they wait. */
  learnRecords(source: string, type: ValueType): void {
    if (this.ofLatest.get(source) === type) return
    this.ofLatest.set(source, type)
    this.version++
  }

  /** Gives what `make` makes of the type of the row that is passing a step. It is made again only for another type. */
  follow<T>(id: string, make: (type: ValueType) => T): () => T {
    const made = new WeakMap<ValueType, T>()
    let version = -1
    let current: T
    return () => {
      if (version === this.version) return current
      version = this.version
      const type = this.passing(id)
      if (!made.has(type)) made.set(type, make(type))
      current = made.get(type) as T
      return current
    }
  }

  /** Whether the type of a step's rows is told record by record. */
  varies(id: string): boolean {
    const step = this.stepOf(id)
    if (step.kind === 'source') return step.schema === undefined && !this.ofInputs.has(id)
    if (step.kind !== 'merge') return passesAtOnce(step) && this.varies(step.inputs[0])
    // Beside the rows of a function, whose times stay counts, the others' must stay counts too.
    const others = step.inputs.filter((input) => !this.varies(input))
    return others.length < step.inputs.length && others.every((input) => !asRecord(this.of(input)).open)
  }

  /** What a step would give if one of its inputs were of another type. */
  supposing(step: Step, input: string, type: ValueType): ValueType {
    return this.derive(step, (id) => (id === input ? type : this.of(id)))
  }

  /** The source or aggregate that a table's rows come from. */
  tableBefore(id: string): string {
    const step = this.stepOf(id)
    return step.kind === 'source' || isKeyed(step) ? id : this.tableBefore(step.inputs[0])
  }

  private passing(id: string): ValueType {
    const step = this.stepOf(id)
    if (step.kind === 'source' && step.schema === undefined)
      return this.ofInputs.has(id) || !this.ofLatest.has(id) ? this.of(id) : this.latestOf(step)
    if (step.kind === 'merge' && this.ofLatest.has(id)) return this.ofLatest.get(id) as ValueType
    if (!passesAtOnce(step)) return this.of(id)
    // Types may take turns row by row, and what is made of one is found by its identity.
    const input = this.passing(step.inputs[0])
    const derived = this.derived.get(input) ?? new Map<string, ValueType>()
    if (!derived.has(id))
      this.derived.set(
        input,
        derived.set(
          id,
          this.derive(step, () => input),
        ),
      )
    return derived.get(id) as ValueType
  }

  private latestOf({ id, meta }: SourceStep): ValueType {
    const rows = this.ofLatest.get(id) as ValueType
    if (meta === undefined) return rows
    const made = this.extended.get(meta) ?? new WeakMap<ValueType, ValueType>()
    if (!made.has(rows)) this.extended.set(meta, made.set(rows, withMessageField(rows, meta)))
    return made.get(rows) as ValueType
  }

  private stepOf(id: string): Step {
    return this.steps.find((step) => step.id === id) as Step
  }

  private derive(step: Step, typeOf: (id: string) => ValueType): ValueType {
    const [input, other] = step.inputs.map(typeOf)
    if ('traits' in step) return step.traits.rowType === 'input' ? input : step.traits.rowType
    switch (step.kind) {
      case 'source':
        return withMessageField(
          step.schema ? typeOfSchema(step.schema.avro) : (this.ofInputs.get(step.id) ?? UNKNOWN),
          step.meta,
        )
      case 'sink':
      case 'filter':
      case 'sort':
      case 'latest':
      case 'rekey':
      case 'versions':
        return input
      case 'changes':
        return recordType(['before', 'after'].map((name) => [name, orNull(input)]))
      case 'top':
        return extended(input, [['rank', { kind: 'integer' }]])
      case 'map':
      case 'flatMap':
      case 'groups':
        return UNKNOWN
      case 'reshape':
        return typeOfSchema(step.schema.avro)
      case 'convert':
        return extended(
          input,
          Object.entries(step.types).map(([name, declared]) => {
            const type = CONVERTED[declared.replace('?', '') as FieldType]
            return [name, declared.endsWith('?') ? orNull(type) : type]
          }),
        )
      case 'call':
        return extended(input, [[step.as, UNKNOWN]])
      case 'merge':
        return step.inputs.map(typeOf).reduce((a, b) => commonType(a, b))
      case 'aggregate':
      case 'tableAggregate':
        return aggregated(step, input)
      case 'join':
      case 'tableJoin':
        return joined(step, input, other)
    }
  }
}

type Member = readonly [name: string, type: ValueType]

function extended(type: ValueType, added: readonly Member[]): ValueType {
  const { fields, open } = asRecord(type)
  return recordType([...fields, ...added], open)
}

/** A function often lifts the fields of a join's match. Where the row has fields of no known type, a name may as well be one of those. */
function withInnerFields(type: ValueType): ValueType {
  const { fields, open } = asRecord(type)
  const inner = open ? [] : [...fields.values()].flatMap((held) => [...asRecord(held).fields])
  return recordType([...inner, ...fields], true)
}

function boundsOf(step: KeyedStep): Member[] {
  return windowOf(step) ? WINDOW_FIELDS.map((name) => [name, EPOCH_MILLIS]) : []
}

function aggregated(step: AggregateStep | TableAggregateStep, input: ValueType): ValueType {
  const spread = step.kind === 'aggregate' && step.spread
  const keys = step.keys[0].map((name): Member => [name, typeAt(input, name) ?? UNKNOWN])
  const columns = spread ? [] : step.columns.map((name, at): Member => [name, resultOf(step.aggregations[at], input)])
  return recordType([...keys, ...boundsOf(step), ...columns], spread)
}

/** Whether an aggregate gives a double that lies among its values. */
export const isMiddle = (kind: string): boolean => kind === 'avg' || kind.startsWith('percentile')

function resultOf({ kind, field, by, where }: Aggregation, input: ValueType): ValueType {
  const value = field === undefined ? input : (typeAt(input, field) ?? UNKNOWN)
  const mayLack = value.nullable || where || value.kind === 'unknown'
  const like = (type: ValueType): ValueType => (mayLack ? orNull(type) : type)
  if (by !== undefined || kind === 'collect') return { kind: 'list', items: { ...value, nullable: false } }
  if (kind === 'count' || kind === 'countDistinct' || kind === 'approxCountDistinct') return { kind: 'integer' }
  if (isMiddle(kind) && isTemporal(value))
    return like({ ...value, ...(value.kind !== 'date' && { big: false }), stored: undefined })
  if (kind === 'avg' || (kind === 'sum' && value.kind === 'double')) return like({ kind: 'double' })
  if (kind === 'variance' || kind === 'stddev') return orNull({ kind: 'double' })
  if (/^(?:approxP|p)ercentile/.test(kind)) return like({ kind: 'double' })
  if ((kind === 'min' || kind === 'max') && value.kind === 'text') return like(value)
  if (kind === 'first' || kind === 'last') return like(value)
  if (kind === 'custom') return UNKNOWN
  if (kind === 'sum' && isNumberType(value)) return like({ ...value, stored: undefined })
  return isNumberType(value) || (kind !== 'sum' && isTemporal(value)) ? like(value) : UNKNOWN
}

function joined(step: JoinStep | TableJoinStep, left: ValueType, right: ValueType): ValueType {
  const { as, gives } = step
  const nulled = gives.right ? [...asRecord(left).fields].map(([name, type]): Member => [name, orNull(type)]) : []
  const match: Member[] = as === undefined ? [] : [[as, gives.left ? orNull(right) : right]]
  return extended(left, [...nulled, ...match, ...boundsOf(step)])
}
