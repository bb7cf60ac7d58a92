import { execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { trades, writeCsv } from '../../dev/market-data.js'
import { confluentHeader } from '../../services/formats/messages/framing.js'
import { Admin, Cluster, Outbox, TransactionalProducer } from '../../services/kafka/index.js'
import { describeKafka, javaConsumeStable, javaProduce, sharedKafka, uniqueName } from '../support/kafka.js'
import { MockRegistry } from '../support/registry-mock.js'
import { Folder, jsonLinesOf, SAMPLES } from './support.js'

const TRADE = resolve('schemas/trade.avsc')

describeKafka('load and dump', () => {
  let brokers: string
  let cluster: Cluster
  let admin: Admin
  let kafka: string

  beforeAll(async () => {
    brokers = await sharedKafka()
    kafka = `--brokers ${brokers}`
    cluster = await Cluster.connect({ brokers: [brokers] })
    admin = new Admin(cluster)
    return () => cluster.close()
  })

  test('a file comes back in its order, spelt as a replay spells it, with or without its schema', async () => {
    const folder = new Folder()
    const [topic, registry] = [uniqueName(), await MockRegistry.start()]
    onTestFinished(() => registry.stop())
    writeCsv(folder.at('trades.csv'), trades(5000, 300))
    await folder.output('replay candles --in trades=trades.csv --out candles=candles.csv')
    const flags = `${kafka} --registry ${registry.url}`
    await folder.output(`load ${topic} candles.csv --like candles:candles --key symbol --partitions 3 ${flags}`)
    const dumps = await Promise.all(
      [`--schema ${resolve('schemas/candle.avsc')} `, ''].map((schema) =>
        folder.output(`dump ${topic} ${schema}--out-format csv ${flags}`),
      ),
    )
    expect(dumps).toEqual([folder.read('candles.csv'), folder.read('candles.csv')])

    const records = await javaConsumeStable(brokers, topic)
    expect(records).toHaveLength(300)
    expect(new Set(records.map(({ timestamp }) => timestamp)).size).toBe(1)
    expect(new Set(records.map(({ partition }) => partition)).size).toBe(3)
    expect(records.every(({ value }) => value![0] === 0)).toBe(true)
  })

  test('it sorts, refuses a topic with records, and numbers appended files on', async () => {
    const folder = new Folder({
      'a.csv': 'k,ts\nx,1700000000300\ny,1700000000100\n',
      'b.jsonl': '{"k":"z","ts":1700000000200}',
    })
    const topic = uniqueName()
    await folder.output(`load ${topic} a.csv b.jsonl --key k --sort-by ts --partitions 1 ${kafka}`)
    expect(await folder.run(`load ${topic} b.jsonl ${kafka}`)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('already holds records. To add to them, give --append'),
    })
    await folder.output(`load ${topic} - --append ${kafka}`, '{"n":1}')
    const records = await javaConsumeStable(brokers, topic)
    expect(records.map(({ key, value, headers }) => [key && String(key), String(value), String(headers)])).toEqual([
      ['y', '{"k":"y","ts":"1700000000100"}', 'tidemark.origin,0.21'],
      ['z', '{"k":"z","ts":1700000000200}', 'tidemark.origin,1.0'],
      ['x', '{"k":"x","ts":"1700000000300"}', 'tidemark.origin,0.5'],
      [null, '{"n":1}', 'tidemark.origin,2.1'],
    ])
  })

  test('a dump names the type of each row where a topic has several in JSON Schema', async () => {
    const [name, registry] = [uniqueName(), await MockRegistry.start()]
    onTestFinished(() => registry.stop())
    await admin.createTopics([{ name, partitions: 1 }])
    const [output, outbox] = [await admin.outputTopic(name), new Outbox()]
    for (const title of ['Buy', 'Refund']) {
      const text = JSON.stringify({ title, type: 'object', properties: { n: { type: 'integer' } } })
      const header = confluentHeader(registry.add(`${name}-${title}`, text, { schemaType: 'JSON' }))
      outbox.partition(output, 0).add({ value: Buffer.concat([header, Buffer.from('{"n":1}')]) })
    }
    const producer = new TransactionalProducer(cluster, { transactionalId: name })
    await producer.fence()
    await producer.commit(outbox)
    expect(jsonLinesOf(await new Folder().output(`dump ${name} ${kafka} --registry ${registry.url}`))).toEqual([
      { $type: 'Buy', n: 1 },
      { $type: 'Refund', n: 1 },
    ])
  })

  test('a bad or oversized row leaves no topic', async () => {
    const folder = new Folder({
      'bad.csv': 'symbol,ts,price,size\nA,1700000000000,1,1\nA,1700000000000,abc,1\n',
      'big.jsonl': `{"a":1}\n{"a":"${'x'.repeat(2_000_000)}"}\n`,
    })
    const topics = [uniqueName(), uniqueName()]
    const [bad, big] = await Promise.all([
      folder.run(`load ${topics[0]} bad.csv --schema ${TRADE} ${kafka}`),
      folder.run(`load ${topics[1]} big.jsonl ${kafka}`),
    ])
    expect(bad).toMatchObject({ status: 1, stderr: expect.stringContaining('bad.csv, line 3, column price') })
    expect(big).toMatchObject({ status: 1, stderr: expect.stringContaining('big.jsonl, line 2: the row takes') })
    expect(await admin.describeTopics(topics)).toEqual([undefined, undefined])
  })

  test('dump reads committed records, by partition, by timestamp or by key', async () => {
    const folder = new Folder()
    const name = uniqueName()
    await admin.createTopics([{ name, partitions: 2 }])
    const output = await admin.outputTopic(name)
    let aborts = false
    const producer = new TransactionalProducer(cluster, {
      transactionalId: name,
      onStep(step) {
        if (aborts && step === 'endTransaction') throw new Error('abandoned')
      },
    })
    const now = Date.now()
    const commit = (...records: [partition: number, key: string, n: number | null, time: number][]) => {
      const outbox = new Outbox()
      for (const [partition, key, n, time] of records) {
        outbox.partition(output, partition).add({ key, value: n === null ? null : `{"n":${n}}`, timestamp: now + time })
      }
      return producer.commit(outbox)
    }
    await producer.fence()
    await commit(
      [0, 'a', 1, 5],
      [0, 'a', 2, 4],
      [0, 'moved', 3, 9],
      [1, 'moved', 4, 1],
      [1, 'b', 5, 2],
      [1, 'b', null, 3],
    )
    aborts = true
    await expect(commit([0, 'a', 99, 10])).rejects.toThrow('abandoned')
    await producer.fence()

    const numbers = async (flags: string) =>
      jsonLinesOf(await folder.output(`dump ${name} ${kafka}${flags}`)).map(({ n }) => n)
    const orders = [' --skip-tombstones', ' --skip-tombstones --by-timestamp', ' --latest']
    expect(await Promise.all(orders.map(numbers))).toEqual([
      [1, 2, 3, 4, 5],
      [4, 5, 2, 1, 3],
      [2, 3],
    ])
  })

  describe('tombstones', () => {
    const Price = {
      type: 'record',
      name: 'Price',
      fields: [
        { name: 'k', type: 'string' },
        { name: 'n', type: 'int' },
      ],
    }
    const byKey = (records: Awaited<ReturnType<typeof javaConsumeStable>>) =>
      records
        .map(({ key, value, timestamp, partition, headers }) => ({
          key: String(key),
          value: value && String(value),
          timestamp,
          partition,
          headers: headers.filter(([name]) => name !== 'tidemark.origin').map(String),
        }))
        .sort((a, b) => a.key.localeCompare(b.key))

    test.each(['jsonl', 'parquet'])(
      'come back from a dump in %s, in a load and in a replay of a table',
      async (extension) => {
        const table = (options: string) => `import { agg, schema, topology } from 'tidemark'
        export default topology('job', (t) => {
          t.table('in', schema(${JSON.stringify(Price)}), { key: 'k', meta: 'kafka'${options} }).groupBy('k').aggregate('now', { n: agg.sum('n') }).to('out')
        })`
        const folder = new Folder({
          'price.avsc': JSON.stringify(Price),
          'job.ts': table(''),
          'timed.ts': table(', time: (row) => row.kafka.timestamp'),
        })
        const [name, copy, now] = [uniqueName(), uniqueName(), Date.now()]
        await admin.createTopics([{ name, partitions: 2 }])
        const [output, outbox] = [await admin.outputTopic(name), new Outbox()]
        const changes = [
          ['a', 1],
          ['b', 2],
          ['a', null],
          ['c', 3],
          ['b', null],
          ['gone', null],
          ['a', 4],
          ['c', 5],
          ['d', 6],
          ['d', null],
        ] as const
        for (const [at, [key, n]] of changes.entries()) {
          const value = n === null ? null : JSON.stringify({ k: key, n })
          outbox
            .partition(output, key === 'c' ? 1 : 0)
            .add({ key, value, timestamp: now + at, headers: [['at', Buffer.from(`${at}`)]] })
        }
        const producer = new TransactionalProducer(cluster, { transactionalId: name })
        await producer.fence()
        await producer.commit(outbox)

        const flags = `--schema price.avsc --format json --meta kafka ${kafka}`
        const dumped = await folder.run(`dump ${name} --out all.${extension} ${flags}`)
        expect(dumped.stderr).toContain('Kept 3 tombstones in the field kafka. Skipped 1 tombstone.')
        const loaded = await folder.run(`load ${copy} all.${extension} --compact ${flags}`)
        expect(loaded.stderr).toContain('Loaded 6 rows and 3 tombstones')
        expect((await admin.describeConfigs(copy))['cleanup.policy']).toBe('compact')
        const [original, copied] = await Promise.all(
          [name, copy].map(async (topic) => byKey(await javaConsumeStable(brokers, topic))),
        )
        expect(copied).toEqual(original.filter(({ key }) => key !== 'gone'))
        for (const job of ['job.ts', 'timed.ts']) {
          const rows = await folder.output(`replay ${job} --in in=all.${extension} --out out=- --out-format jsonl`)
          expect(jsonLinesOf(rows)).toEqual([
            { k: 'a', n: 4 },
            { k: 'c', n: 5 },
          ])
        }
      },
    )

    type Sent = [partition: number, key: string, value: object | null]
    async function topicOf(messages: Sent[]) {
      const [name, now] = [uniqueName(), Date.now()]
      await admin.createTopics([{ name, partitions: 2 }])
      const [output, outbox] = [await admin.outputTopic(name), new Outbox()]
      for (const [at, [partition, key, value]] of messages.entries())
        outbox.partition(output, partition).add({ key, value: value && JSON.stringify(value), timestamp: now + at })
      const producer = new TransactionalProducer(cluster, { transactionalId: name })
      await producer.fence()
      await producer.commit(outbox)
      return name
    }

    test('are refused by a dump that would bring their rows back, unless it is for a stream', async () => {
      const job = (source: string) => `import { topology } from 'tidemark'
        export default topology('job', (t) => { ${source}.to('out') })`
      const folder = new Folder({ 'table.ts': job("t.table('in', { key: 'k' })"), 'stream.ts': job("t.source('in')") })
      const name = await topicOf([
        [1, 'a', { k: 'a', n: 1 }],
        [1, 'a', null],
      ])
      for (const like of ['', ' --like table.ts:in']) {
        expect(await folder.run(`dump ${name} --out all.jsonl ${kafka}${like}`)).toMatchObject({
          status: 1,
          stderr: expect.stringContaining('partition 1, offset 1 is a tombstone'),
        })
        expect(existsSync(folder.at('all.jsonl'))).toBe(false)
      }
      expect(jsonLinesOf(await folder.output(`dump ${name} ${kafka} --like stream.ts:in`))).toEqual([{ k: 'a', n: 1 }])
    })

    test('keep their keys and partitions in a load that is like a table, unless --key makes others', async () => {
      const folder = new Folder({
        'job.ts': `import { topology } from 'tidemark'
          export default topology('job', (t) => { t.table('in', { key: 'k', meta: 'kafka' }).to('out') })`,
      })
      const name = await topicOf([
        [1, '{"k":"a"}', { k: 'a', n: 1 }],
        [1, '{"k":"b"}', { k: 'b', n: 2 }],
        [1, '{"k":"a"}', null],
      ])
      const [copy, rekeyed, flags] = [uniqueName(), uniqueName(), `--like job.ts:in ${kafka}`]
      await folder.output(`dump ${name} --out all.jsonl ${flags}`)
      await folder.output(`load ${copy} all.jsonl ${flags}`)
      await folder.output(`load ${rekeyed} all.jsonl --key k ${flags}`)
      const [original, copied, made] = await Promise.all(
        [name, copy, rekeyed].map(async (topic) => byKey(await javaConsumeStable(brokers, topic))),
      )
      expect(copied).toEqual(original)
      expect(made.map(({ key }) => key)).toEqual(['a', 'a', 'b'])
    })

    test("go where librdkafka's keys are, as do appended rows", async () => {
      const keys = [...'abcdefgh']
      const folder = new Folder({ 'rows.jsonl': keys.map((k) => `{"k":"${k}","n":2}\n`).join('') })
      const name = uniqueName()
      await admin.createTopics([{ name, partitions: 5, configs: { 'cleanup.policy': 'compact' } }])
      const input = keys.map((k) => `${k}={"k":"${k}","n":1}\n`).join('')
      execFileSync('kcat', ['-P', '-b', brokers, '-t', name, '-K', '='], { input })
      await folder.output(`load ${name} rows.jsonl --key k --append ${kafka}`)
      await folder.output(`load ${name} rows.jsonl --key k --append --tombstones ${kafka}`)
      const records = await javaConsumeStable(brokers, name)
      expect(records).toHaveLength(3 * keys.length)
      expect(new Set(records.map(({ key, partition }) => `${key} ${partition}`)).size).toBe(keys.length)
    })

    test("are not lost on rows that a table's load would append under other keys", async () => {
      const folder = new Folder({
        'job.ts': `import { topology } from 'tidemark'
          export default topology('job', (t) => { t.table('in', { key: 'k' }).to('out') })`,
        'rows.jsonl': '{"k":"a","n":2}\n',
      })
      const name = await topicOf([[1, '{"k":"a"}', { k: 'a', n: 1 }]])
      expect(await folder.run(`load ${name} rows.jsonl --like job.ts:in --append ${kafka}`)).toMatchObject({
        status: 2,
        stderr: expect.stringContaining('has keys that are a JSON object, where this load makes plain text'),
      })
    })

    test('are counted by a replay of a stream', async () => {
      const folder = new Folder({
        'job.ts': `import { topology } from 'tidemark'
          export default topology('job', (t) => { t.source('in').to('out') })`,
      })
      const name = await topicOf([
        [1, 'a', { k: 'a', n: 1 }],
        [1, 'a', null],
      ])
      const { stderr } = await folder.run(`replay job.ts --in in=kafka:${name} --out out=out.jsonl ${kafka}`)
      expect(stderr).toMatch(/in: 1 row read.*\(1 tombstone\)/)
    })

    const OptionalKey = { ...Price, fields: [{ name: 'k', type: ['null', 'string'], default: null }, Price.fields[1]] }
    const tableJob = (declared: string) => `import { json, schema, topology } from 'tidemark'
      export default topology('job', (t) => {
        t.table('in', ${declared}).map(({ k, n }) => ({ k, n })).orderBy('k').to('out')
      })`
    const typed = `schema(${JSON.stringify(OptionalKey)}), `

    test.each([
      ['jsonl', ''],
      ['csv', typed],
      ['parquet', typed],
      ['parquet', ''],
    ])('of another partition, and keys that no value has, hold in a dump in %s', async (extension, declared) => {
      const folder = new Folder({
        'job.ts': tableJob(`${declared}{ key: 'k', format: json(), meta: 'kafka' }`),
        'bare.ts': tableJob(`${declared}{ key: 'k', format: json() }`),
        'optional.avsc': JSON.stringify(OptionalKey),
      })
      const name = await topicOf([
        [1, 'early', null],
        [0, 'early', { k: null, n: 1 }],
        [0, 'moved', { k: null, n: 2 }],
        [1, 'moved', null],
        [1, 'other', { k: null, n: 3 }],
      ])
      const [file, copy, like] = [`all.${extension}`, uniqueName(), `--like job.ts:in ${kafka}`]
      await folder.output(
        `dump ${name} --out ${file} --meta kafka ${kafka} ${declared && '--schema optional.avsc --format json'}`.trim(),
      )
      await folder.output(`load ${copy} ${file} ${like}`)
      for (const input of [`kafka:${name} ${kafka}`, file, `kafka:${copy} ${kafka}`]) {
        const rows = await folder.output(`replay job.ts --in in=${input} --out out=- --out-format jsonl`)
        expect(jsonLinesOf(rows), input).toEqual([
          { k: 'early', n: 1 },
          { k: 'other', n: 3 },
        ])
      }
      const ignoring = await folder.run(`replay bare.ts --in in=${file} --out out=-`)
      expect(ignoring.stderr).toMatch(/is a dump whose field "kafka" .*meta: "kafka"/)
      const loading = await folder.run(`load ${uniqueName()} ${file} --like bare.ts:in ${kafka}`)
      expect(loading.stderr).toMatch(/marks the rows that were deleted. Add --meta kafka/)
    })

    test('a key that has moved to an earlier partition keeps its order, and `--like` gives rows their keys', async () => {
      const folder = new Folder({
        'job.ts': tableJob(`schema(${JSON.stringify(Price)}), { key: 'k', format: json(), meta: 'kafka' }`),
      })
      const name = await topicOf([
        [1, 'a', { n: 1 }],
        [0, 'a', { n: 2 }],
        [0, 'b', { n: 3 }],
      ])
      await folder.output(`dump ${name} --out all.jsonl --like job.ts:in ${kafka}`)
      expect(jsonLinesOf(folder.read('all.jsonl')).map(({ k, n }) => k + n)).toEqual(['a1', 'a2', 'b3'])
      const copy = uniqueName()
      await folder.output(`dump ${name} --out plain.jsonl --meta kafka ${kafka}`)
      await folder.output(`load ${copy} plain.jsonl --meta kafka --partitions 1 ${kafka}`)
      expect((await javaConsumeStable(brokers, copy)).map(({ value }) => JSON.parse(String(value)).n)).toEqual([
        1, 2, 3,
      ])
    })

    test("rows that are appended come after another producer's", async () => {
      const folder = new Folder({
        'job.ts': `import { agg, topology } from 'tidemark'
          export default topology('job', (t) => { t.source('in').groupBy('k').aggregate('last', { n: agg.last('n') }).to('out') })`,
        'new.jsonl': '{"k":"a","n":2}\n',
      })
      const name = await topicOf([[0, 'a', { k: 'a', n: 1 }]])
      await folder.output(`load ${name} new.jsonl --key k --append ${kafka}`)
      const rows = await folder.output(`replay job.ts --in in=kafka:${name} --out out=- --out-format jsonl ${kafka}`)
      expect(jsonLinesOf(rows)).toEqual([{ k: 'a', n: 2 }])
    })

    test("a dump with the message field leaves a window's bounds as they were", async () => {
      const name = await topicOf([[0, 'a', { windowStart: 5 }]])
      const rows = await new Folder().output(`dump ${name} --meta kafka --out-format jsonl ${kafka}`)
      expect(jsonLinesOf(rows)).toMatchObject([{ windowStart: 5 }])
    })

    test.each([
      ['behind a plain file', "{ key: 'k' }"],
      ['under another name', "{ key: 'k', meta: 'message' }"],
    ])("a dump's deletions are not passed over %s", async (_, options) => {
      const folder = new Folder({
        'job.ts': tableJob(options),
        'a.jsonl': '{"k":"a"}\n',
        'b.jsonl': '{"k":"b","kafka":{"key":"b","keyBytes":null,"tombstone":{}}}\n',
      })
      const { stderr } = await folder.run('replay job.ts --in in=a.jsonl --in in=b.jsonl --out out=-')
      expect(stderr).toContain('b.jsonl is a dump whose field "kafka" marks the rows that were deleted')
    })

    test("a dump's empty key cells are filled from its messages' keys", async () => {
      const cell = (key: string) => `"{""key"":""${key}""}"`
      const folder = new Folder({
        'job.ts': tableJob("{ key: 'k', meta: 'kafka' }"),
        'all.csv': `k,n,kafka\n,1,${cell('a')}\n,2,${cell('b')}\n`,
      })
      expect(await folder.output('replay job.ts --in in=all.csv --out out=- --out-format csv')).toBe('k,n\na,1\nb,2\n')
    })

    test.each<[string, Sent, string]>([
      ['in other partitions', [1, 'e', { k: 'e' }], "other partitions than Java's"],
      ['more than the field', [0, 'user-a', { k: 'a' }], 'not just the value of k'],
      ['spelt another way', [0, '{"k":"a"}', { k: 'a' }], 'a JSON object, where this load makes plain text'],
    ])('are refused where keys are %s, and the advice deletes the row', async (_, message, reason) => {
      const [name, folder] = [await topicOf([message]), new Folder({ 'keys.csv': 'k\na\n' })]
      expect((await folder.run(`load ${name} keys.csv --key k --tombstones --append ${kafka}`)).stderr).toContain(
        reason,
      )
      await folder.output(`dump ${name} --latest --meta kafka --out rows.jsonl ${kafka}`)
      await folder.output(`load ${name} rows.jsonl --meta kafka --tombstones --append ${kafka}`)
      const records = byKey(await javaConsumeStable(brokers, name))
      expect(records.map(({ partition, key, value }) => [partition, key, value && JSON.parse(value)])).toEqual([
        message,
        [message[0], message[1], null],
      ])
    })

    test('are sent for a file of keys, and need keys as a compacted topic does', async () => {
      const folder = new Folder({
        'price.avsc': JSON.stringify(Price),
        'all.csv': 'k,n\na,1\nb,2\n',
        'keys.csv': 'k\na\n',
      })
      const [topic, plain, flags] = [uniqueName(), uniqueName(), `--schema price.avsc --format json ${kafka}`]
      expect((await folder.run(`load ${topic} all.csv --compact ${flags}`)).stderr).toMatch(
        /all.csv, line 2.*has no key, which a compacted topic needs/,
      )
      await folder.output(`load ${topic} all.csv --key k --compact --partitions 1 ${flags}`)
      await folder.output(`load ${topic} keys.csv --key k --tombstones --append ${flags}`)
      expect(byKey(await javaConsumeStable(brokers, topic)).map(({ key, value }) => [key, value])).toEqual([
        ['a', '{"k":"a","n":1}'],
        ['a', null],
        ['b', '{"k":"b","n":2}'],
      ])
      await admin.createTopics([{ name: plain, partitions: 1 }])
      expect((await folder.run(`load ${plain} all.csv --key k --compact ${flags}`)).stderr).toContain(
        'is not compacted',
      )
      expect((await folder.run(`load ${plain} keys.csv --tombstones ${kafka}`)).stderr).toContain(
        'has no key, which a tombstone needs',
      )
    })
  })

  test('a record that cannot be read is named with the flag that reads it, or is kept', async () => {
    const folder = new Folder()
    const name = uniqueName()
    await admin.createTopics([{ name, partitions: 1 }])
    await javaProduce(brokers, name, [
      { value: '{"symbol":"A","ts":1700000000000,"price":1,"size":2}' },
      { value: '?' },
    ])
    const [wrong, kept] = await Promise.all([
      folder.run(`dump ${name} --schema ${TRADE} --out wrong.csv ${kafka}`),
      folder.output(`dump ${name} --schema ${TRADE} --format json --out-format csv --rejects bad.jsonl ${kafka}`),
    ])
    expect(wrong.status).toBe(1)
    expect(wrong.stderr).toContain('partition 0, offset 0: looks like JSON. Give --format json')
    expect(existsSync(folder.at('wrong.csv'))).toBe(false)
    expect(kept).toBe('symbol,ts,price,size\nA,2023-11-14T22:13:20.000Z,1,2\n')
    expect(jsonLinesOf(folder.read('bad.jsonl'))).toMatchObject([{ partition: 0, offset: 1, base64: 'Pw==' }])
  })

  test("--like takes a table's format and key", async () => {
    const topic = uniqueName()
    await new Folder().output(
      `load ${topic} ${SAMPLES}/college.xml --like professors:colleges --format bare-avro ${kafka}`,
    )
    const records = await javaConsumeStable(brokers, topic)
    expect(records.map(({ key }) => String(key)).sort()).toEqual(['1', '2', '3', '4'])
    expect(String(records.find(({ key }) => String(key) === '1')!.value)).toBe('\x021\x1eHarbour College\x14Port Alder')
  })
})
