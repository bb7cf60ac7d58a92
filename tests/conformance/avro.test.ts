// Apache Avro's own test files. The expected rows are those that fastavro read from them.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import avsc from 'avsc'
import { expect, test } from 'vitest'
import { canonicalForm, fingerprintOf } from '../../services/formats/avro/fingerprint.js'
import { parseSchema } from '../../services/formats/avro/parse.js'
import { printJson } from '../../services/formats/json/print-any.js'
import { MessageCodecs } from '../../services/formats/messages/codecs.js'
import { readSchemaFile } from '../../services/formats/schemas/files.js'
import { decode, encode, readContainer, written } from '../formats/avro/support.js'

const pathOf = (name: string) => join(process.env.DATA ?? '', 'avro-apache', name)
const textOf = (name: string) => readFileSync(pathOf(name), 'utf8')
const rowsOf = (name: string) => readContainer(readFileSync(pathOf(name)))

const files = Object.entries<any>(JSON.parse(textOf('decoded/index.json'))).filter(([, { rows }]) => rows)

test('the files cover all four codecs', () => {
  expect(new Set(files.map(([, { codec }]) => codec))).toEqual(new Set(['null', 'deflate', 'snappy', 'zstandard']))
})

test.each(files)('%s gives its rows', async (name) => {
  const expected = textOf(`decoded/${name.replaceAll('/', '__').replace(/avro$/, 'jsonl')}`)
    .trim()
    .split('\n')
  expect((await rowsOf(name)).map((row) => JSON.parse(printJson(row)))).toEqual(
    expected.map((line) => JSON.parse(line)),
  )
})

test('a file with a sync marker among its metadata gives the rows that avsc reads', async () => {
  const expected = await avsc.createFileDecoder(pathOf('data/syncInMeta.avro')).toArray()
  expect(expected.length).toBeGreaterThan(0)
  expect(printJson(await rowsOf('data/syncInMeta.avro'))).toBe(JSON.stringify(expected))
})

const cases = textOf('data/schema-tests.txt')
  .split('\n<<INPUT')
  .slice(1)
  .map((text) => ({
    input: (text.startsWith('\n') ? text.split('\nINPUT')[0] : text.split('\n')[0]).trim(),
    canonical: /<<canonical (.*)/.exec(text)![1],
    fingerprint: /<<fingerprint (.*)/.exec(text)?.[1],
  }))

test.each(cases)('the canonical form and fingerprint of $input', ({ input, canonical, fingerprint }) => {
  const type = parseSchema(JSON.parse(input))
  expect(canonicalForm(type)).toBe(canonical)
  if (fingerprint) expect(fingerprintOf(type).readBigInt64LE()).toBe(BigInt(fingerprint))
})

test('the single-object message is read, and written again byte for byte', async () => {
  const message = readFileSync(pathOf('data/messageV1/test_message.bin'))
  const [codecs, schema] = [new MessageCodecs(), readSchemaFile(pathOf('data/messageV1/test_schema.avsc'))]
  const row = codecs.decoder({ schema }).decode(message, 0, message.length)
  expect(row).toEqual({ id: 42n, name: 'Bill', tags: ['dog_lover', 'cat_hater'] })
  const encoder = await codecs.encoder('messages', { schema })
  expect(written((out) => encoder.encode(row, out))).toEqual(message)
})

test('a record of the interop schema has the bytes that stock avsc gives it', () => {
  const schema = readSchemaFile(pathOf('schemas/interop.avsc'))
  const stock = avsc.Type.forSchema(schema as any)
  for (const unionField of [true, 1.5, [Buffer.from('hello')]]) {
    const row = {
      ...{
        intField: 12,
        longField: 15234324n,
        stringField: 'hé',
        boolField: true,
        floatField: 1234,
        doubleField: -1234.5,
      },
      ...{
        bytesField: Buffer.from('12312adf'),
        nullField: null,
        arrayField: [5, 0, 12.25],
        unionField,
        enumField: 'C',
      },
      mapField: { a: { label: 'a' }, bee: { label: 'cee' } },
      fixedField: Buffer.from('1019181716151413'),
      recordField: { label: 'outer', children: [{ label: 'inner', children: [] }] },
    }
    const bytes = stock.toBuffer({ ...row, longField: Number(row.longField) })
    expect(encode(schema, row)).toEqual(bytes)
    expect(decode(schema, bytes)).toEqual(row)
  }
})
