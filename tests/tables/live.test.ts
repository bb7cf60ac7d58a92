import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import Database from 'libsql'
import { agg, replay, sqlQuery, topology } from 'tidemark'
import { expect, it, onTestFinished, vi } from 'vitest'
import { Random } from '../../dev/random.js'
import { audit } from '../operations/support.js'
import { scratch, setUpJob, until } from '../stream/support.js'
import { describeKafka, javaConsume } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'

const BANK = fileURLToPath(new URL('../../dev/bank.ts', import.meta.url))

describeKafka('tables on Kafka', () => {
  const kafka = useKafka()
  const compacted = async (topic: any) => {
    const latest = new Map((await kafka.read(topic)).map(({ key, value }) => [String(key), JSON.parse(String(value))]))
    return Object.fromEntries([...latest].filter(([, row]) => row !== null))
  }

  it('every total of a bank is 0, on four tasks and two workers, through a kill', async () => {
    const job = await setUpJob(kafka, { transfers: 4 }, { totals: 1 })
    const spawn = () => job.spawn(BANK, '--state-dir', scratch())
    const workers = [spawn(), spawn()]
    const random = new Random(1)
    let moved = 0
    const transfer = async () => {
      const rows = random.list(50, () => ({
        from: `a${random.int(0, 11)}`,
        to: `a${random.int(0, 11)}`,
        cents: random.int(1, 9999),
      }))
      await job.send('transfers', random.int(0, 3), ...rows)
      moved += rows.reduce((sum, { cents }) => sum + cents, 0)
      await sleep(20)
    }
    const flowFor = async (totals: number) => {
      const count = async () => (await job.rows('totals')).length
      for (const goal = (await count()) + totals; (await count()) < goal; ) await transfer()
    }
    while (!workers.every(({ stderr }) => stderr.includes('has 2 of the 4 tasks'))) await transfer()
    await flowFor(10)
    await workers[0].kill()
    await flowFor(15)
    await until(async () => (await job.rows('totals')).at(-1).moved).toBe(moved)
    const totals = (await javaConsume(kafka.brokers, job.topics.totals.name)).map(({ value }) =>
      JSON.parse(String(value)),
    )
    expect(totals.filter((row) => row?.total !== 0)).toEqual([])
    expect(totals.filter(({ moved }, at) => at > 0 && moved <= totals[at - 1].moved)).toEqual([])
  })

  it('a topology reads the tables that another writes, with their keys and tombstones', async () => {
    const first = await setUpJob(kafka, { in: 2 }, { pairs: 2, singles: 2 })
    const writing = topology('first', (t) => {
      const rows = t.source<any>('in').toTable('rows', { key: 'id' })
      rows
        .groupBy('a', 'b')
        .aggregate('pairs', { n: agg.count() })
        .map(({ n }) => ({ n }))
        .to('pairs')
      rows.groupBy('a').aggregate('singles', { n: agg.count() }).to('singles')
    })
    const reading = topology('second', (t) => {
      t.table<any>('pairs', { key: ['a', 'b'] })
        .groupBy('b')
        .aggregate('by-b', { n: agg.sum('n') })
        .to('sums')
      t.table<any>('singles', { key: 'a' })
        .groupBy()
        .aggregate('all', { n: agg.sum('n'), groups: agg.count() })
        .to('all')
    })
    const second = await setUpJob(kafka, {}, { sums: 1, all: 1 })
    await first.start(writing)
    const running = await second.start(reading, { inputs: first.options.outputs })
    const both = async () => [await compacted(second.topics.sums), (await second.rows('all')).at(-1)]
    await first.send('in', 0, { id: 1, a: null, b: 7 }, { id: 2, a: 'x', b: 7 }, { id: 3, a: 'y', b: 8 })
    await until(both).toEqual([
      { 7: { b: 7, n: 2 }, 8: { b: 8, n: 1 } },
      { n: 3, groups: 3 },
    ])
    await first.send('in', 0, { id: 1, a: 'x', b: 9 }, { id: 3, a: 'x', b: 9 })
    await until(both).toEqual([
      { 7: { b: 7, n: 1 }, 9: { b: 9, n: 2 } },
      { n: 3, groups: 1 },
    ])
    expect(running.total('bad')).toBe(0)
    await until(() => audit(kafka, second.appId, reading)).toEqual({ sums: '2 agree', all: '1 agree' })
    await second.send('all', 0, { n: 4, groups: 1 })
    expect((await audit(kafka, second.appId, reading)).all).toMatch(/extra|different/)
  })

  it("a job that goes on from a replay's snapshot loses the rows that its query no longer gives", async () => {
    const folder = scratch()
    const database = new Database(join(folder, 'shop.db'))
    database.exec('CREATE TABLE people (id INTEGER, age INTEGER); INSERT INTO people VALUES (1, 1), (2, 10), (3, 100)')
    vi.stubEnv('TIDEMARK_CONNECTION_SHOP', `sqlite:${join(folder, 'shop.db')}`)
    onTestFinished(() => void vi.unstubAllEnvs())
    const summing = topology('test', (t) => {
      const format = sqlQuery({ connection: 'shop', query: 'SELECT * FROM people', refresh: '1h' })
      t.table<any>('people', { key: 'id', format })
        .groupBy()
        .aggregate('all', { age: agg.sum('age') })
        .to('out')
    })
    const state = join(folder, 'state')
    await replay(summing, { out: { out: join(folder, 'out.jsonl') }, saveState: state })
    database.exec('DELETE FROM people WHERE id = 2; UPDATE people SET age = 2 WHERE id = 1')
    const job = await setUpJob(kafka, {}, { out: 1 })
    await job.start(summing, { fromState: state, tasks: 3 })
    await until(() => job.rows('out')).toEqual([{ age: 102 }])
  })

  it('a query is read before the first look-up, and later only its differences are applied', async () => {
    const path = join(scratch(), 'shop.db')
    const database = new Database(path)
    database.exec(
      "PRAGMA busy_timeout = 10000; CREATE TABLE people (id INTEGER, city TEXT); INSERT INTO people VALUES (1, 'Oslo'), (2, 'Rome'), (3, 'Lima')",
    )
    vi.stubEnv('TIDEMARK_CONNECTION_SHOP', `sqlite:${path}`)
    onTestFinished(() => void vi.unstubAllEnvs())
    const enriching = topology('test', (t) => {
      const format = sqlQuery({ connection: 'shop', query: 'SELECT * FROM people', refresh: '200ms' })
      const people = t.table<any>('people', { key: 'id', format })
      t.source<any>('in')
        .leftJoin('who', people, { on: 'id', as: 'who' })
        .map(({ who }) => ({ city: who?.city ?? null }))
        .to('out')
      people
        .changes()
        .map(({ before, after }) => ({ change: `${before?.city} ${after?.city}` }))
        .to('changes')
    })
    const job = await setUpJob(kafka, { in: 3 }, { out: 1, changes: 1 })
    const changes = async () => (await job.rows('changes')).map(({ change }) => change).sort()
    await job.send('in', 2, { id: 2 })
    const running = await job.start(enriching)
    await until(() => job.rows('out')).toEqual([{ city: 'Rome' }])
    database.exec("UPDATE people SET city = 'Bern' WHERE id = 1")
    await until(changes).toContain('Oslo Bern')
    database.exec("INSERT INTO people VALUES (3, 'Lima')")
    await until(running.said).toContain('so the table stays as it was: There are two rows with the key "3"')
    await running.finish()
    database.exec('DELETE FROM people WHERE id = 2 OR rowid = 4')
    await job.start(enriching)
    await until(changes).toEqual(['Oslo Bern', 'Rome undefined', 'undefined Lima', 'undefined Oslo', 'undefined Rome'])
    await job.send('in', 2, { id: 2 })
    await until(() => job.rows('out')).toEqual([{ city: 'Rome' }, { city: null }])
    expect(await kafka.read(await kafka.admin.outputTopic(`${job.appId}-table-people`))).toHaveLength(5)
  })
})
