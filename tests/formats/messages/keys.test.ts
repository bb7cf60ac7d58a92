import { avro, Decimal, schema as declare, UsageError } from 'tidemark'
import { expect, test } from 'vitest'
import { MessageCodecs } from '../../../services/formats/messages/codecs.js'
import { hex, record, written } from '../avro/support.js'

const codecs = new MessageCodecs({ schemaFolders: [] })
const schema = record({
  code: 'string',
  id: 'long',
  on: 'boolean',
  at: { type: 'long', logicalType: 'timestamp-millis' },
  price: { type: 'bytes', logicalType: 'decimal', precision: 22, scale: 2 },
  raw: 'bytes',
  maybe: ['null', 'int'],
})

async function keyOf(fields: string[], values: unknown[], format?: any) {
  const { encodeKey } = await codecs.encoder('t', { schema, format }, fields)
  let present = false
  const bytes = written((out) => {
    present = encodeKey(values, out)
  })
  return present ? bytes : null
}

const valuesOf = (fields: string[], key: Buffer, shape: any = { schema }) =>
  codecs.keyDecoder(shape, fields).decode(key, 0, key.length)

test.each([
  [['code'], ['007'], '007'],
  [['code'], [''], ''],
  [['code'], ['"é"'], '"é"'],
  [['id'], [9007199254740993n], '9007199254740993'],
  [['id'], [-4503599627370497n], '-4503599627370497'],
  [['on'], [true], 'true'],
  [['at'], [1381152600000], '1381152600000'],
  [['price'], [Decimal.from('12345678901234567890.10')], '12345678901234567890.10'],
  [['raw'], [hex('ff00')], '/wA='],
  [['code', 'id', 'maybe'], ['a,b', 9007199254740993n, null], '["a,b",9007199254740993,null]'],
])('the string key of %j', async (fields, values, text) => {
  expect(String(await keyOf(fields, values))).toBe(text)
  expect(valuesOf(fields, Buffer.from(text))).toEqual(values)
})

test('a null key is no key', async () => {
  expect(await keyOf(['maybe'], [null])).toBeNull()
  expect(await keyOf([], [])).toBeNull()
  expect(await keyOf(['maybe'], [null], avro({ key: 'int' }))).toBeNull()
})

test('a key schema is refused where the rows have no key', async () => {
  await expect(keyOf([], [], avro({ key: 'string' }))).rejects.toThrow('Give the sink a key')
})

test("an Avro key takes the type of the value's field", async () => {
  const key = (await keyOf(['maybe'], [7], avro({ key: 'int' })))!
  expect(key).toEqual(hex('c301 8f5c393f1ad57572 0e'))
  expect(valuesOf(['id'], key)).toEqual([7n])
  expect(valuesOf(['id'], (await keyOf(['id'], [7n], avro({ key: 'long' })))!, {})).toEqual([7])
})

test('a record key is matched by name, or in order if it has other names', async () => {
  for (const key of [record({ id: 'long', code: 'string' }), record({ x: 'string', y: 'long' })]) {
    const format = avro({ framing: 'bare', key: declare(key) })
    const bytes = (await keyOf(['code', 'id'], ['a', 1n], format))!
    expect(bytes).toEqual(hex(key.fields[0].name === 'id' ? '02 0261' : '0261 02'))
    expect(valuesOf(['code', 'id'], bytes, { schema, format })).toEqual(['a', 1n])
  }
  await expect(keyOf(['code', 'id'], [], avro({ key: 'string' }))).rejects.toThrow(UsageError)
})

test('a key that does not fit is a bad record', () => {
  expect(() => valuesOf(['id'], Buffer.from('abc'))).toThrow(/^key: "abc"/)
  expect(() => valuesOf(['code', 'id'], Buffer.from('["a"]'))).toThrow('code, id')
  expect(() => valuesOf(['code'], hex('ff'))).toThrow('UTF-8')
  expect(() => valuesOf(['id'], hex('00 00000001 0e'))).toThrow('--registry')
})
