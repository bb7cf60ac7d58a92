import { execFileSync } from 'node:child_process'
import { createReadStream, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { workflow } from 'tidemark'
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { generateOrders } from '../../topologies/samples/orders.js'
import { POSTGRES, type Postgres, startPostgres } from '../support/postgres.js'
import { describeWith } from '../support/programs.js'
import { eventually, folderWith, json, moduleOf, runHere, startScheduler, tidemark } from './support.js'

describeWith([...POSTGRES, 'psql'], 'on PostgreSQL', () => {
  let postgres: Postgres
  beforeAll(async () => {
    postgres = await startPostgres()
  })
  afterAll(() => postgres?.stop())

  const psql = (url: string, sql: string) =>
    execFileSync('psql', ['-XAtq', '-c', sql, url], { encoding: 'utf8', stdio: 'pipe' }).trim()
  function database(name: string) {
    psql(postgres.url, `create database ${name}`)
    return postgres.url.replace(/postgres$/, name)
  }

  test('two schedulers, one killed in mid-run, neither skip nor double a slot', async () => {
    const env = { TIDEMARK_HISTORY_URL: database('two') }
    // Each run notes its slot. The first to find `trap` takes it, names its scheduler there, and hangs.
    const cwd = folderWith({
      'topologies/tick.ts': `import * as fs from 'node:fs'\n${moduleOf(
        'tick',
        `{ schedule: { cron: '* * * * * ?' }, overlap: 'allow' }`,
        `const note = w.call('note', { run: (step) => fs.appendFileSync('slots', step.scheduledAt.getTime() + '\\n') })
         w.call('work', { after: note, run(step) {
           step.log('a NUL \\0 and half a character \\ud83d')
           try { fs.renameSync('trap', 'taken') } catch { return }
           fs.writeFileSync('victim', JSON.stringify({ pid: process.ppid, id: step.id }))
           return new Promise(() => {})
         } })`,
      )}`,
    })
    const schedulers = await Promise.all([startScheduler(cwd, [], env), startScheduler(cwd, [], env)])
    const noted = () => readFileSync(join(cwd, 'slots'), 'utf8').trim().split('\n').map(Number)
    const moreSlots = async (count: number) => {
      const before = await eventually(() => noted().length)
      await eventually(() => expect(noted().length).toBeGreaterThanOrEqual(before + count))
    }
    await moreSlots(1)
    writeFileSync(join(cwd, 'trap'), '')
    const victim = await eventually(() => JSON.parse(readFileSync(join(cwd, 'victim'), 'utf8')))
    const [killed, survivor] = schedulers[0].child.pid === victim.pid ? schedulers : schedulers.toReversed()
    killed.child.kill('SIGKILL')
    await moreSlots(2)
    // As a restart of the database would.
    psql(postgres.url, `select pg_terminate_backend(pid) from pg_stat_activity where datname = 'two'`)
    await moreSlots(2)
    await tidemark(cwd, ['workflow', 'pause', 'tick'], env)
    survivor.child.kill('SIGTERM')
    expect(await survivor.exit).toBe(0)

    const runs = (await json(cwd, ['history', '--limit', '1000'], env)).reverse()
    const slots = runs.map((run: any) => Date.parse(run.scheduledAt))
    expect(slots).toEqual(slots.map((_: number, index: number) => slots[0] + index * 1000))
    expect(runs.find((run: any) => run.id === victim.id)).toMatchObject({ status: 'failed', interruptions: 1 })
    expect(new Set(noted()).size).toBe(noted().length)
    // The kill may catch another run at any point. Every other slot has run, or still waits behind the limit.
    const ran = runs.filter(({ status, interruptions }: any) => interruptions === 0 && status !== 'queued')
    expect(new Set(ran.map(({ status }: any) => status))).toEqual(new Set(['succeeded']))
    expect(noted()).toEqual(expect.arrayContaining(ran.map((run: any) => Date.parse(run.scheduledAt))))

    const before = noted()
    expect(await json(cwd, ['rerun', victim.id], env)).toMatchObject({
      status: 'succeeded',
      steps: [{ keptFrom: victim.id }, { log: 'a NUL \ufffd and half a character \ufffd\n' }],
    })
    expect(noted()).toEqual(before)
  })

  test('monthly-orders reads a million rows in a heap that cannot hold them, and records the bad block', async () => {
    const url = database('shop')
    psql(
      url,
      `${generateOrders('2024-02-01', 1_000_000).join(';')}; update orders set cents = null where id = 500050; analyze`,
    )
    const cwd = folderWith()
    const env = { TIDEMARK_CONNECTION_ORDERS: url, NODE_OPTIONS: '--max-old-space-size=32' }
    const run = await json(cwd, ['run', 'monthly-orders', '--at', '2024-03-01T05:00:00Z'], env)
    expect(run).toMatchObject({
      status: 'partial',
      steps: [{}, { counts: { rows: 1_000_000, blocks: 10_000, failedBlocks: 1 } }],
      failedBlocks: [{ firstRow: 500_001, rows: 100, error: 'Order 500050 has no amount.' }],
    })
    let [count, cents] = [0, 0]
    createInterface({
      input: createReadStream(join(cwd, '.tidemark/workflows/monthly-orders/orders-2024-02.jsonl')),
    }).on('line', (line) => {
      count++
      cents += JSON.parse(line).cents
    })
    const expected = psql(url, 'select count(*), sum(cents) from orders where id not between 500001 and 500100')
    await eventually(() => expect(`${count}|${cents}`).toBe(expected))
  }, 600_000)

  test.each([
    ['timestamptz', `'2024-03-01'::timestamptz + n * interval '1 microsecond'`],
    ['numeric', '1e20 + n / 1000.0'],
    ['bigint', '9007199254740992 + n'],
    ['uuid', 'md5(n::text)::uuid'],
  ])('a query resumes by a key of type %s', async (_, key) => {
    vi.stubEnv('TIDEMARK_CONNECTION_DB', postgres.url)
    onTestFinished(() => void vi.unstubAllEnvs())
    const seen: number[] = []
    let blocks = 0
    const flow = workflow('w', {}, (w) =>
      w.sql<{ key: unknown; n: number }>('rows', {
        connection: 'db',
        query: `select ${key} as key, n from generate_series(1, $1::int) as n`,
        values: [10],
        resumeBy: 'key',
        blockSize: 2,
        retries: 1,
        backoff: 1,
        onBlock: (rows) =>
          [2, 4].includes(++blocks) ? Promise.reject(new Error('down')) : seen.push(...rows.map(({ n }) => n)),
      }),
    )
    expect((await runHere(flow)).error).toBeNull()
    expect([blocks, seen.sort((a, b) => a - b)]).toEqual([7, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]])
  })

  test('a timeout ends a query that has given no row yet', async () => {
    const step = `w.sql('slow', { connection: 'db', query: 'select pg_sleep(600)', timeout: 500, onBlock() {} })`
    const cwd = folderWith({ 'slow.ts': moduleOf('slow', '{}', step) })
    const { status, stderr } = await tidemark(cwd, ['workflow', 'run', 'slow.ts'], {
      TIDEMARK_CONNECTION_DB: postgres.url,
    })
    expect([status, stderr]).toEqual([1, expect.stringContaining('Step slow failed: It took longer than its timeout')])
  })
})
