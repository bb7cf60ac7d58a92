import { unescapedName } from './names.js'
import { type AvroType, childrenOf, isScalar, nameOf, typesWithin } from './types.js'

const EMPTY = 0xc15d213aa4d7a795n

/** The specification's Parsing Canonical Form. */
export function canonicalForm(type: AvroType): string {
  return unescapedName(JSON.stringify(type.avsc.schema()))
}

/** CRC-64-AVRO of the canonical form, little-endian, as single-object encoding writes it. */
export function fingerprintOf(type: AvroType): Buffer {
  let crc = EMPTY
  for (const byte of Buffer.from(canonicalForm(type))) {
    crc ^= BigInt(byte)
    for (let bit = 0; bit < 8; bit++) crc = (crc >> 1n) ^ (crc & 1n ? EMPTY : 0n)
  }
  const bytes = Buffer.alloc(8)
  bytes.writeBigUInt64LE(crc)
  return bytes
}

/** What its fields' bytes mean where the canonical form does not tell: `at: timestamp-micros`. */
export function meaningsOf(type: AvroType): string[] {
  const scalarsOf = (held: AvroType): AvroType[] =>
    held.kind === 'record' ? [] : isScalar(held) ? [held] : childrenOf(held).flatMap(scalarsOf)
  const unitOf = (held: AvroType): string[] => {
    const logical = isScalar(held) ? held.logical : undefined
    if (logical?.name === 'decimal') return [`a scale of ${logical.scale}`]
    return logical && 'unit' in logical ? [logical.unit] : []
  }
  return [...typesWithin(type)].flatMap((record) =>
    record.kind === 'record'
      ? record.fields.map(({ name, type: held }) => `${name}: ${scalarsOf(held).flatMap(unitOf).join(', ')}`)
      : [],
  )
}

/** Of two schemas with one fingerprint: how a field's unit or scale differs, if both state one and they do. */
export function meaningChange(before: readonly string[], after: readonly string[]): string | undefined {
  const at = before.findIndex(
    (meaning, index) => meaning !== after[index] && !meaning.endsWith(': ') && !after[index].endsWith(': '),
  )
  return at < 0
    ? undefined
    : `${before[at].replace(': ', ' has ')} in the one and ${after[at].replace(/^.*?: /, '')} in the other`
}

/** Whether the same bytes mean the same under both. The canonical form alone leaves logical types out. */
export function sameEncoding(a: AvroType, b: AvroType): boolean {
  const meaning = (type: AvroType): string => [...typesWithin(type)].map(nameOf).join()
  return canonicalForm(a) === canonicalForm(b) && meaning(a) === meaning(b)
}
