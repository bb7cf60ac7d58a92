// Quick checks on bytes written out by hand. tests/slow/estate.test.ts has Confluent's clients and a real registry.
import { cpSync, readdirSync, symlinkSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { avro, Decimal, json, protobuf, schema } from 'tidemark'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { ByteWriter } from '../../services/engine/bytes/writer.js'
import { BadValueError, OtherTypeError } from '../../services/engine/diagnostics/errors.js'
import type { Format, Row, Schema } from '../../services/engine/records/schema.js'
import { MessageCodecs, SchemaNeeded } from '../../services/formats/messages/codecs.js'
import { confluentHeader } from '../../services/formats/messages/framing.js'
import { readSchemaFile } from '../../services/formats/schemas/files.js'
import { suiteFolder } from '../install/support.js'
import { MockRegistry } from '../support/registry-mock.js'
import { tsc } from '../support/tsc.js'
import { project, topologyOf } from './support.js'

const here = project({ 'package.json': '{ "type": "module" }' }, suiteFolder())
let registry: MockRegistry
let codecs: MessageCodecs
let types: Record<string, Schema>
beforeAll(async () => {
  registry = await MockRegistry.start()
  codecs = new MessageCodecs({ registry: { url: registry.url, register: true } })
  cpSync(resolve('tests/estate/schemas'), join(here.folder, 'schemas'), { recursive: true })
  symlinkSync(resolve('node_modules'), join(here.folder, 'node_modules'))
  await here.run('schema', 'types')
  types = await import(join(here.folder, 'schemas/index.ts'))
})
afterAll(() => registry.stop())

async function write(topic: string, { avro }: Schema, row: object, format?: Format) {
  const out = new ByteWriter()
  ;(await codecs.encoder(topic, { schema: avro, format })).encode(row as Row, out)
  return out.take()
}

async function read(of: Schema | undefined, bytes: Buffer): Promise<Row> {
  const decoder = codecs.decoder({ schema: of?.avro })
  try {
    return decoder.decode(bytes, 0, bytes.length)
  } catch (error) {
    if (!(error instanceof SchemaNeeded)) throw error
    await decoder.learn(error)
    return read(of, bytes)
  }
}

it('generates types that tell the events apart', () => {
  here.write(
    'job.ts',
    `import { topology } from 'tidemark'
     import { Bill, OrderEvent } from './schemas/index.js'
     export default topology('typed', (t) => {
       const events = t.source('in', OrderEvent, { meta: 'kafka', otherTypes: 'skip' })
       events.map((event) => ({ at: event.$type === 'shop.Placed' ? event.at : event.id, key: event.kafka.key })).to('a')
       // @ts-expect-error A refund has no lines.
       events.map((event) => ({ lines: event.lines })).to('b')
       events.to('c', OrderEvent, { topic: (event) => event.$type })
       t.source('bills', Bill).map((bill) => ({ name: bill.$type === 'Charged' ? bill.first_name : bill.price.amount.toString() })).to('d')
     })`,
  )
  const config = {
    extends: resolve('tsconfig.json'),
    compilerOptions: { noEmit: true, noUnusedLocals: false, rootDir: '/' },
    include: ['job.ts', resolve('services/**/*.d.ts')],
  }
  here.write('tsconfig.json', JSON.stringify(config))
  expect(tsc('-p', join(here.folder, 'tsconfig.json'))).toBe('')
})

describe('Protobuf', () => {
  const placed = {
    ...{
      $type: 'shop.Placed',
      id: -(2n ** 63n),
      total: { amount: Decimal.from('-12345678901234567890.10'), currency: 'EUR' },
    },
    ...{
      at: -1n,
      notes: { '9007199254740993': 'ü', '-1': '' },
      lines: [{ sku: 'a', count: 2 ** 32 - 1 }],
      hash: Decimal.from(2n ** 64n - 1n),
    },
    ...{ rank: 0, coupon: '', card: null, token: Buffer.of(1), channel: 'STORE' },
  }

  it("is written with the message's indexes, under its references, and read back whole", async () => {
    const refund = await write('p', types.OrderEvent, { $type: 'shop.Refunded', id: -2 })
    expect(refund.toString('hex', 5)).toBe('0202' + '0803')
    expect(registry.requests).toContain('POST /subjects/common%2Fmoney.proto/versions')
    expect(await read(types.OrderEvent, refund)).toEqual({ $type: 'shop.Refunded', id: -2n, total: null })
    const bytes = await write('p', types.OrderEvent, placed)
    expect(await read(types.OrderEvent, bytes)).toEqual(placed)
    expect({ ...(await read(undefined, bytes)), $type: placed.$type }).toEqual(placed)
    expect(await read(types.Placed, await write('p', types.Placed, {}))).toEqual({
      ...{ id: 0n, total: null, at: null, notes: {}, lines: [], hash: Decimal.from(0), rank: null },
      ...{ coupon: null, card: null, token: null, channel: 'WEB' },
    })
  })

  it('is read by field numbers from another version, and by names into an Avro schema', async () => {
    const text = 'syntax = "proto3"; package shop; message Other {} message Viewed { string url = 1; int32 added = 2; }'
    const bytes = Buffer.concat([
      confluentHeader(registry.add('v', text, { schemaType: 'PROTOBUF' })),
      Buffer.from('0202' + '0a0178' + '1007', 'hex'),
    ])
    expect(await read(types.Viewed, bytes)).toEqual({ page: 'x' })
    expect(
      await read(schema({ type: 'record', name: 'Viewed', fields: [{ name: 'added', type: 'long' }] }), bytes),
    ).toEqual({ added: 7n })
    await expect(read(types.OrderEvent, bytes)).rejects.toThrow(OtherTypeError)
  })

  describe('of a version in which a field had another type', () => {
    const placedAs = (fields: string, hex: string) => {
      const text = `syntax = "proto3"; package shop; message Placed { ${fields} }`
      const id = registry.add('retyped', text, { schemaType: 'PROTOBUF' })
      return read(types.Placed, Buffer.concat([confluentHeader(id), Buffer.from(`00${hex}`, 'hex')]))
    }

    it.each([
      ['sint64 id = 1;', '0805', 'id: was written as sint64, and as int64'],
      ['double id = 1;', '09000000000000f83f', 'id: was written as double'],
      ['repeated int64 id = 1;', '0a020102', 'id: was written as repeated int64'],
      ['uint32 rank = 7;', '38ffffffff0f', 'rank: was written as uint32'],
      ['int64 rank = 7;', '38818080808020', 'rank: was written as int64'],
      ['repeated string card = 9;', '4a01784a0179', 'card: was written as repeated string'],
      ['int32 total = 2;', '1001', 'total: was written as int32, and as Money'],
      ['map<sint64, string> notes = 4;', '22050805120178', 'notes: was written as map<sint64, string>'],
      ['repeated Line lines = 5; message Line { int32 count = 2; }', '2a0b10ffffffffffffffffff01', 'lines.count: was'],
    ])('is bad where its value would change: %s', async (fields, hex, message) => {
      const reading = placedAs(fields, hex)
      await expect(reading).rejects.toThrow(BadValueError)
      await expect(reading).rejects.toThrow(message)
    })

    it.each([
      ['int32 id = 1;', '08fdffffffffffffffff01', { id: -3n }],
      ['sint64 id = 1; int64 rank = 7;', '3807', { id: 0n, rank: 7 }],
      ['bytes card = 9; int32 channel = 11;', '4a01785801', { card: 'x', channel: 'STORE' }],
      ['Item line = 5; message Item { string sku = 1; }', '2a030a0178', { lines: [{ sku: 'x', count: 0 }] }],
      ['map<int32, string> notes = 4;', '22050805120178', { notes: { 5: 'x' } }],
    ])('is read where its value stays: %s', async (fields, hex, row) => {
      expect(await placedAs(fields, hex)).toMatchObject(row)
    })
  })

  it.each([
    [{ id: 2 ** 60 }, /id: .*beyond 2\^53/],
    [{ hash: -1 }, /hash: .*uint64/],
    [{ notes: { x: '' } }, /notes.*int64/],
    [{ lines: [{ count: 1.5 }] }, /lines\[0\]\.count/],
    [{ card: 'c', token: Buffer.of(1) }, /card and token are both set/],
    [{ channel: 'POST' }, /not a symbol of shop\.Channel/],
    [{ id: null }, /id: is null/],
  ])('refuses to write what would not come back: %#', async (row, message) => {
    await expect(write('p', types.Placed, row)).rejects.toThrow(message)
  })

  it('takes damaged bytes for a bad record, wherever they are cut or changed', async () => {
    const bytes = await write('p', types.OrderEvent, placed)
    let bad = 0
    for (let at = 5; at < bytes.length; at++) {
      for (const damaged of [
        bytes.subarray(0, at),
        ...[0, 0x7f, 0xff].map((byte) => Buffer.from(bytes).fill(byte, at, at + 1)),
      ]) {
        await read(types.OrderEvent, damaged).catch((error) => {
          expect(error).toBeInstanceOf(BadValueError)
          bad++
        })
      }
    }
    expect(bad).toBeGreaterThan(bytes.length)
  })

  it('needs a .proto file and a registry', async () => {
    const Plain = schema({ type: 'record', name: 'Plain', fields: [] })
    await expect(write('p', Plain, {}, protobuf())).rejects.toThrow('needs a schema from a .proto file')
    expect(() => new MessageCodecs().decoder({ schema: types.Placed.avro })).toThrow(
      'which Protobuf has, needs a registry',
    )
  })
})

describe('JSON Schema', () => {
  const charged = {
    $type: 'Charged',
    kind: 'bill.charged',
    id: 2n ** 63n - 1n,
    price: { amount: Decimal.from('12345678901234567.89') },
    first_name: 'Ada',
    extra: null,
  }

  it("is written under the properties' own names, and its types are told apart by the writer's schema", async () => {
    const bytes = await write('j', types.Bill, charged)
    expect(bytes.toString('utf8', 5)).toBe(
      '{"kind":"bill.charged","id":9223372036854775807,"price":{"amount":12345678901234567.89},"first-name":"Ada"}',
    )
    expect(await read(types.Bill, bytes)).toEqual(charged)
    const voided = await write('j', types.Bill, { ...charged, $type: 'Voided', kind: 'bill.voided' })
    expect(await read(types.Bill, voided)).toMatchObject({ $type: 'Voided' })
    await expect(read(types.Charged, voided)).rejects.toThrow(OtherTypeError)
    const extra = { tags: ['a', { b: 1n }], none: null }
    expect(await read(types.Bill, await write('j', types.Bill, { ...charged, extra }))).toMatchObject({ extra })
  })

  describe('as it is read', () => {
    const readExtra = async (extra: string) => {
      const bytes = await write('j', types.Charged, { ...charged, extra: {} })
      const text = bytes.toString('utf8', 5).replace('"extra":{}', `"extra":${extra}`)
      return (await read(types.Charged, Buffer.concat([bytes.subarray(0, 5), Buffer.from(text)]))).extra
    }

    it('refuses a whole number that a double would round, and takes any that a double has printed', async () => {
      await expect(readExtra('{"n":17900000000000000001}')).rejects.toThrow('"17900000000000000001" would be rounded')
      const printed = '{"short":12345678901234567000,"whole":18446744073709551616,"part":0.12345678901234567891}'
      expect(await readExtra(printed)).toEqual({
        short: 12345678901234567e3,
        whole: 2 ** 64,
        part: 0.12345678901234568,
      })
    })

    it('names the level at which JSON is too deep', async () => {
      await expect(readExtra('{"a":{"b":[{"c":1}]}}')).rejects.toThrow(
        /extra\[\*\]\[\*\]\[0\]: is an object, and the schema wants null or boolean or long or double or string/,
      )
    })
  })

  it('refuses a row that its validators would', async () => {
    await expect(write('j', types.Charged, { ...charged, price: { amount: -1 } })).rejects.toThrow(
      'price.amount: must be >= 0',
    )
    await expect(write('j', types.Charged, { ...charged, price: { amount: '0.001' } })).rejects.toThrow('price.amount')
  })
})

it("names each of Avro's types its own subject, and knows another type from a bad record", async () => {
  const [A, B, C] = ['A', 'B', 'C'].map((name) => ({
    type: 'record' as const,
    name,
    namespace: 'ev',
    fields: [{ name: 'n', type: 'int' }],
  }))
  const [all, some] = [schema([A, B, C]), schema([A, B])]
  for (const naming of ['topic', 'record', 'topic-record'] as const) {
    const written = (name: string) => write('a', all, { $type: name, n: 1 }, avro({ naming }))
    expect(await read(some, await written('B'))).toEqual({ $type: 'ev.B', n: 1 })
    await expect(read(some, await written('C'))).rejects.toThrow(OtherTypeError)
    await expect(read(some, (await written('A')).subarray(0, -1))).rejects.not.toThrow(OtherTypeError)
  }
  expect(registry.requests).toEqual(
    expect.arrayContaining(['a-value', 'ev.C', 'a-ev.C'].map((subject) => `POST /subjects/${subject}/versions`)),
  )
})

it('does not read JSON whose $type names another record as the one record of a source', async () => {
  const click = { type: 'record', name: 'app.Click', aliases: ['Tap'], fields: [{ name: 'n', type: 'int' }] } as const
  const tags = ['app.Click', 'app.View', 'Tap', undefined, 'App.ClickEvent, App', 'app.Buy']
  const rows = tags.map(($type, n) => ({ $type, n, ...(n === 5 && { nested: [] }) }))
  const job = (options: string) => topologyOf(`t.source('in', schema(${JSON.stringify(click)}), ${options}).to('out')`)
  const other = project({
    'in.jsonl': rows.map((row) => JSON.stringify(row)).join('\n'),
    'in.json': JSON.stringify(rows),
    'skip.ts': job("{ otherTypes: 'skip' }"),
    'strict.ts': job('{}'),
  })
  for (const file of ['in.jsonl', 'in.json']) {
    const { stderr } = await other.run('replay', 'skip.ts', '--in', `in=${file}`, '--out', 'out=out.jsonl')
    expect(other.rows('out.jsonl')).toEqual([{ n: 0 }, { n: 2 }, { n: 3 }, { n: 4 }])
    expect(stderr).toContain('2 of other types')
  }
  expect(await other.fail('replay', 'strict.ts', '--in', 'in=in.jsonl', '--out', 'out=-')).toMatch(
    /^1 .*line 2, field \$type: "app.View" is not app.Click/,
  )
  const message = Buffer.from(JSON.stringify(rows[1]))
  const decode = (fields: object[]) =>
    codecs.decoder({ schema: { ...click, fields } as never, format: json() }).decode(message, 0, message.length)
  expect(() => decode([...click.fields])).toThrow(OtherTypeError)
  expect(decode([{ name: 'kind', type: 'string', aliases: ['$type'] }])).toEqual({ kind: 'app.View' })
})

it.each(['orders.proto', 'charged.schema.json', 'bill.schema.json'])('sends --schema %s to --like', (name) => {
  expect(() => readSchemaFile(`tests/estate/schemas/${name}`)).toThrow(/not an Avro schema.*--like/)
})

it('takes schema files as Windows saves them', async () => {
  const names = readdirSync('tests/estate/schemas', { recursive: true, encoding: 'utf8' }).filter((name) =>
    name.includes('.'),
  )
  const saved = names.map((name) => [
    `schemas/${name}`,
    `\ufeff${here.read(`schemas/${name}`).replaceAll('\n', '\r\n')}`,
  ])
  const other = project(Object.fromEntries(saved))
  await other.run('schema', 'types')
  expect(other.read('schemas/index.ts')).toBe(here.read('schemas/index.ts'))
})

it('pulls what a schema refers to, and never outside the folder', async () => {
  registry.add('far', '{"title":"Far","properties":{"n":{"type":"integer"}}}', { schemaType: 'JSON' })
  const name = '../../far.json'
  registry.add('near', `{"title":"Near","properties":{"far":{"$ref":"${name}"}}}`, {
    schemaType: 'JSON',
    references: [{ name, subject: 'far', version: 1 }],
  })
  const other = project()
  await other.run('schema', 'pull', 'near', '--registry', registry.url)
  await other.run('schema', 'types')
  expect(other.read('schemas/far.json')).toContain('Far')
  expect(other.read('schemas/index.ts')).toContain('far: Far | null')
})
