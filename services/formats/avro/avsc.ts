/** avsc, with what it gets wrong put right: exact longs, checked ints, and counts and nesting that have bounds. */
import avsc, { type Options, type Type } from 'avsc/lib/types.js'
import utils from 'avsc/lib/utils.js'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { Attributes } from '../../engine/types/logical-types.js'
import { MAX_EMPTY_VALUES, MAX_NESTING, MAX_VALUES, tooDeep, tooManyValues } from './limits.js'
import { escapedName } from './names.js'

const { builtins } = avsc

export class EndsEarly extends BadValueError {
  constructor() {
    super('ends in the middle of an Avro value')
  }
}

/** avsc's cursor over bytes, refusing what avsc would read as some other value. */
export class StrictTap extends utils.Tap {
  private depth = 0
  private emptyValues = 0
  private values = 0

  private checkVarint(mostBytes: number, greatestLast: number): void {
    const last = this.pos + mostBytes - 1
    let at = this.pos
    while (at < last && this.buf[at] > 0x7f) at++
    if (at >= this.buf.length) throw new EndsEarly()
    if (at === last && this.buf[at] > greatestLast) throw new BadValueError('holds an Avro number that is out of range')
  }

  override readBoolean(): boolean {
    if (this.buf[this.pos] > 1) throw new BadValueError('holds an Avro boolean that is neither 0 nor 1')
    return super.readBoolean()
  }

  override readInt(): number {
    this.checkVarint(5, 0x0f)
    return super.readInt()
  }

  /** avsc calls this for lengths, counts and indexes. Values go through `unpackLongBytes`. */
  override readLong(): number {
    return this.readInt()
  }

  override unpackLongBytes(): Buffer {
    this.checkVarint(10, 0x01)
    return super.unpackLongBytes()
  }

  /** Left as bytes for the caller, who can name the field when they are not UTF-8. */
  override readString(): Buffer {
    return this.readBytes()
  }

  nested<T>(read: () => T): T {
    if (++this.depth > MAX_NESTING) throw tooDeep()
    const value = read()
    this.depth--
    return value
  }

  /** The items of an array or map. Nothing is allocated by a count: each item must be there to be read. */
  items<T>(read: () => T, valuesEach = 1): T[] {
    const items: T[] = []
    for (let count = this.readInt(); count !== 0; count = this.readInt()) {
      if (count < 0) this.readInt()
      // A count that the bytes cannot hold is for the items themselves to refuse.
      this.values += Math.min(Math.abs(count), this.buf.length - this.pos) * valuesEach
      if (this.values > MAX_VALUES) throw tooManyValues()
      for (let left = Math.abs(count); left > 0; left--) {
        const start = this.pos
        items.push(read())
        if (!this.isValid()) throw new EndsEarly()
        if (this.pos === start) this.emptyValues += valuesEach
        if (this.emptyValues > MAX_EMPTY_VALUES) {
          throw new BadValueError(`holds more than ${MAX_EMPTY_VALUES} values that take no bytes`)
        }
      }
    }
    return items
  }
}

const leastValuesOf = new WeakMap<Type, number>()

/** How many values the smallest value of a type is made of. Infinite for a record that must contain itself. */
export function leastValues(type: Type): number {
  if (type.fields === undefined) return 1
  if (!leastValuesOf.has(type)) {
    leastValuesOf.set(type, Number.POSITIVE_INFINITY)
    leastValuesOf.set(
      type,
      type.fields.reduce((sum, field) => sum + leastValues(field.type), 1),
    )
  }
  return leastValuesOf.get(type) as number
}

class BoundedArray extends builtins.ArrayType {
  override _read(tap: StrictTap): unknown[] {
    return tap.nested(() => tap.items(() => this.itemsType._read(tap), leastValues(this.itemsType)))
  }
}

/** Reads to entries, since assigning a `__proto__` key would replace an object's prototype. */
class BoundedMap extends builtins.MapType {
  override _read(tap: StrictTap): [Buffer, unknown][] {
    return tap.nested(() =>
      tap.items(() => [tap.readString(), this.valuesType._read(tap)], leastValues(this.valuesType)),
    )
  }
}

class BoundedUnion extends builtins.WrappedUnionType {
  override _read(tap: StrictTap): unknown {
    return tap.nested(() => super._read(tap))
  }
}

const BIGINT_LONG = {
  fromBuffer: (bytes: Buffer): bigint => bytes.readBigInt64LE(),
  toBuffer: (value: bigint): Buffer => {
    const bytes = Buffer.alloc(8)
    bytes.writeBigInt64LE(value)
    return bytes
  },
  fromJSON: BigInt,
  toJSON: String,
  isValid: (value: unknown): boolean => typeof value === 'bigint',
  compare: (a: bigint, b: bigint): number => Math.sign(Number(a - b)),
}

const CLASSES = new Map<unknown, typeof Type>([
  ['null', builtins.NullType],
  ['boolean', builtins.BooleanType],
  ['int', builtins.IntType],
  ['float', builtins.FloatType],
  ['double', builtins.DoubleType],
  ['string', builtins.StringType],
  ['bytes', builtins.BytesType],
  ['fixed', builtins.FixedType],
  ['enum', builtins.EnumType],
  ['array', BoundedArray],
  ['map', BoundedMap],
  ['record', builtins.RecordType],
  ['error', builtins.RecordType],
])

const declarations = new WeakMap<Type, Attributes>()

/** The JSON that declared a type, with the attributes that avsc drops. A union has none. */
export function declarationOf(type: Type): Attributes | undefined {
  return declarations.get(type)
}

const isListOfNames = (value: unknown): boolean =>
  Array.isArray(value) && value.every((name) => typeof name === 'string')

function forAvsc(declared: Attributes): Attributes {
  const { name, namespace, fields } = declared
  const names = [name, ...(Array.isArray(fields) ? fields.map((field) => field?.name) : [])]
  if (names.includes('__proto__')) throw new Error('the name __proto__ is reserved in JavaScript')
  if (Array.isArray(fields) && !fields.every((field) => isListOfNames(field?.aliases ?? []))) {
    throw new Error("a field's aliases are an array of names")
  }
  const escapedList = (list: unknown): unknown => (Array.isArray(list) ? list.map(escapedName) : list)
  return {
    ...declared,
    name: escapedName(name),
    namespace: String(name).includes('.') ? undefined : escapedName(namespace),
    aliases: escapedList(declared.aliases),
    symbols: escapedList(declared.symbols),
    default: escapedName(declared.default),
    // avsc wants a union's default in its first branch, as Avro 1.12 no longer does, and knows no logical types.
    fields: Array.isArray(fields)
      ? fields.map((field) => ({ ...field, name: escapedName(field?.name), default: undefined }))
      : fields,
  }
}

function typeHook(schema: unknown, options: Options): Type | undefined {
  if (typeof schema === 'string')
    return escapedName(schema) === schema ? undefined : avsc.Type.forSchema(escapedName(schema), options)
  if (Array.isArray(schema) && schema.length > 0) return new BoundedUnion(schema, options)
  // The specification allows a union of nothing, and avsc's constructor does not.
  if (Array.isArray(schema)) return Object.create(new BoundedUnion(['null'], options), { types: { value: [] } })
  if (typeof schema !== 'object') throw new Error(`a type is missing, or is not a type: ${schema}`)
  const declared = schema as Attributes
  const Class = CLASSES.get(declared.type)
  if (!Class && declared.type !== 'long') return avsc.Type.forSchema(declared.type, options)
  const type = Class ? new Class(forAvsc(declared), options) : builtins.LongType.__with(BIGINT_LONG)
  declarations.set(type, declared)
  return type
}

/** Parses and validates. Unions come wrapped, strings as bytes, longs as bigints and maps as entries. */
export function parseWithAvsc(schema: unknown): Type {
  const registry = Object.create(null)
  return avsc.Type.forSchema(schema, { typeHook, registry, noAnonymousTypes: true, omitRecordMethods: true })
}
