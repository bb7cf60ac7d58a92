import { execFile } from 'node:child_process'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { agg, avro, Decimal, json, topology } from 'tidemark'
import { describe, expect, it, onTestFinished, test } from 'vitest'
import { planOf } from '../../services/engine/builder/topology.js'
import { ByteWriter } from '../../services/engine/bytes/writer.js'
import { keyOfValue } from '../../services/engine/keys/keys.js'
import { MessageCodecs } from '../../services/formats/messages/codecs.js'
import { deliverMessage, sourceCodec } from '../../services/formats/messages/step-codecs.js'
import { valueRulesFor } from '../../services/formats/value-rules.js'
import { Outbox } from '../../services/kafka/index.js'
import { TestCluster } from '../../services/testing/cluster.js'
import { decodeLearning as read } from '../formats/avro/support.js'
import { setUpJob } from '../stream/support.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { MockRegistry } from '../support/registry-mock.js'
import {
  avroLong,
  container,
  decimal,
  fileWith,
  lines,
  newFolder,
  record,
  resultOf,
  rowsLike,
  timestamp,
} from './support.js'

const javaLong = (value: number) => Buffer.from(value.toString(16).padStart(16, '0'), 'hex')
const framed = (id: number, ...parts: Buffer[]) => Buffer.concat([Buffer.of(0, 0, 0, 0, id), ...parts])

/** A table's source as a task has it. `restart` keeps only what the task stored. */
function tableOf(schema: any[], key: string | string[] = 'id') {
  const [step] = planOf(topology('t', (t: any) => t.table('t', ...schema, { key, format: json() }).to('out'))).sources
  const stored = new Map<string, unknown>()
  const seen: unknown[] = []
  const into: any = {
    messageKeys: {
      get: (name) => stored.get(name),
      put: (name, value) => stored.set(name, structuredClone(value)),
      delete: (name) => stored.delete(name),
    },
    push: (row) => seen.push(row) > 0,
    remove: (values) => seen.push(values) > 0,
  }
  const send = (given: string | Buffer | null, row: object | null) => {
    const [name, value] = [Buffer.from(given ?? ''), Buffer.from(JSON.stringify(row))]
    const bytes = Buffer.concat([name, value])
    const message = {
      bytes,
      timestamp: 0,
      keyIsNull: given === null,
      keyStart: 0,
      keyEnd: name.length,
      valueIsNull: row === null,
      valueStart: name.length,
      valueEnd: bytes.length,
    }
    // A new codec each time, as after a restart: only the task's state remains.
    deliverMessage(message, sourceCodec(new MessageCodecs(), step), into, 0, 0)
    return seen.splice(0)
  }
  return { send, stored }
}

describe("a table's keys", () => {
  const envelope = JSON.stringify({ schema: { type: 'struct', fields: [] }, payload: { id: 57 } })
  const spellings: [string | Buffer, string | number][] = [
    ['57', '57'],
    ['57', 57],
    ['"x"', 'x'],
    ['{"id":"x"}', 'x'],
    ['{"id":57}', 57],
    [envelope, 57],
    ['{"a":1}', '{"a":1}'],
    ['Struct{id=x,y}', 'x,y'],
    ['Struct{id=57}', 57],
    ['Struct{id=57}', '57'],
    [javaLong(57), 57],
    [javaLong(57).subarray(4), 57],
  ]

  describe.each([true, false])('with a schema: %s', (typed) => {
    const tableFor = (id: unknown) =>
      tableOf(typed ? [rowsLike({ id: ['null', typeof id === 'number' ? 'int' : 'string'] })] : [])

    test.each(spellings)('%j deletes the row %j', (key, id) => {
      const { send, stored } = tableFor(id)
      send(key, { id })
      expect(send(key, null)).toEqual([[id]])
      expect([...stored.keys()]).toEqual([''])
      // The row may be from before the job kept track, or be in another task.
      expect(tableFor(id).send(key, null)).toContainEqual([id])
    })

    test('a key that no spelling explains is remembered with its row', () => {
      const { send, stored } = tableFor(1)
      for (const id of [1, 2]) send(`person/${id * 7}`, { id })
      send('3', { id: 3 })
      expect([send('person/14', null), send('3', null), send('person/7', null)]).toEqual([[[2]], [[3]], [[1]]])
      expect(stored.size).toBe(1)
    })

    test('a field that the value lacks comes from the key, or the record is bad', () => {
      expect(tableFor('').send('x', {})).toEqual([{ id: 'x' }])
      expect(tableFor(0).send('{"id":57}', {})).toEqual([{ id: 57 }])
      expect(tableFor(0).send(javaLong(57), {})).toEqual([{ id: 57 }])
      expect(() => tableFor('').send(null, {})).toThrow(/^id: .*neither the value nor the message's key/)
    })
  })

  test('a field that a schema requires comes from the key too', () => {
    const { send } = tableOf([rowsLike({ id: 'long', town: 'string' })])
    expect(send('57', { town: 'Turku' })).toEqual([{ id: 57n, town: 'Turku' }])
  })

  test('several fields are found by name', () => {
    const { send } = tableOf([], ['land', 'id'])
    send('Struct{id=4,land=FI}', { land: 'FI', id: 4 })
    expect(send('Struct{id=5,land=SE}', null)).toEqual([['SE', 5]])
  })
})

test("a join's row that is stored under a decimal's own key is still found, by any equal number", async () => {
  const plan = planOf(
    topology('j', (t: any) =>
      t
        .source('in')
        .join('on-id', t.table('other', { key: 'id' }), { on: 'id', as: 'other' })
        .to('out'),
    ),
  )
  const cluster = new TestCluster(plan, await valueRulesFor(plan), {
    mode: 'live',
    partitions: [1, 1],
    tasks: 1,
    cacheBytes: 1 << 20,
    bufferBytes: 1 << 20,
  })
  const send = (source: number, row: object) =>
    cluster.topics.sources[source].partitions.get(0)?.push({ kind: 'row', row, timestamp: 0 })
  send(1, { id: 12, name: 'twelve' })
  await cluster.settle()
  const [testTask] = cluster.testTasks
  const [now, then] = [12, Decimal.from('12.00')].map((id) => `on-id\0rows\0${keyOfValue(id)}`)
  testTask.disk.entries.set(then, testTask.disk.entries.get(now)!)
  for (const entry of [now, 'on-id\0key-spelling\0']) testTask.disk.entries.delete(entry)
  testTask.crash()
  for (const id of [Decimal.from('12.0'), 12n, 13]) send(0, { id })
  await cluster.settle()
  expect(cluster.topics.sinks.get('out')?.map(({ value }: any) => value.other.name)).toEqual(['twelve', 'twelve'])
})

describe('the registry', () => {
  test('is asked for an id under its subject, and a key of bytes has no length before it', async () => {
    const schemas = {
      'a-value': record('R', { x: 'int', y: 'int' }),
      'b-value': record('R', { y: 'int', x: 'int' }),
      'a-key': 'bytes',
    }
    const server = createServer((request, response) => {
      const subject = new URL(request.url!, 'http://127.0.0.1').searchParams.get('subject')!
      response.end(JSON.stringify({ id: 1, schema: JSON.stringify(schemas[subject]) }))
    })
    await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve))
    onTestFinished(() => void server.close())
    const codecs = new MessageCodecs({
      registry: { url: `http://127.0.0.1:${(server.address() as any).port}`, register: true },
    })
    const value = framed(1, avroLong(1), avroLong(2))
    expect(await read(codecs.decoder({}, undefined, 'a'), value)).toEqual({ x: 1, y: 2 })
    expect(await read(codecs.decoder({}, undefined, 'b'), value)).toEqual({ y: 1, x: 2 })
    const out = new ByteWriter()
    ;(await codecs.encoder('a', { schema: schemas['a-value'], format: avro({ key: 'bytes' }) }, ['k'])).encodeKey(
      [Buffer.of(9, 8)],
      out,
    )
    expect(out.take()).toEqual(framed(1, Buffer.of(9, 8)))
    expect(await read(codecs.keyDecoder({}, ['k'], 'a'), framed(1, Buffer.of(9, 8)))).toEqual([Buffer.of(9, 8)])
  })
})

describe("a writer's times, with no schema", () => {
  const written = (type: unknown) => ({
    'in.avro': container(record('Row', { id: 'int', at: type }), Buffer.concat([avroLong(1), avroLong(86_400)])),
  })
  /** Beside a file of another format, an Avro file tells its type record by record, as a topic does. */
  const run = (type: unknown, define: (rows: any, t: any) => any) =>
    resultOf((t) => define(t.source('in'), t), { ...written(type), 'in.jsonl': '' })
  const In = (unit: string) => rowsLike({ id: 'int', at: timestamp(unit) })
  const latest = (rows) => rows.groupBy('id').aggregate('latest', { at: agg.max('at') })

  test('keep their unit through a merge', async () => {
    const merged = (t) =>
      t
        .source('in')
        .merge(t.source('typed', In('millis')))
        .to('out', In('nanos'))
    const files = { ...written(timestamp('micros')), 'in.jsonl': '', 'typed.jsonl': lines({ id: 2, at: 5 }) }
    expect((await resultOf(merged, files)).map(({ at }) => at)).toEqual([
      '1970-01-01T00:00:00.086400000Z',
      '1970-01-01T00:00:00.005000000Z',
    ])
  })

  test.each<[string, unknown, (rows: any) => any]>([
    ['a sink in another unit', timestamp('millis'), (rows) => latest(rows).to('out', In('micros'))],
    ['a sink with no schema', timestamp('micros'), (rows) => latest(rows).to('out')],
    ['a sink of dates', { type: 'int', logicalType: 'date' }, (rows) => rows.groupBy('id').dedupe('latest').to('out')],
    ['convert', timestamp('micros'), (rows) => latest(rows).convert({ at: 'timestamp' }).to('out')],
  ])('are refused where %s would misread them after a stateful step', async (_, type, define) => {
    await expect(run(type, define)).rejects.toThrow(
      /"in" has no schema, so past step "latest" nothing knows that at is a/,
    )
  })

  test('pass where nothing would', async () => {
    const micros = timestamp('micros')
    expect(await run(micros, (rows) => latest(rows).to('out', In('micros')))).toEqual([
      { id: 1, at: '1970-01-01T00:00:00.086400Z' },
    ])
    expect(await run(micros, (rows) => rows.groupBy('id').aggregate('n', { n: agg.count() }).to('out'))).toEqual([
      { id: 1, n: 1 },
    ])
    expect(await run(timestamp('millis'), (rows) => latest(rows).to('out'))).toEqual([{ id: 1, at: 86_400 }])
  })
})

test.each([
  [timestamp('millis'), timestamp('micros'), /v has micros in the one and millis in the other/],
  [decimal(9, 2), decimal(9, 3), /v has a scale of 3 in the one and a scale of 2 in the other/],
])('two schemas with one fingerprint and two meanings are refused at the start (%#)', async (old, now, message) => {
  const folder = newFolder()
  fileWith(join('v1', 'row.avsc'), JSON.stringify(record('Row', { v: old })), folder)
  const codecs = new MessageCodecs({ schemaFolders: [folder] })
  expect(() => codecs.decoder({ schema: record('Row', { v: now }) })).toThrow(message)
  await expect(codecs.encoder('t', { schema: record('Row', { v: now }) })).rejects.toThrow(message)
  expect(() => codecs.decoder({ schema: record('Row', { renamed: now }) })).not.toThrow()
})

describeKafka('a live job', () => {
  const kafka = useKafka()
  const produce = async (topic, ...messages: [key: string | Buffer | null, value: string | Buffer | null][]) => {
    const outbox = new Outbox()
    for (const [key, value] of messages) outbox.partition(topic, 0).add({ key, value })
    await (await kafka.producer()).commit(outbox)
  }

  it.concurrent('deletes the rows that its tombstones mean, also after a restart', async (context) => {
    const job = await setUpJob(kafka, { people: 1 }, { copies: 1 }, context)
    const copy = topology('copy', (t) => t.table('people', { key: 'id' }).to('copies'))
    const written = async () => (await kafka.read(job.topics.copies)).map(({ key, value }) => `${key} ${value}`)
    await produce(job.topics.people, [javaLong(5), '{"id":5}'], ['other', '{"id":6}'], [javaLong(7), '{}'])
    const first = await job.start(copy)
    await job.until(written).toEqual(['5 {"id":5}', '6 {"id":6}', '7 {"id":7}'])
    await first.finish()
    await produce(job.topics.people, ['other', null], [javaLong(5), null])
    await job.start(copy)
    await job.until(async () => (await written()).slice(3)).toEqual(['6 null', '5 null'])
  })

  it.concurrent("goes by each message's own schema, and warns of a field that no row has", async (context) => {
    const registry = await MockRegistry.start()
    context.onTestFinished(() => registry.stop())
    const job = await setUpJob(kafka, { events: 1 }, { copies: 1, counts: 1 }, context)
    const ids = ['millis', 'micros'].map((unit) =>
      registry.add('any', { ...record('Value', { at: timestamp(unit) }), namespace: 'my-db' }),
    )
    await produce(
      job.topics.events,
      [null, framed(ids[0], avroLong(86_400_000))],
      [null, framed(ids[1], avroLong(86_400_000_001))],
    )
    const both = topology('both', (t) => {
      const events = t.source('events')
      events.to('copies')
      events.groupBy('town').aggregate('towns', { n: agg.count() }).to('counts')
    })
    const worker = await job.start(both, { registry: { url: registry.url, register: true } })
    await job
      .until(() => job.rows('copies'))
      .toEqual([{ at: '1970-01-02T00:00:00.000Z' }, { at: '1970-01-02T00:00:00.000001Z' }])
    await job.until(worker.said).toContain('No row of "towns" has the field "town"')
    await job.until(() => worker.workers()[0].tasks[0].missingFields).toEqual([{ step: 'towns', field: 'town' }])
  })

  it.concurrent('stops at a time that a stateful step would leave without its unit, and goes on with a schema', async (context) => {
    const registry = await MockRegistry.start()
    context.onTestFinished(() => registry.stop())
    const job = await setUpJob(kafka, { events: 1 }, { latest: 1 }, context)
    const Event = rowsLike({ at: timestamp('micros') })
    await produce(job.topics.events, [null, framed(registry.add('any', Event.avro), avroLong(86_400_000_001))])
    const start = (...typed: any[]) =>
      job.start(
        topology('latest', (t: any) =>
          t
            .source('events', ...typed)
            .groupBy()
            .aggregate('a', { at: agg.max('at') })
            .to('latest'),
        ),
        { registry: { url: registry.url, register: true } },
      )
    await context
      .expect(start().then(({ done }) => done))
      .rejects.toThrow(/nothing knows that at is a timestamp-micros/)
    await start(Event)
    await job.until(() => job.rows('latest')).toEqual([{ at: '1970-01-02T00:00:00.000001Z' }])
  })

  it.concurrent('leaves a dump every field and time of every version', async (context) => {
    const registry = await MockRegistry.start()
    context.onTestFinished(() => registry.stop())
    const topic = await kafka.topic(1)
    const versions = [{ at: timestamp('millis'), gone: 'int' }, { at: timestamp('micros') }].map((fields) =>
      registry.add('any', record('Value', fields)),
    )
    await produce(
      topic,
      [null, framed(versions[0], avroLong(1000), avroLong(7))],
      [null, framed(versions[1], avroLong(253402300799000000n))],
    )
    const command = [
      'dist/services/cli/main.js',
      'dump',
      topic.name,
      '--brokers',
      kafka.brokers,
      '--registry',
      registry.url,
    ]
    const { stdout } = await promisify(execFile)(process.execPath, command)
    context
      .expect(stdout)
      .toBe(lines({ at: '1970-01-01T00:00:01.000000Z', gone: 7 }, { at: '9999-12-31T23:59:59.000000Z', gone: null }))
  })

  it.concurrent('is not cut to one row by a dump of the latest, if it has no keys', async (context) => {
    const topic = await kafka.topic(1)
    await produce(topic, [null, Buffer.from('{"n":1}')], [null, Buffer.from('{"n":2}')])
    const command = ['dist/services/cli/main.js', 'dump', topic.name, '--brokers', kafka.brokers, '--latest']
    await context.expect(promisify(execFile)(process.execPath, command)).rejects.toThrow(/No record .* has a key/)
  })

  it.concurrent('refuses an upgrade to another unit under the same fingerprint', async (context) => {
    const job = await setUpJob(kafka, { events: 1 }, { copies: 1 }, context)
    const copy = (unit: string) =>
      topology('copy', (t) => t.source('events', rowsLike({ at: timestamp(unit) })).to('copies'))
    const first = await job.start(copy('millis'))
    await job.until(first.tasks).toEqual([0])
    await first.finish()
    const second = job.start(copy('micros')).then(({ done }) => done)
    await context
      .expect(second)
      .rejects.toThrow(/"events" have one fingerprint.*at has millis in the one and micros in the other/)
  })
})
