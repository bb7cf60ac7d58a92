import { type AvroType, nameOf, typesWithin } from './types.js'

const EMPTY = 0xc15d213aa4d7a795n

/** The specification's Parsing Canonical Form. */
export function canonicalForm(type: AvroType): string {
  return JSON.stringify(type.avsc.schema())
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

/** Whether the same bytes mean the same under both. The canonical form alone leaves logical types out. */
export function sameEncoding(a: AvroType, b: AvroType): boolean {
  const meaning = (type: AvroType): string => [...typesWithin(type)].map(nameOf).join()
  return canonicalForm(a) === canonicalForm(b) && meaning(a) === meaning(b)
}
