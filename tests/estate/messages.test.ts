import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { codec, text, topology } from 'tidemark'
import { expect, it } from 'vitest'
import { runTidemark } from '../../dev/workers.js'
import { messageFieldOf } from '../../services/engine/builder/messages.js'
import { asHeaders } from '../../services/engine/operators/sink-addressing.js'
import { audit } from '../operations/support.js'
import { setUpJob, until } from '../stream/support.js'
import {
  describeKafka,
  javaConsume,
  javaConsumeStable,
  javaProduce,
  type ReadRecord,
  uniqueName,
} from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { headersIn, project, topologyOf } from './support.js'

const START = Date.now() - 60_000
const BINARY = Buffer.of(0xff, 0, 0xfe)
const numberOf = ({ value }: ReadRecord): number => JSON.parse(String(value)).n
const range = (count: number, from = 0) => Array.from({ length: count }, (_, at) => from + at)

/** Keys of text, of bytes and none, and headers that repeat, are null or are no text. */
const recordOf = (n: number) => ({
  key: n % 10 === 0 ? null : n % 10 === 1 ? BINARY : `k${n % 23}`,
  value: JSON.stringify({ n, ts: START + n }),
  timestamp: START + n,
  headers: [
    ['tenant', 'first'],
    ['tenant', `t${n % 3}`],
    ...(n % 4 === 0 ? [['span', BINARY] as const, ['empty', null] as const] : []),
    ...(n === 7 ? range(70).map((at) => [`h${at}`, 'x'.repeat(200)] as const) : []),
  ] as const,
})

it('says what meta and headers take', () => {
  expect(() => messageFieldOf('in', true as never)).toThrow("as in { meta: 'kafka' }")
  expect(() => asHeaders(new Map([['a', 'b']]))).toThrow('must be a plain object of values by name, and are a Map')
})

describeKafka('keys and headers', () => {
  const kafka = useKafka()

  it("pass through a filter with each key's order, as Java sees them, and verify agrees", async () => {
    const job = await setUpJob(kafka, { in: 3 }, { out: 5 })
    await javaProduce(kafka.brokers, job.topics.in.name, range(600).map(recordOf))
    const filter = topology('filter', (t) =>
      t
        .source<{ n: number }>('in')
        .filter(({ n }) => n % 6 !== 2)
        .to('out'),
    )
    const running = await job.start(filter)
    await until(() => javaConsumeStable(kafka.brokers, job.topics.out.name)).toHaveLength(500)
    await running.finish()

    const byKey = (records: ReadRecord[]) => {
      const keys = new Map<string, string[]>()
      for (const record of records) {
        const key = record.key?.toString('hex') ?? `none ${numberOf(record)}`
        keys.set(key, [...(keys.get(key) ?? []), `${numberOf(record)} ${headersIn(record)}`])
      }
      return keys
    }
    const [given, written] = await Promise.all(
      [job.topics.in, job.topics.out].map(({ name }) => javaConsume(kafka.brokers, name)),
    )
    expect(byKey(written)).toEqual(byKey(given.filter((record) => numberOf(record) % 6 !== 2)))
    expect(
      new Set(written.flatMap(({ key, partition }) => (key ? `${key.toString('hex')} ${partition}` : []))).size,
    ).toBe(24)
    expect(await audit(kafka, job.appId, filter)).toEqual({ out: '500 agree' })
    const other = topology('filter', (t) =>
      t
        .source<{ n: number }>('in')
        .filter(({ n }) => n % 6 !== 2)
        .to('out', { headers: () => ({}) }),
    )
    expect((await audit(kafka, job.appId, other)).out).toMatch(/^0 agree/)
  })

  it('give the same rows live, from a dump, and from a topic that the dump was loaded into', async () => {
    const job = await setUpJob(kafka, { in: 3 }, { out: 2 })
    await javaProduce(kafka.brokers, job.topics.in.name, range(200).map(recordOf))
    const here = project({
      'job.ts': topologyOf(
        `
        const Event = schema({ type: 'record', name: 'Event', fields: [{ name: 'n', type: 'int' }] })
        t.source('in', Event, { meta: 'kafka', time: 'kafka.timestamp', grace: '1m', format: json() })
          .groupBy('kafka.key', 'kafka.headers.tenant').dedupe('first')
          .map(({ n, kafka }) => ({ n, seen: kafka }))
          .to('out')`,
        "import { json } from 'tidemark'",
      ),
    })
    const brokers = ['--brokers', kafka.brokers]
    await here.run('run', 'job.ts', ...job.flags, '--bounded', '--port', '0')
    const inOrder = (rows: any[]) => rows.toSorted((a, b) => a.n - b.n)
    const live = inOrder(await job.rows('out'))
    expect(live[0].seen).toEqual({
      ...{ key: null, headers: { tenant: 't0', span: BINARY.toString('base64') }, topic: job.topics.in.name },
      ...{ partition: expect.any(Number), offset: expect.any(Number), timestamp: START },
    })
    expect(live).toHaveLength(new Set(range(200).map((n) => `${recordOf(n).key} ${n % 3}`)).size)
    expect((await here.run('verify', 'job.ts', ...brokers, '--app-id', job.appId)).stdout).toContain(
      `${live.length} rows agree`,
    )

    for (const [file, flags] of [
      ['a.jsonl', ['--meta', 'kafka']],
      ['a.csv', ['--meta', 'kafka']],
      ['a.avro', ['--like', 'job.ts:in']],
    ] as const) {
      await here.run('dump', job.topics.in.name, ...brokers, '--out', file, ...flags)
      await here.run('replay', 'job.ts', '--in', `in=${file}`, '--out', 'out=out.jsonl')
      expect(inOrder(here.rows('out.jsonl')), file).toEqual(live)
    }

    here.write('old.jsonl', '{"n":1,"kafka":{"timestamp":"2020-01-01T00:00:00Z"}}')
    const [old, kept] = [await kafka.topic(), uniqueName()]
    expect(await here.fail('load', old.name, 'old.jsonl', '--meta', 'kafka', ...brokers)).toMatch(/^2 .*retention\.ms/)
    await here.run('load', kept, 'old.jsonl', '--meta', 'kafka', ...brokers)
    expect(await kafka.admin.describeConfigs(kept)).toMatchObject({ 'retention.ms': '-1' })

    const copy = uniqueName()
    expect(await here.fail('load', copy, 'a.jsonl', '--meta', 'meta', ...brokers)).toMatch(
      /^2 .*No row has the field "meta"/,
    )
    await here.run('load', copy, 'a.jsonl', '--meta', 'kafka', ...brokers)
    const whole = async (topic: string) =>
      (await javaConsume(kafka.brokers, topic)).map((record) => ({
        ...record,
        headers: record.headers.filter(([name]) => name !== 'tidemark.origin'),
      }))
    expect(await whole(copy)).toEqual(await whole(job.topics.in.name))
  })

  it('route to three topics exactly once through a kill, and divide the files of a replay alike', async () => {
    const job = await setUpJob(kafka, { in: 2 }, {})
    const base = uniqueName()
    const names = range(3).map((at) => `${base}.t${at}`)
    await kafka.admin.createTopics(names.map((name, at) => ({ name, partitions: at + 1 })))
    const here = project({
      'job.ts': topologyOf(`t.source('in', { meta: 'kafka' })
        .filter(({ n }) => { if (String(n) === process.env.DIE_AT) process.kill(process.pid, 'SIGKILL'); return true })
        .to('out', { topic: (row) => '${base}.' + row.kafka.headers.tenant })`),
    })
    const routed = () => Promise.all(names.map((name) => javaConsumeStable(kafka.brokers, name)))
    const count = async () => (await routed()).flat().length
    const produce = (numbers: number[]) => javaProduce(kafka.brokers, job.topics.in.name, numbers.map(recordOf))
    await produce(range(300))
    process.env.DIE_AT = '2500'
    const first = job.spawn(join(here.folder, 'job.ts'))
    delete process.env.DIE_AT
    await until(count).toBe(300)
    await produce(range(2700, 300))
    expect(await first.exited).toBe('SIGKILL')
    const second = job.spawn(join(here.folder, 'job.ts'))
    await until(count).toBeGreaterThanOrEqual(3000)
    const expected = range(3).map((at) => range(3000).filter((n) => n % 3 === at))
    const sorted = (numbers: number[]) => numbers.toSorted((a, b) => a - b)
    const written = await routed()
    expect(written.map((records) => sorted(records.map(numberOf)))).toEqual(expected)
    const ofOneKey = written[2].filter(({ key }) => String(key) === 'k5').map(numberOf)
    expect(ofOneKey).toEqual(expected[2].filter((n) => recordOf(n).key === 'k5'))

    await here.run(
      'replay',
      'job.ts',
      '--brokers',
      kafka.brokers,
      '--in',
      `in=kafka:${job.topics.in.name}`,
      '--out',
      'out=out/{topic}.jsonl',
    )
    expect(readdirSync(join(here.folder, 'out'))).toEqual(names.map((name) => `${name}.jsonl`))
    expect(names.map((name) => sorted(here.rows(`out/${name}.jsonl`).map(({ n }) => n)))).toEqual(expected)

    await javaProduce(kafka.brokers, job.topics.in.name, [{ value: '{}', headers: [['tenant', 'new']] }])
    expect(await second.exited).toBe(1)
    expect(second.stderr).toContain(`${base}.new", which does not exist`)
  })

  it('set aside a first row that is too large for the topic that it is routed to', async () => {
    const job = await setUpJob(kafka, { in: 1 }, {})
    const small = await kafka.topic(1, { 'max.message.bytes': '2000' })
    await job.send('in', 0, { n: 1, text: 'x'.repeat(3000) }, { n: 2 })
    const running = await job.start(topology('routes', (t) => t.source('in').to('out', { topic: () => small.name })))
    await until(async () => (await kafka.read(small)).map(numberOf)).toEqual([2])
    await until(() => running.total('bad')).toBe(1)
  })

  it("are read by the user's own codec, and written as plain text", async () => {
    const job = await setUpJob(kafka, { in: 1 }, { out: 1 })
    await javaProduce(
      kafka.brokers,
      job.topics.in.name,
      [[1, 0, 7], [2, 0, 8], [1], [1, 1, 0]].map((bytes) => ({ key: 'k', value: Buffer.from(bytes) })),
    )
    const format = codec({ decode: (bytes) => (bytes[0] === 1 ? { n: bytes.readInt16BE(1) } : null) })
    const own = topology('own', (t) =>
      t
        .source<{ n: number }>('in', { format, otherTypes: 'skip' })
        .map(({ n }) => ({ text: `n ist größer als ${n - 1}` }))
        .to('out', { format: text() }),
    )
    const running = await job.start(own)
    await until(async () => (await kafka.read(job.topics.out)).map(({ value }) => String(value))).toEqual([
      'n ist größer als 6',
      'n ist größer als 255',
    ])
    await until(running.partitions).toMatchObject([{ read: 4, admitted: 2, bad: 1, otherType: 1 }])
    await until(
      async () => (await runTidemark(['status', '--app-id', job.appId, '--brokers', kafka.brokers])).stdout,
    ).toContain('Source "in" has passed over 1 record of other types.')
    expect(running.said()).toMatch(/the codec's decode failed \(at tests\/estate\/messages\.test\.ts:\d+/)
    expect(await audit(kafka, job.appId, own)).toEqual({ out: '2 agree' })
  })
})
