import { json, topology } from 'tidemark'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { planOf } from '../../services/engine/builder/topology.js'
import { MessageCodecs, SchemaNeeded } from '../../services/formats/messages/codecs.js'
import { deliverMessage, sourceCodec } from '../../services/formats/messages/step-codecs.js'
import { describeKafka } from '../support/kafka.js'
import { javaProduce } from '../support/kafka-clients.js'
import { useKafka } from '../support/kafka-layer.js'
import { MockRegistry } from '../support/registry-mock.js'
import { avroLong, lines, record, rowsLike } from '../values/support.js'
import { project, topologyOf } from './support.js'

let registry: MockRegistry
beforeAll(async () => {
  registry = await MockRegistry.start()
})
afterAll(() => registry.stop())

const framed = (id: number, ...parts: Buffer[]) => Buffer.concat([Buffer.of(0, 0, 0, 0, id), ...parts])

/** What a source with nothing in its state makes of one message. */
async function delivered(source: (t: any) => any, topic: string, key: Buffer, value: Buffer | object) {
  const [step] = planOf(topology('t', (t) => source(t).to('out'))).sources
  const codecs = new MessageCodecs({ registry: { url: registry.url, register: false } })
  const codec = sourceCodec(codecs, step, undefined, topic)
  const bytes = Buffer.concat([key, value instanceof Buffer ? value : Buffer.from(JSON.stringify(value))])
  const message: any = {
    ...{ bytes, keyStart: 0, keyEnd: key.length, valueStart: key.length, valueEnd: bytes.length },
    ...{ place: { topic, partition: 0 }, headerCount: 0 },
  }
  const rows: any[] = []
  const into: any = { messageKeys: { get() {}, put() {} }, push: (row) => rows.push(row) > 0 }
  while (rows.length === 0) {
    try {
      deliverMessage(message, codec, into, 0, 0)
    } catch (error) {
      if (!(error instanceof SchemaNeeded)) throw error
      await codec.values.learn(error)
    }
  }
  return rows[0]
}

test("eight bytes that spell a schema's id are framed only in a topic whose keys have a subject", async () => {
  const key = framed(registry.add('framed-key', 'long'), avroLong(10_000))
  const table = (t: any) => t.table('in', { key: 'id', format: json() })
  expect(await delivered(table, 'framed', key, {})).toEqual({ id: 10_000 })
  expect(await delivered(table, 'longs', key, {})).toEqual({ id: Number(key.readBigInt64BE()) })
  const stream = (meta: unknown) => (t: any) => t.source('in', { meta, format: json() })
  expect((await delivered(stream('kafka'), 'framed', key, {})).kafka.key).toBe('10000')
  await expect(delivered(stream('kafka'), 'longs', key, {})).rejects.toThrow(/may be a Long.*key: 'bytes'/)
  expect((await delivered(stream({ as: 'kafka', key: 'bytes' }), 'longs', key, {})).kafka.key).toEqual(key)
})

describe("Debezium's events name the format that reads them", () => {
  const event = { before: null, after: { id: 1 }, source: { table: 'orders' }, op: 'c' }
  const [key, Order] = [Buffer.from('{"id":1}'), rowsLike({ id: 'int', cents: 'int' }, 'Order')]

  test.each([
    [[Order], event],
    [[Order], { schema: { type: 'struct', fields: [] }, payload: event }],
    [[], event],
  ])('in JSON', async (schema, value) => {
    const table = (t: any) => t.table('in', ...schema, { key: 'id', format: json() })
    await expect(delivered(table, 'orders', key, value)).rejects.toThrow('format: debezium()')
  })

  test('in Avro', async () => {
    const id = registry.add(
      'orders-value',
      record('Envelope', { before: 'null', after: 'null', source: 'null', op: 'string' }),
    )
    await expect(delivered((t) => t.source('in', Order), 'orders', key, framed(id, Buffer.of(2, 99)))).rejects.toThrow(
      'format: debezium()',
    )
  })
})

describeKafka('a recursive record', () => {
  const kafka = useKafka()

  test('has the message field at its top alone, in a dump and in a replay of that', async () => {
    const Link = record('Link', { to: ['null', 'Node'] })
    const Node = record('Node', { n: 'int', link: Link })
    const topic = await kafka.topic(1)
    const value = framed(registry.add('nodes', Node), Buffer.of(2, 2, 4, 0))
    await javaProduce(kafka.brokers, topic.name, [{ key: 'k', value }])
    const here = project({
      'job.ts': topologyOf(
        `t.source('in', schema(${JSON.stringify(Node)}), { meta: 'kafka' }).map(({ link, kafka }) => ({ link, key: kafka.key })).to('out')`,
      ),
    })
    const flags = ['--brokers', kafka.brokers, '--registry', registry.url]
    await here.run('dump', topic.name, '--out', 'nodes.avro', '--meta', 'kafka', ...flags)
    await here.run('replay', 'job.ts', '--in', 'in=nodes.avro', '--out', 'out=out.jsonl')
    expect(here.rows('out.jsonl')).toEqual([{ link: { to: { n: 2, link: { to: null } } }, key: 'k' }])
  })

  test.each(['avro', 'jsonl'])(
    'has it at its top alone in a union too, and keeps its $type, in %s',
    async (extension) => {
      const Leaf = { ...record('Leaf', { n: 'int' }), namespace: 'shop' }
      const Tree = { ...record('Tree', { child: ['null', 'Tree', Leaf] }), namespace: 'shop' }
      const union = JSON.stringify([Tree, 'shop.Leaf'])
      const leaf = { $type: 'shop.Leaf', n: 1 }
      const rows = [{ $type: 'shop.Tree', child: { $type: 'shop.Tree', child: leaf } }, leaf]
      const here = project({
        'both.avsc': union,
        'in.jsonl': lines(...rows),
        'job.ts': topologyOf(
          `t.source('in', schema(${union}), { meta: 'kafka' }).map(({ kafka, ...row }) => row).to('out')`,
        ),
      })
      const [topic, copy] = [await kafka.topic(1), await kafka.topic(1)]
      const flags = ['--brokers', kafka.brokers, '--schema', 'both.avsc']
      const file = `dump.${extension}`
      await here.run('load', topic.name, 'in.jsonl', ...flags)
      await here.run('dump', topic.name, '--out', file, '--meta', 'kafka', ...flags)
      if (extension === 'jsonl') expect(here.rows(file).map(({ kafka: _, ...row }) => row)).toEqual(rows)
      await here.run('replay', 'job.ts', '--in', `in=${file}`, '--out', 'out=out.jsonl')
      expect(here.rows('out.jsonl')).toEqual(rows)
      await here.run('load', copy.name, file, '--meta', 'kafka', ...flags)
      await here.run('dump', copy.name, '--out', 'copy.jsonl', ...flags)
      expect(here.rows('copy.jsonl')).toEqual(rows)
    },
  )
})
