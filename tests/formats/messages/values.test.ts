import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { avro, BadValueError, json, UsageError } from 'tidemark'
import { afterAll, expect, test } from 'vitest'
import { Trade } from '../../../schemas/index.js'
import { MessageCodecs, type MessageShape } from '../../../services/formats/messages/codecs.js'
import { field, hex, record, written } from '../avro/support.js'

const folder = mkdtempSync(join(tmpdir(), 'tidemark-messages-'))
afterAll(() => rmSync(folder, { recursive: true }))

const trade = { symbol: 'IBM', ts: 1_381_152_600_000, price: 181.9, size: 100 }
const schema = Trade.avro
const codecs = new MessageCodecs({ schemaFolders: [] })

async function messageOf(shape: MessageShape, row: any = trade) {
  const { encode } = await codecs.encoder('trades', shape)
  return written((out) => encode(row, out))
}

function read(shape: MessageShape, bytes: Buffer, from = codecs) {
  return from.decoder(shape).decode(Buffer.concat([hex('ffff'), bytes, hex('ff')]), 2, bytes.length + 2)
}

test.each([
  ['single-object', { schema }],
  ['bare', { schema, format: avro({ framing: 'bare' }) }],
  ['JSON', { schema, format: json() }],
  ['JSON with no schema', {}],
  ['the default, when the format is for files', { schema, format: { medium: 'file', kind: 'csv' } as const }],
])('a row comes back from %s', async (_, shape) => {
  expect(read(structuredClone(shape), await messageOf(shape))).toEqual(trade)
  expect(() => read(shape, Buffer.alloc(0))).toThrow(new BadValueError('has zero bytes'))
})

test('a value with a wrong first byte is one bad record between two good ones', async () => {
  const good = await messageOf({ schema })
  const bad = Buffer.concat([hex('c4'), good.subarray(1)])
  const decoder = codecs.decoder({ schema })
  expect(decoder.decode(good, 0, good.length)).toEqual(trade)
  expect(() => decoder.decode(bad, 0, bad.length)).toThrow(BadValueError)
  expect(decoder.decode(good, 0, good.length)).toEqual(trade)
})

test('a wrong format names the option that fixes it', async () => {
  const bare = { schema, format: avro({ framing: 'bare' }) }
  const [asJson, asBare, asSingle] = await Promise.all([{}, bare, { schema }].map((shape) => messageOf(shape)))
  const asConfluent = Buffer.concat([hex('00 00000007'), asBare])
  const withRegistry = new MessageCodecs({ registry: { url: 'http://127.0.0.1:1', register: true } })
  for (const shape of [{ schema }, bare]) expect(() => read(shape, asJson)).toThrow('format: json()')
  for (const shape of [{ schema }, bare, {}]) expect(() => read(shape, asConfluent)).toThrow('--registry URL')
  for (const shape of [{ schema }, { schema, format: json() }])
    expect(() => read(shape, asBare)).toThrow("framing: 'bare'")
  expect(() => read({}, asSingle)).toThrow("a schema and format: avro({ framing: 'single-object' })")
  expect(() => read({ schema }, asSingle, withRegistry)).toThrow("framing: 'single-object'")
  expect(() => read({ format: json() }, asConfluent, withRegistry)).toThrow("framing: 'confluent'")
})

test("a writer's schema is found by its fingerprint in a folder below schemas", async () => {
  const old = record({ id: 'int' })
  const current = record({ id: 'long', note: field('string', { default: 'none' }) })
  const [before, after] = [await messageOf({ schema: old }, { id: 7 }), await messageOf({ schema: current }, { id: 8 })]
  expect(() => read({ schema: current }, before)).toThrow(/fingerprint [\da-f]{16}\. Put its \.avsc file in schemas/)

  mkdirSync(join(folder, 'old'))
  writeFileSync(join(folder, 'r.avsc'), JSON.stringify(current))
  writeFileSync(join(folder, 'old', 'r.avsc'), JSON.stringify(old))
  const decoder = new MessageCodecs({ schemaFolders: [folder] }).decoder({ schema: current })
  expect([before, after, before].map((bytes) => decoder.decode(bytes, 0, bytes.length).id)).toEqual([7n, 8n, 7n])
  expect(decoder.decode(before, 0, before.length).note).toBe('none')
})

test('a row that does not fit leaves nothing behind, not even its framing', async () => {
  for (const format of [avro(), json()]) {
    const { encode } = await codecs.encoder('trades', { schema, format })
    expect(written((out) => expect(() => encode({ ...trade, size: 1.5 }, out)).toThrow(/^size: /))).toHaveLength(0)
  }
})

test('a format that cannot work is refused before any record', async () => {
  expect(() => avro({ framing: 'raw' as any })).toThrow(UsageError)
  expect(() => codecs.decoder({ schema, format: avro({ framing: 'confluent' }) })).toThrow('--registry')
  expect(() => codecs.decoder({ format: avro({ framing: 'bare' }) })).toThrow(UsageError)
  await expect(codecs.encoder('trades', { format: avro() })).rejects.toThrow(UsageError)
})
