import avsc from 'avsc'
import { agg, debezium, type TopologyBuilder, topology } from 'tidemark'
import { describe, expect, it, onTestFinished } from 'vitest'
import { Outbox } from '../../services/kafka/index.js'
import { audit } from '../operations/support.js'
import { setUpJob, until } from '../stream/support.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { MockRegistry } from '../support/registry-mock.js'
import { decimal, lines, resultOf, rowsLike, timestamp } from '../values/support.js'
import { event, LONG, TYPED, UNCHANGED, withSchema } from './debezium-events.js'

const Item = rowsLike({
  id: 'int',
  price: ['null', decimal(10, 2)],
  seen: ['null', timestamp('micros')],
  text: 'string',
})
const copy =
  (...schema: any[]) =>
  (t: TopologyBuilder) =>
    (t as any).table('in', ...schema, { key: 'id', format: debezium() }).to('out')
const rowsOf = (events: unknown[], ...schema: any[]) => resultOf(copy(...schema), { 'in.jsonl': lines(...events) })
const READ = { id: 1, price: 19.9, seen: '2024-03-10T12:34:56.789123Z', text: 'short' }

describe('in files', () => {
  it.each([[[]], [[Item]]])('decimals and times are read by the schema that comes with them (%#)', async (schema) => {
    const [row] = await rowsOf([withSchema(event('r', 1, { id: 1, ...TYPED }))], ...schema)
    expect({ ...row, price: Number(row.price) }).toEqual(READ)
  })

  it('with no schema in the message, what cannot be known names the setting', async () => {
    await expect(rowsOf([event('c', 1, { id: 1, ...TYPED })], Item)).rejects.toThrow(
      /line 1.*price.*decimal.handling.mode=string/,
    )
    const inMillis = rowsLike({ id: 'int', seen: timestamp('millis') })
    await expect(rowsOf([event('c', 1, { id: 1, ...TYPED })], inMillis)).rejects.toThrow(/seen.*time.precision.mode/)
    await expect(rowsOf([{ id: 1 }])).rejects.toThrow(/no change event.*ExtractNewRecordState/)
    await expect(rowsOf([event('u', 1, { id: 1, text: UNCHANGED })])).rejects.toThrow(/text.*REPLICA IDENTITY FULL/)
    const otherKey = { key: '{"sku":"a"}', value: JSON.stringify(event('c', 1, { id: 1 })) }
    await expect(rowsOf([otherKey])).rejects.toThrow(/has the key sku, and the table's is id/)
  })

  it('an unchanged large column outlasts an update, a change of key and the end of a file', async () => {
    const first = [event('c', 1, { id: 1, text: LONG }), event('u', 2, { id: 1, text: UNCHANGED })]
    const second = [
      event('d', 3, { id: 1 }),
      { value: null },
      event('c', 3, { id: 2, text: UNCHANGED }),
      event('u', 4, { id: 2, text: UNCHANGED }),
    ]
    const saved = [first, second].map((events) => lines(...events))
    expect(await resultOf(copy(Item), { 'in.a.jsonl': saved[0], 'in.b.jsonl': saved[1] })).toMatchObject([
      { id: 2, text: LONG },
    ])
  })

  it('a truncation goes by the log, in a file that has one partition after another', async () => {
    const [first, second] = [
      [event('c', 1, { id: 1 }), event('t', 3), event('c', 5, { id: 5 })],
      [event('c', 2, { id: 2 }), event('c', 4, { id: 4 })],
    ]
    for (const events of [
      [...first, ...second],
      [...second, ...first],
    ])
      expect((await rowsOf(events)).map(({ id }) => id)).toEqual([4, 5])
  })

  it('a double that JSON has no number for is a number all the same', async () => {
    const fields = [{ field: 'after', type: 'struct', fields: [{ field: 'd', type: 'double' }] }]
    const given = { schema: { type: 'struct', fields }, payload: event('c', 1, { id: 1, d: '-Infinity' }) }
    const isLeast = (t: TopologyBuilder) =>
      t
        .table<any>('in', { key: 'id', format: debezium() })
        .map(({ d }) => ({ is: d === -Infinity }))
        .to('out')
    expect(await resultOf(isLeast, { 'in.jsonl': lines(given) })).toEqual([{ is: true }])
  })

  it('a truncation deletes the rows before it, as changes too', async () => {
    const events = [
      event('c', 1, { id: 1 }),
      event('c', 2, { id: 2 }),
      event('t', 3),
      event('c', 4, { id: 2, text: 'again' }),
    ]
    expect(await rowsOf(events)).toMatchObject([{ id: 2, text: 'again' }])
    const changes = await resultOf((t) => t.table('in', { key: 'id', format: debezium() }).changes().to('out'), {
      'in.jsonl': lines(...events),
    })
    expect(changes.map(({ before, after }) => `${before?.id} ${after?.id}`)).toEqual([
      'undefined 1',
      '1 undefined',
      'undefined 2',
      '2 undefined',
      'undefined 2',
    ])
  })
})

describeKafka('in a topic', () => {
  const kafka = useKafka()
  const counting = topology('test', (t) => {
    const items = t.table('in', Item, { key: 'id', format: debezium() })
    items.to('out')
    items.groupBy().aggregate('all', { n: agg.count() }).to('count')
  })

  async function setUp() {
    const job = await setUpJob(kafka, { in: 3 }, { out: 1, count: 1 })
    const producer = await kafka.producer()
    const send = (partition: number, ...messages: [key: any, value: any][]) => {
      const outbox = new Outbox()
      const bytes = (given: unknown) => (given === null || given instanceof Buffer ? given : JSON.stringify(given))
      for (const [key, value] of messages)
        outbox.partition(job.topics.in, partition).add({ key: bytes(key), value: bytes(value) })
      return producer.commit(outbox)
    }
    const table = async () => {
      const latest = new Map(
        (await kafka.read(job.topics.out)).map(({ key, value }) => [String(key), JSON.parse(String(value))]),
      )
      return Object.fromEntries([...latest].filter(([, row]) => row !== null))
    }
    return { ...job, put: send, table, count: async () => (await job.rows('count')).at(-1)?.n }
  }

  it('a truncation in one partition deletes the earlier rows of all, whenever they are read', async () => {
    const job = await setUp()
    const running = await job.start(counting)
    await job.put(0, [{ id: 1 }, event('c', 1, { id: 1, text: LONG })])
    await job.put(1, [{ id: 2 }, event('c', 2, { id: 2 })], [{ id: 5 }, event('c', 5, { id: 5, text: LONG })])
    await until(job.count).toBe(3)
    await job.put(0, [null, event('t', 4)])
    await until(job.count).toBe(1)
    await running.finish()
    await job.put(
      2,
      [{ id: 3 }, event('c', 3, { id: 3 })],
      [{ id: 6 }, event('c', 6, { id: 6 })],
      [{ id: 7 }, event('c', 7, { id: 7 })],
    )
    // Compaction may leave a tombstone without the deletion that came before it.
    await job.put(2, [{ id: 7 }, null])
    await job.put(1, [{ id: 5 }, event('u', 8, { id: 5, text: UNCHANGED, price: '1.50' })])
    await job.start(counting)
    await until(job.table).toEqual({
      5: expect.objectContaining({ text: LONG, price: expect.anything() }),
      6: expect.anything(),
    })
    await until(() => audit(kafka, job.appId, counting)).toEqual({ out: '2 agree', count: '1 agree' })
  })

  it('Avro is read by its writer’s schema', async () => {
    const registry = await MockRegistry.start()
    onTestFinished(() => registry.stop())
    const named = (type: string, name: string, more = {}) => ['null', { type, 'connect.name': name, ...more }]
    const Value = {
      ...{ type: 'record', name: 'Value' },
      fields: [
        { name: 'id', type: 'int' },
        {
          name: 'price',
          type: named('bytes', 'org.apache.kafka.connect.data.Decimal', { 'connect.parameters': { scale: '2' } }),
        },
        { name: 'seen', type: named('long', 'io.debezium.time.MicroTimestamp') },
        { name: 'text', type: 'string' },
      ],
    }
    const source = { type: 'record', name: 'Source', fields: ['lsn', 'ts_ms'].map((name) => ({ name, type: 'long' })) }
    const envelope = Object.entries({ before: ['null', Value], after: ['null', 'Value'], source, op: 'string' })
    const job = await setUp()
    const [key, value] = [
      { type: 'record', name: 'Key', fields: [{ name: 'id', type: 'int' }] },
      { type: 'record', name: 'Envelope', fields: envelope.map(([name, type]) => ({ name, type })) },
    ].map((schema, at) => {
      const id = registry.add(`${job.topics.in.name}-${['key', 'value'][at]}`, schema)
      return (given: object) =>
        Buffer.concat([Buffer.of(0, 0, 0, 0, id), avsc.Type.forSchema(schema as any).toBuffer(given)])
    })
    await job.put(
      0,
      [key({ id: 1 }), value(event('c', 1, { id: 1, ...TYPED, price: Buffer.from(TYPED.price, 'base64') }))],
      [key({ id: 2 }), value(event('c', 2, { id: 2 }))],
      [key({ id: 2 }), value(event('d', 3, { id: 2 }))],
      [key({ id: 2 }), null],
    )
    const running = await job.start(counting, { registry: { url: registry.url } })
    await until(() => running.total('read')).toBe(4)
    await until(job.table).toEqual({ 1: { ...READ, price: expect.toSatisfy((price) => Number(price) === 19.9) } })
    expect(running.total('bad')).toBe(0)
  })
})
