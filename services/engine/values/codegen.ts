/** Straight-line code for one row shape runs several times faster than a loop over field names. */

/** Compiles `body`, which returns the result, with each binding in scope under its name. */
export function generate<T>(bindings: Readonly<Record<string, unknown>>, body: string): T {
  return new Function(...Object.keys(bindings), `'use strict'\n${body}`)(...Object.values(bindings))
}

/** A field's value, null-safe for names that every object inherits, such as `constructor`. */
export function fieldCode(object: string, name: string): string {
  const quoted = JSON.stringify(name)
  return name in Object.prototype
    ? `(Object.hasOwn(${object}, ${quoted}) ? ${object}[${quoted}] : undefined)`
    : `${object}[${quoted}]`
}

/** Whether code that was made for these names fits the object. It allocates nothing. */
export function hasFields(object: object, names: readonly string[]): boolean {
  let count = 0
  for (const name in object) if (name !== names[count++]) return false
  return count === names.length
}

/** Code that appends fixed bytes to the ByteWriter `out`, four at a time. */
export function appendingCode(fixed: Buffer | string): string {
  const bytes = Buffer.from(fixed)
  const padded = Buffer.concat([bytes], Math.ceil(bytes.length / 4) * 4)
  const stores = Array.from(
    { length: padded.length / 4 },
    (_, word) => `view.setInt32(length + ${word * 4}, ${padded.readInt32LE(word * 4)}, true);`,
  )
  return `{ out.reserve(${padded.length}); const { view, length } = out; ${stores.join(' ')} out.length = length + ${bytes.length}; }`
}

type FieldCodes = readonly (readonly [name: string, code: string])[]

/** Names come from users, so they are quoted, and `__proto__` is computed to stay a plain field. */
function plainLiteralCode(fields: FieldCodes): string {
  const keyCode = (name: string): string => (name === '__proto__' ? '["__proto__"]' : JSON.stringify(name))
  return `{ ${fields.map(([name, code]) => `${keyCode(name)}: ${code}`).join(', ')} }`
}

const MOST_SAMPLES = 1024
/** They keep their hidden classes alive. */
const samples = new Map<string, unknown>()

/**
 * Literals that begin with the same names share hidden classes. When a field that has held only small integers is given a double,
 * V8 replaces the class, but compiled code goes on making objects of the old one, each of which is then converted at great cost.
 * An aggregate's first result does that to the `map` before it. A field that has held null too takes any value.
 */
function widenFields(fields: FieldCodes): void {
  const code = plainLiteralCode(fields.map(([name]) => [name, 'value']))
  if (samples.size < MOST_SAMPLES && !samples.has(code))
    samples.set(code, generate({}, `return [null, 0].map((value) => (${code}))`))
}

/** An object literal. */
export function literalCode(fields: FieldCodes): string {
  widenFields(fields)
  return plainLiteralCode(fields)
}

/** The value that a user's name for a field stands for: the field of that very name, or else a path such as `user.id`. */
export function pathCode(object: string, path: string): string {
  const whole = fieldCode(object, path)
  const dot = path.indexOf('.')
  if (dot <= 0) return whole
  const inner = `((inner) => typeof inner === 'object' && inner !== null ? ${pathCode('inner', path.slice(dot + 1))} : undefined)`
  return `(${whole} !== undefined ? ${whole} : ${inner}(${fieldCode(object, path.slice(0, dot))}))`
}

export function fieldReader(path: string): (row: object) => unknown {
  return generate({}, `return (row) => ${pathCode('row', path)}`)
}

/** Makes rows with these fields from their values. */
export function rowMaker(names: readonly string[]): (values: readonly unknown[]) => Record<string, unknown> {
  return generate({}, `return (values) => (${literalCode(names.map((name, index) => [name, `values[${index}]`]))})`)
}
