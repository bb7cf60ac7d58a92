// Random schemas, each with a generator of the values that a reader of it gives.
import fc from 'fast-check'
import { Decimal } from 'tidemark'

export interface Typed {
  /** Takes a source of unused names, since shrinking may put one named type in two places. */
  json: (name: () => string) => any
  values: fc.Arbitrary<unknown>
  /** Two branches of one family could not be told apart in a plain union. */
  family: string
}

const edges = [
  0n,
  63n,
  64n,
  2n ** 27n,
  2n ** 31n,
  2n ** 48n,
  2n ** 52n,
  2n ** 53n,
  2n ** 55n,
  2n ** 62n,
  2n ** 63n - 2n,
]
const longs = fc.oneof(
  fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
  fc
    .tuple(fc.constantFrom(...edges), fc.bigInt(-1n, 1n), fc.constantFrom(1n, -1n))
    .map(([n, by, sign]) => (n + by) * sign),
)
const text = fc.oneof(fc.string(), fc.string({ unit: 'binary', maxLength: 80, size: 'max' }))
const bytes = (size?: number) => fc.uint8Array({ minLength: size, maxLength: size }).map((array) => Buffer.from(array))
const decimals = (digits: bigint, scale: number) =>
  fc.bigInt(1n - 10n ** digits, 10n ** digits - 1n).map((n) => new Decimal(n, scale))
const between = (min: number, max: number) => fc.integer({ min, max })
const noMinusZero = (numbers: fc.Arbitrary<number>) => numbers.map((n) => n + 0)

const scalar = (family: string, json: any, values: fc.Arbitrary<unknown>): Typed => ({
  family,
  values,
  json: (name) => (json.type === 'fixed' || json.type === 'enum' ? { ...json, name: name() } : json),
})

const SCALARS = [
  scalar('null', 'null', fc.constant(null)),
  scalar('boolean', 'boolean', fc.boolean()),
  scalar('number', 'int', fc.integer()),
  scalar('number', 'long', longs),
  scalar('number', { type: 'long', tsType: 'number' }, fc.maxSafeInteger()),
  scalar('number', 'float', noMinusZero(fc.float())),
  scalar('number', 'double', noMinusZero(fc.double())),
  scalar('text', 'string', text),
  scalar('text', 'bytes', bytes()),
  scalar('text', { type: 'fixed', size: 3 }, bytes(3)),
  scalar('text', { type: 'enum', symbols: ['A', 'B', 'C'] }, fc.constantFrom('A', 'B', 'C')),
  scalar('text', { type: 'fixed', size: 16, logicalType: 'uuid' }, fc.uuid()),
  scalar('number', { type: 'int', logicalType: 'date' }, between(-7e5, 2.9e6)),
  scalar('number', { type: 'int', logicalType: 'time-millis' }, between(0, 86_399_999)),
  scalar('number', { type: 'long', logicalType: 'time-micros' }, between(0, 86_399_999_999)),
  scalar('number', { type: 'long', logicalType: 'timestamp-millis' }, between(-6e13, 2.5e14)),
  scalar('number', { type: 'long', logicalType: 'local-timestamp-micros' }, fc.maxSafeInteger()),
  scalar('number', { type: 'long', logicalType: 'timestamp-nanos' }, longs),
  scalar('number', { type: 'bytes', logicalType: 'decimal', precision: 30, scale: 2 }, decimals(30n, 2)),
  scalar('number', { type: 'fixed', size: 4, logicalType: 'decimal', precision: 9, scale: 9 }, decimals(9n, 9)),
  scalar('number', { type: 'bytes', logicalType: 'big-decimal' }, decimals(200n, 70)),
  scalar(
    'object',
    { type: 'fixed', size: 12, logicalType: 'duration' },
    fc
      .tuple(fc.nat(), fc.nat(), between(0, 2 ** 32 - 1))
      .map(([months, days, milliseconds]) => ({ months, days, milliseconds })),
  ),
]

const FIELD_NAMES = ['a', 'b', 'constructor', 'toString', 'p', 'class', 'length']

function recordOf(fields: Typed[]): Typed {
  return {
    family: 'object',
    json: (name) => ({
      type: 'record',
      name: name(),
      fields: fields.map((field, at) => ({ name: FIELD_NAMES[at], type: field.json(name) })),
    }),
    values: fc
      .tuple(...fields.map(({ values }) => values))
      .map((values) => Object.fromEntries(values.map((value, at) => [FIELD_NAMES[at], value]))),
  }
}

const arrayOf = (items: Typed): Typed => ({
  family: 'array',
  json: (name) => ({ type: 'array', items: items.json(name) }),
  values: fc.array(items.values, { maxLength: 3 }),
})

const mapOf = (items: Typed): Typed => ({
  family: 'object',
  json: (name) => ({ type: 'map', values: items.json(name) }),
  values: fc
    .array(fc.tuple(fc.oneof(text, fc.constant('__proto__')), items.values), { maxLength: 3 })
    .map(Object.fromEntries),
})

/** Numbers and text can both be JSON strings, so a union has one or the other. */
function unionOf(branches: Typed[]): Typed {
  const kept = [...new Map(branches.map((branch) => [branch.family.replace('text', 'number'), branch])).values()]
  return {
    family: 'union',
    json: (name) => kept.map((branch) => branch.json(name)),
    values: fc.oneof(...kept.map(({ values }) => values)),
  }
}

function types(depth: number, unions = true): fc.Arbitrary<Typed> {
  const scalars = fc.constantFrom(...SCALARS)
  if (depth === 0) return scalars
  const branches = fc.array(fc.oneof(fc.constant(SCALARS[0]), types(depth - 1, false)), { minLength: 1, maxLength: 3 })
  return fc.oneof(
    { arbitrary: scalars, weight: 3 },
    types(depth - 1).map(arrayOf),
    types(depth - 1).map(mapOf),
    fc.array(types(depth - 1), { maxLength: 3 }).map(recordOf),
    ...(unions ? [branches.map(unionOf)] : []),
  )
}

/** A record schema with a few of its rows. */
export const schemasWithRows = fc
  .array(types(3), { minLength: 1, maxLength: FIELD_NAMES.length })
  .map(recordOf)
  .chain(({ json, values }) => {
    let names = 0
    return fc.record({
      json: fc.constant(json(() => `T${names++}`)),
      rows: fc.array(values, { minLength: 3, maxLength: 3 }),
    })
  })
