/** What comes before Avro bytes in a message, and what to tell a user whose topic has another format than the source. */
import type { Framing } from './formats.js'

export const CONFLUENT_BYTES = 5
export const SINGLE_OBJECT_BYTES = 10

export function isConfluent(bytes: Buffer, start: number, end: number): boolean {
  return end - start >= CONFLUENT_BYTES && bytes[start] === 0
}

export function isSingleObject(bytes: Buffer, start: number, end: number): boolean {
  return end - start >= SINGLE_OBJECT_BYTES && bytes[start] === 0xc3 && bytes[start + 1] === 0x01
}

export function confluentHeader(id: number): Buffer {
  const header = Buffer.alloc(CONFLUENT_BYTES)
  header.writeInt32BE(id, 1)
  return header
}

export function singleObjectHeader(fingerprint: Buffer): Buffer {
  return Buffer.concat([Buffer.of(0xc3, 0x01), fingerprint])
}

export type Encoding = Framing | 'json'

export function looksLikeJson(bytes: Buffer, start: number, end: number): boolean {
  return /^\s*(?:\{\s*["}]|\[\s*\{)/.test(bytes.toString('latin1', start, Math.min(end, start + 64)))
}

export interface Setting {
  readonly hasSchema: boolean
  readonly hasRegistry: boolean
}

/** The reason for a record that seems to be `found`, with the option that reads it. */
export function wrongFormat(found: Encoding, { hasSchema, hasRegistry }: Setting): string {
  switch (found) {
    case 'json':
      return 'looks like JSON. Give the source format: json()'
    case 'confluent':
      return `looks like Avro in Confluent's framing. ${hasRegistry ? "Give the source format: avro({ framing: 'confluent' })" : 'Give --registry URL'}`
    case 'single-object':
      return `looks like Avro in single-object encoding. Give the source ${hasSchema ? '' : 'a schema and '}format: avro({ framing: 'single-object' })`
    case 'bare':
      return "looks like Avro with no framing. Give the source format: avro({ framing: 'bare' })"
  }
}
