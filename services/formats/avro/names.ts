/**
 * Java and Debezium write names that the specification does not allow, such as `shop-db`, `Outer$Inner` and `größe`. avsc
 * refuses them, and makes code of names, so it is given an escaped spelling of each.
 */

export function escapedName<Name>(name: Name): Name | string {
  if (typeof name !== 'string') return name
  return name.replace(/[^\w.]|(?<=^|\.)\d/g, (character) => `__x${character.charCodeAt(0).toString(16)}__`)
}

export function unescapedName(text: string): string {
  return text.replace(/__x([\da-f]{1,4})__/g, (_, code) => String.fromCharCode(Number.parseInt(code, 16)))
}

/** Whether Java takes it for the name of a type, a field or a symbol. Namespaces and aliases are not held to this. */
export function isJavaName(name: string): boolean {
  return /^[\p{L}_][\p{L}\p{Nd}_]*$/u.test(name)
}

/** Before the name of a record's copy that has a message field. The copy stands for the record, in `$type` too. */
export const OUTERMOST = 'tidemark.dump.'

export function unqualified(name: string): string {
  return name.slice(name.lastIndexOf('.') + 1)
}
