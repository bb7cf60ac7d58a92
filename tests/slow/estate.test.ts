// Confluent's Python serializers write topics with several types and references through Apicurio. A project pulls their schemas
// and copies the topics, and Confluent's deserializers read the copies.
import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { afterAll, beforeAll, expect, it } from 'vitest'
import { linesOf, project, topologyOf } from '../estate/support.js'
import { javaConsume, uniqueName } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { describeWith } from '../support/programs.js'
import { type Registry, startRegistry } from '../support/registry.js'
import { withConfluentClient } from '../support/registry-python.js'

const PEER = readFileSync(new URL('estate-peer.py', import.meta.url), 'utf8')

const CASES = [
  { language: 'avro', naming: 'topic', pulls: ['TOPIC-value'], union: ['bank.Opened', 'bank.Closed'] },
  { language: 'avro', naming: 'record', pulls: ['bank.Opened', 'bank.Closed'], union: ['bank.Opened', 'bank.Closed'] },
  {
    language: 'avro',
    naming: 'topic-record',
    pulls: ['TOPIC-bank.Opened', 'TOPIC-bank.Closed'],
    union: ['bank.Opened', 'bank.Closed'],
  },
  { language: 'protobuf', naming: 'topic', pulls: ['TOPIC-value'], union: ['shop.Placed', 'shop.Refunded'] },
  { language: 'protobuf', naming: 'record', pulls: ['shop.Placed'], union: ['shop.Placed', 'shop.Refunded'] },
  {
    language: 'protobuf',
    naming: 'topic-record',
    pulls: ['TOPIC-shop.Placed'],
    union: ['shop.Placed', 'shop.Refunded'],
  },
  { language: 'jsonSchema', naming: 'topic', pulls: ['TOPIC-value'], union: ['Charged', 'Voided'] },
  { language: 'jsonSchema', naming: 'record', pulls: ['Charged', 'Voided'], union: ['Charged', 'Voided'] },
  {
    language: 'jsonSchema',
    naming: 'topic-record',
    pulls: ['TOPIC-Charged', 'TOPIC-Voided'],
    union: ['Charged', 'Voided'],
  },
]

describeWith(['java', 'mvn', 'python3'], "topics of Confluent's clients", () => {
  const kafka = useKafka()
  let registry: Registry
  beforeAll(async () => {
    registry = await startRegistry()
  }, 1_200_000)
  afterAll(() => registry?.stop())

  it.each(CASES)('$language under $naming naming', async ({ language, naming, pulls, union }) => {
    const [input, output] = await Promise.all([kafka.topic(), kafka.topic()])
    const python = (action: string, topic: string, values?: string[]) =>
      withConfluentClient(PEER, {
        action,
        language,
        naming,
        topic,
        values,
        url: registry.url,
        brokers: kafka.brokers,
        schemas: resolve('tests/estate/schemas'),
      })
    const sent = await python('write', input.name)

    const here = project({
      'schemas/event.union.json': JSON.stringify(union),
      'job.ts': topologyOf(
        `const format = ${language}({ naming: '${naming}' })
         const events = t.source('in', Event, { format, otherTypes: 'skip', meta: 'kafka' })
         events.to('out', Event, { format })
         events.map(({ $type, id, total, price, kafka }) => ({ line: [$type, id, (total ?? price).amount, kafka.key].join(' ') })).to('seen', { format: text({ field: 'line' }) })`,
        "import { Event } from './schemas/index.js'",
      ),
    })
    for (const subject of pulls)
      await here.run('schema', 'pull', subject.replace('TOPIC', input.name), '--registry', registry.url)
    await here.run('schema', 'types')
    const seen = await kafka.topic()
    const where = ['--brokers', kafka.brokers, '--registry', registry.url]
    const job = ['job.ts', ...where, '--app-id', uniqueName()]
    const run = await here.run(
      'run',
      ...job,
      '--in',
      `in=${input.name}`,
      '--out',
      `out=${output.name}`,
      '--out',
      `seen=${seen.name}`,
      '--bounded',
      '--port',
      '0',
    )
    expect(run.logs().at(-1)).toMatchObject({ read: 3, bad: 0, written: 4 })
    expect((await kafka.read(seen)).map(({ value }) => String(value))).toEqual(sent.lines)
    const values = (await javaConsume(kafka.brokers, output.name)).map(({ value }) => value!.toString('hex'))
    expect(await python('read', output.name, values)).toEqual(sent.values)
    expect((await here.run('verify', ...job)).stdout.match(/2 rows agree/g)).toHaveLength(2)

    const dump = (...flags: string[]) => here.run('dump', input.name, ...where, '--out-format', 'jsonl', ...flags)
    expect(linesOf((await dump()).stdout)).toHaveLength(3)
    expect((await dump('--like', 'job.ts:in', '--out', 'in.jsonl')).stderr).toContain('Skipped 1 record of other types')
    await here.run('replay', 'job.ts', '--in', 'in=in.jsonl', '--out', 'out=/dev/null', '--out', 'seen=seen.jsonl')
    expect(here.rows('seen.jsonl').map(({ line }) => line)).toEqual(sent.lines)
  })
})
