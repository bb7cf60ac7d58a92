// The market's records as another client would write and read them: stock avsc, and none of our codecs.
import { readFileSync } from 'node:fs'
import avsc from 'avsc'

const EMPTY = 0xc15d213aa4d7a795n

/** CRC-64-AVRO of the canonical form, a bit at a time. */
function fingerprint(canonical: string): Buffer {
  let value = EMPTY
  for (const byte of Buffer.from(canonical)) {
    value ^= BigInt(byte)
    for (let bit = 0; bit < 8; bit++) value = (value >> 1n) ^ (value & 1n ? EMPTY : 0n)
  }
  const bytes = Buffer.alloc(8)
  bytes.writeBigUInt64LE(value)
  return bytes
}

const SCHEMA_FOLDERS = {
  trade: '../schemas',
  quote: '../schemas',
  candle: '../schemas',
  'quoted-trade': '../schemas',
  total: '.',
}

export type MarketSchema = keyof typeof SCHEMA_FOLDERS

export function singleObjectCodec(name: MarketSchema) {
  const json = JSON.parse(readFileSync(new URL(`${SCHEMA_FOLDERS[name]}/${name}.avsc`, import.meta.url), 'utf8'))
  const fields = json.fields.map(({ name, type }: any) => ({ name, type: type.type ?? type }))
  const canonical = JSON.stringify({ name: `${json.namespace}.${json.name}`, type: 'record', fields })
  const header = Buffer.concat([Buffer.of(0xc3, 0x01), fingerprint(canonical)])
  const type = avsc.Type.forSchema(json)
  return {
    header,
    type,
    encode: (row: object): Buffer => Buffer.concat([header, type.toBuffer(row)]),
    decode(value: Buffer | null): any {
      if (!value?.subarray(0, header.length).equals(header)) throw new Error(`Not a single-object ${json.name}`)
      return { ...type.fromBuffer(value.subarray(header.length)) }
    },
  }
}
