/** What a user types when a job or a load has stopped, through the built command. */
import { expect, it } from 'vitest'
import { Folder, jsonLinesOf } from '../batch/support.js'
import { setUpJob, until } from '../stream/support.js'
import { describeKafka, javaConsume, javaConsumeStable, javaProduce } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { Api, startProxy } from '../support/kafka-proxy.js'

const files = (options = '') => ({
  'shout.ts': `// The line below is the fourth.\n\nexport function shout(name: string): string {\n  return name.toUpperCase()\n}\n`,
  'job.ts': `import { topology } from 'tidemark'
    import { shout } from './shout.js'
    export default topology('job', (t) => {
      t.source<any>('orders')
        .join('priced', t.table<any>('items', { key: 'item' }), { on: 'item', as: 'at' })
        .map(({ id, at }) => ({ id, name: shout(at.name) }))
        .to('out')
    }${options})`,
  'items.jsonl': '{"item":"tea","name":"tea"}\n{"item":"air","name":null}\n',
  'orders.jsonl': '{"id":0,"item":"tea"}\n{"id":1,"item":"air"}\n{"id":2,"item":"tea"}\n',
})
const KEEPING = ", { onError: 'dead-letter' }"
const REPLAY = 'replay job.ts --in orders=orders.jsonl --in items=items.jsonl --out out=- --out-format jsonl'
const GOOD = [0, 2].map((id) => ({ id, name: 'TEA' }))

it("a replay stops at a throw after a join with the user's line, and under onError keeps the row among its rejects", async () => {
  const stopped = await new Folder(files()).run(REPLAY)
  expect([stopped.status, stopped.stderr]).toEqual([
    1,
    expect.stringMatching(/\(at shout.ts:4:15\).*of source "orders"/s),
  ])
  const folder = new Folder(files(KEEPING))
  expect((await folder.run(REPLAY)).stderr).toContain('give --rejects FILE')
  const { stdout, stderr } = await folder.run(`${REPLAY} --rejects rejects.jsonl`)
  expect([jsonLinesOf(stdout), stderr]).toEqual([GOOD, expect.stringContaining('priced: 1 result rejected')])
  expect(jsonLinesOf(folder.read('rejects.jsonl'))).toMatchObject([
    { source: 'priced', raw: '{"id":1,"item":"air","at":{"item":"air","name":null}}' },
  ])
})

it('a second --in for one source is refused', async () => {
  const { status, stderr } = await new Folder().run('run candles --brokers 127.0.0.1:1 --in trades=a --in trades=b')
  expect([status, stderr]).toEqual([2, expect.stringContaining('--in gives "trades" two topics, "a" and "b"')])
})

describeKafka('on Kafka', () => {
  const kafka = useKafka()

  it("a thread's throw after a join names the user's line and the offset, and verify agrees with a job that kept the row", async () => {
    const job = await setUpJob(kafka, { orders: 1, items: 1 }, { out: 1 })
    const folder = new Folder(files())
    for (const name of ['items', 'orders'] as const)
      await job.send(name, 0, ...jsonLinesOf(folder.read(`${name}.jsonl`)))
    const flags = job.flags.join(' ')
    const run = () => folder.run(`run job.ts ${flags} --bounded --port 0`)
    expect((await run()).stderr).toMatch(
      /\(at shout.ts:4:15\)\nThe row was made from offset 1 of partition 0 of source "orders"/,
    )
    folder.write('job.ts', files(KEEPING)['job.ts'])
    expect((await run()).status).toBe(0)
    expect(await job.rows('out')).toEqual(GOOD)
    expect(await folder.output(`dead-letters list job.ts ${flags}`)).toMatch(
      /orders, partition 0, offset 1.*A result of step "priced"/s,
    )
    expect(await folder.output(`verify job.ts ${flags}`)).not.toMatch(/unchecked/i)
  })

  it('tidemark skip says what it passes over, asks first, and status keeps the record', async () => {
    const job = await setUpJob(kafka, { events: 1 }, { copies: 1 })
    const folder = new Folder({
      'job.ts': `import { topology } from 'tidemark'\nexport default topology('job', (t) => void t.source('events').to('copies'))`,
    })
    const command = (line: string) => folder.run(`${line} ${job.flags.join(' ')}`)
    await job.send('events', 0, { id: 0 })
    const first = job.spawn(folder.at('job.ts'))
    await until(() => job.rows('copies')).toHaveLength(1)
    await first.kill('SIGTERM')
    expect((await command('skip --yes')).stderr).toContain('can read on from where it stands')
    await javaProduce(
      kafka.brokers,
      job.topics.events.name,
      [1, 2, 3].map((id) => ({ value: JSON.stringify({ id }) })),
    )
    await kafka.admin.deleteRecords([{ topic: job.topics.events.name, partition: 0, offset: 4 }])
    expect(await command('skip')).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('to 4. Cannot read'),
      stderr: expect.stringContaining('add --yes'),
    })
    expect((await command('skip --source events --partition 0 --yes')).status).toBe(0)
    job.spawn(folder.at('job.ts'))
    await until(() => job.rows('copies')).toEqual([{ id: 0 }, { id: 3 }])
    expect((await command('status')).stdout).toMatch(/source "events" was moved from offset \d to 4 by tidemark skip/)
  })

  it.each(['load TOPIC rows.jsonl', 'replay copy.ts --in in=rows.jsonl --out out=kafka:TOPIC'])(
    '%s, when killed, leaves no row',
    async (line) => {
      const [topic, proxy] = [await kafka.topic(2), await startProxy(kafka.brokers)]
      const folder = new Folder({
        'rows.jsonl': Array.from(
          { length: 6000 },
          (_, id) => `${JSON.stringify({ id, text: 'x'.repeat(1000) })}\n`,
        ).join(''),
        'copy.ts': `import { topology } from 'tidemark'\nexport default topology('copy', (t) => void t.source('in').to('out'))`,
      })
      const command = line.replace('TOPIC', topic.name)
      let writes = 0
      proxy.faultFor = (api) => (api === Api.produce && ++writes > 1 ? 'silence' : 'pass')
      const { child, ended } = folder.start(`${command} --brokers ${proxy.brokers}`)
      await until(() => writes).toBeGreaterThan(1)
      child.kill('SIGKILL')
      await ended.finally(() => proxy.close())
      expect(await javaConsumeStable(kafka.brokers, topic.name)).toEqual([])
      await folder.output(`${command} --brokers ${kafka.brokers}`)
      const ids = (await javaConsume(kafka.brokers, topic.name)).map(({ value }) => JSON.parse(String(value)).id)
      expect([ids.length, new Set(ids).size]).toEqual([6000, 6000])
    },
  )
})
