// A real registry, with Confluent's own client on the other side.
import { avro, BadValueError, Decimal } from 'tidemark'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { CODEC_NAMES } from '../../services/formats/avro/compression.js'
import { MessageCodecs } from '../../services/formats/messages/codecs.js'
import { RegistryClient } from '../../services/formats/registry/client.js'
import { decodeLearning, field, hex, readContainer, record, writeContainer, written } from '../formats/avro/support.js'
import { describeWith } from '../support/programs.js'
import { type Registry, startRegistry } from '../support/registry.js'
import { withConfluentClient } from '../support/registry-python.js'

const payment = record(
  {
    id: 'long',
    amount: { type: 'bytes', logicalType: 'decimal', precision: 9, scale: 2 },
    at: ['null', { type: 'long', logicalType: 'timestamp-millis' }],
    tags: { type: 'map', values: { type: 'array', items: 'string' } },
  },
  'shop.Payment',
)
const payments = [
  { id: 9007199254740993n, amount: Decimal.from('5.84'), at: 1709559000123, tags: { é: ['😀'] } },
  { id: -4503599627370497n, amount: Decimal.from('-0.01'), at: null, tags: {} },
  { id: -(2n ** 63n), amount: Decimal.from('1.28'), at: -1000, tags: { a: [] } },
]

const PRELUDE = `
from datetime import datetime, timezone
from decimal import Decimal
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
payments = [
  dict(id=9007199254740993, amount=Decimal('5.84'), at=datetime(2024, 3, 4, 13, 30, 0, 123000, timezone.utc), tags={'é': ['😀']}),
  dict(id=-4503599627370497, amount=Decimal('-0.01'), at=None, tags={}),
  dict(id=-2**63, amount=Decimal('1.28'), at=datetime(1969, 12, 31, 23, 59, 59, 0, timezone.utc), tags={'a': []}),
]
client = SchemaRegistryClient({'url': given['url']})
by_topic = {'subject.name.strategy.type': 'TOPIC'}
value, key = (SerializationContext(given['topic'], part) for part in (MessageField.VALUE, MessageField.KEY))
def write(schema, item, part=value):
  return AvroSerializer(client, schema if isinstance(schema, Schema) else json.dumps(schema), conf=by_topic)(item, part).hex()
def read(message, part=value):
  return AvroDeserializer(client, conf=by_topic)(bytes.fromhex(message), part)
`

describeWith(['java', 'mvn', 'python3'], 'Apicurio', () => {
  let registry: Registry
  beforeAll(async () => {
    registry = await startRegistry()
  }, 1_200_000)
  afterAll(() => registry?.stop())

  const codecs = (register = true) => new MessageCodecs({ registry: { url: registry.url, register } })
  const python = (topic: string, script: string, given: object) =>
    withConfluentClient(PRELUDE + script, { url: registry.url, topic, ...given })

  test("what Confluent's client writes is read, under an evolving schema and with Avro keys", async () => {
    const evolved = { ...payment, fields: [...payment.fields, { name: 'note', type: 'string', default: 'none' }] }
    const script = `result = [[write(given['payment'], each) for each in payments] + [write(given['evolved'], dict(payments[0], note='new'))],
  [write('long', 9007199254740993, key), write(given['key'], {'id': 7}, key)]]`
    const [values, keys] = await python('in', script, { payment, evolved, key: record({ id: 'int' }, 'Key') })
    const [decoder, keyDecoder] = [
      codecs().decoder({ schema: evolved }),
      codecs().keyDecoder({ schema: evolved }, ['id']),
    ]
    expect(await Promise.all(values.map((value: string) => decodeLearning(decoder, hex(value))))).toEqual([
      ...payments.map((row) => ({ ...row, note: 'none' })),
      { ...payments[0], note: 'new' },
    ])
    expect(await Promise.all(keys.map((key: string) => decodeLearning(keyDecoder, hex(key))))).toEqual([
      [9007199254740993n],
      [7n],
    ])
  })

  test("Confluent's client reads what a sink writes", async () => {
    const { encode, encodeKey } = await codecs().encoder('out', { schema: payment, format: avro({ key: 'long' }) }, [
      'id',
    ])
    const values = payments.map((row) => written((out) => encode(row, out)).toString('hex'))
    const keys = payments.map(({ id }) => written((out) => encodeKey([id], out)).toString('hex'))
    const script = `result = [[read(each) for each in given['values']] == payments,
  [read(each, key) for each in given['keys']] == [each['id'] for each in payments], client.get_versions('out-value')]`
    expect(await python('out', script, { values, keys })).toEqual([true, true, [1]])
  })

  test("ids are asked for under their subject, and a key of bytes is as Confluent's client has it", async () => {
    const script = `result = [write('bytes', bytes([9, 8]), key), write(given['payment'], payments[0])]`
    const [key, value] = (await python('raw', script, { payment })).map(hex)
    const { encodeKey } = await codecs().encoder('raw', { schema: payment, format: avro({ key: 'bytes' }) }, ['k'])
    const ours = written((out) => encodeKey([Buffer.of(9, 8)], out)).toString('hex')
    expect(await python('raw', "result = list(read(given['ours'], key))", { ours })).toEqual([9, 8])
    expect(await decodeLearning(codecs().keyDecoder({}, ['k'], 'raw'), key)).toEqual([Buffer.of(9, 8)])
    // Under another topic's subject too, as when a topic is mirrored.
    for (const topic of ['raw', 'mirror'])
      expect(await decodeLearning(codecs().decoder({}, undefined, topic), value)).toEqual(payments[0])
  })

  test('references are followed, and the pulled schema can be written with, without registering', async () => {
    const script = `client.register_schema('address', Schema(json.dumps(given['address']), 'AVRO'))
result = write(Schema(json.dumps(given['order']), 'AVRO', [SchemaReference('geo.Address', 'address', 1)]), {'to': {'city': 'Oslo'}})`
    const given = {
      address: record({ city: 'string' }, 'geo.Address'),
      order: record({ to: 'geo.Address' }, 'shop.Order'),
    }
    const message = hex(await python('orders', script, given))
    const row = await decodeLearning(codecs().decoder({}), message)
    expect(row).toEqual({ to: { city: 'Oslo' } })
    const { schema }: any = await new RegistryClient({ url: registry.url, register: false }).schemaOfSubject(
      'orders-value',
    )
    const { encode } = await codecs(false).encoder('orders', { schema })
    expect(written((out) => encode(row, out))).toEqual(message)
  })

  test('an unknown id is a bad record, and a wrong base path, a missing subject and an incompatible schema stop the job', async () => {
    const unknown = hex('00 00ffffff 00')
    await expect(decodeLearning(codecs().decoder({}), unknown)).rejects.toThrow(BadValueError)
    const lost = new MessageCodecs({ registry: { url: `${new URL(registry.url).origin}/apis`, register: true } })
    await expect(decodeLearning(lost.decoder({}), unknown)).rejects.toThrow('base URL')
    await expect(codecs(false).encoder('strict', { schema: record({ a: 'int' }) })).rejects.toThrow('--no-register')
    await codecs().encoder('strict', { schema: record({ a: 'int' }) })
    const backward = {
      method: 'PUT',
      headers: { 'content-type': 'application/json' },
      body: '{"compatibility":"BACKWARD"}',
    }
    expect((await fetch(`${registry.url}/config/strict-value`, backward)).status).toBe(200)
    await expect(codecs().encoder('strict', { schema: record({ a: 'int', b: 'int' }) })).rejects.toThrow(
      'not compatible',
    )
    await codecs().encoder('strict', { schema: record({ a: 'int', b: field('int', { default: 0 }) }) })
  })

  test('fastavro reads our container files, and we read its, in every codec', async () => {
    const ours = await Promise.all(
      CODEC_NAMES.map(async (name: any) => (await writeContainer(payment, name, [payments])).toString('hex')),
    )
    const script = `import fastavro, io
def file(codec):
  out = io.BytesIO()
  fastavro.writer(out, given['payment'], payments, codec=codec)
  return out.getvalue().hex()
result = [[list(fastavro.reader(io.BytesIO(bytes.fromhex(each)))) == payments for each in given['ours']], [file(each) for each in given['codecs']]]`
    const [agreed, theirs] = await python('files', script, { payment, ours, codecs: CODEC_NAMES })
    expect(agreed).toEqual([true, true, true, true])
    for (const file of theirs) expect(await readContainer(hex(file))).toEqual(payments)
  })
})
