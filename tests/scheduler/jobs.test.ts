import { spawnSync } from 'node:child_process'
import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { describe, expect, test } from 'vitest'
import { startSmtp } from './smtp.js'
import { eventually, folderWith, json, moduleOf, startScheduler, tidemark } from './support.js'

const TRADES = 'price,stock\n10,A\n7,B\n12,A\n9,A\n11,A\n'
const lines = (...path: string[]) =>
  readFileSync(join(...path), 'utf8')
    .trim()
    .split(/\r?\n/)

describe('fetch-and-summarize', () => {
  async function runWith(script: string) {
    const cwd = folderWith({ 'my program': `#!/bin/sh\n${script}` })
    chmodSync(join(cwd, 'my program'), 0o755)
    const params = ['program=./my program', 'trades=the trades.csv', 'prices=prices.csv'].flatMap((pair) => [
      '--param',
      pair,
    ])
    return { cwd, ...(await tidemark(cwd, ['workflow', 'run', 'fetch-and-summarize', ...params])) }
  }

  test('replays prices over what the program wrote', async () => {
    const { cwd, status } = await runWith(`[ $# = 1 ] && printf '${TRADES}' > "$1"`)
    expect(status).toBe(0)
    expect(lines(cwd, 'prices.csv')).toEqual(['stock,open,close,low,high', 'A,10,11,9,12', 'B,7,7,7,7'])
  })

  test("ends as failed with the step's name and the program's error", async () => {
    const { cwd, status, stderr } = await runWith('echo the exchange is closed >&2; exit 3')
    expect([status, stderr]).toEqual([
      1,
      expect.stringContaining('Step fetch failed: ./my program exited with status 3: the exchange is closed'),
    ])
    expect(existsSync(join(cwd, 'prices.csv'))).toBe(false)
    expect((await json(cwd, ['show', '1'])).steps.map(({ status }: any) => status)).toEqual([
      'failed',
      'skipped',
      'succeeded',
    ])
  })

  test('runs its sample with no parameters, and writes only under the state directory', async () => {
    const cwd = folderWith()
    expect((await json(cwd, ['run', 'fetch-and-summarize'])).steps[1].counts).toEqual({ read: 1000, written: 4 })
    expect(readdirSync(cwd)).toEqual(['.tidemark'])
  })
})

test("monthly-orders runs on its sample, for the month before its slot in the schedule's zone", async () => {
  const cwd = folderWith({ 'settings.json': '{"workflows":{"monthly-orders":{"schedule":{"zone":"Asia/Tokyo"}}}}' })
  const run = await json(cwd, ['run', 'monthly-orders', '--settings', 'settings.json', '--at', '2024-01-01T05:00'])
  expect(run).toMatchObject({ status: 'succeeded', steps: [{}, { counts: { rows: 3000, blocks: 30 } }] })
  const orders = lines(cwd, '.tidemark/workflows/monthly-orders/orders-2023-12.jsonl').map((line) => JSON.parse(line))
  expect([orders.length, orders[0]]).toEqual([3000, { id: 1, customer: 'Customer 2', cents: 531 }])
  expect(await json(cwd, ['list'])).toEqual([])
  const [listed] = await json(cwd, ['list', 'monthly-orders'])
  expect(listed).toMatchObject({
    name: 'monthly-orders',
    group: 'order-management',
    nextRun: expect.stringMatching(/-01T05:00:00.000Z$/),
  })
})

test('a long replay leaves the scheduler ticking, and cancelling it writes nothing', async () => {
  const cwd = folderWith({
    'trades.csv': `n\n${'1\n'.repeat(3_000_000)}`,
    'topologies/crawl.ts': `import { writeFileSync } from 'node:fs'
      import { topology } from 'tidemark'
      export default topology('crawl', (t) => { t.source('rows').filter(() => !writeFileSync('started', '')).to('out') })`,
    'topologies/long.ts': moduleOf(
      'long',
      `{ params: { p: param.string({ default: '' }) }, lockedParams: ['p'] }`,
      `w.replay('crawl', { topology: 'crawl', in: { rows: 'trades.csv' }, out: { out: 'out.csv' } })`,
    ),
  })
  const { api } = await startScheduler(cwd)
  expect((await api('workflows/long/runs', { params: { p: 'x' } })).error).toContain(
    'only by a command or the settings file',
  )
  await api('workflows/long/runs', { params: {} })
  await eventually(() => expect(existsSync(join(cwd, 'started'))).toBe(true))
  const since = Date.now()
  await eventually(async () => expect((await api('status')).tickedAt).toBeGreaterThan(since))
  await api('runs/1/cancel', {})
  await eventually(async () => expect((await api('runs/1')).status).toBe('cancelled'))
  expect(existsSync(join(cwd, 'out.csv'))).toBe(false)
})

describe("the manual's nightly workflow", () => {
  const [, nightly] = /```ts\n(.*?)```/s.exec(readFileSync('docs/guides/workflows.md', 'utf8'))!

  test('runs', async () => {
    const trades = ['2024-02-29T12:00Z', '2024-03-01T12:00Z', '2024-03-02T12:00Z'].map(
      (ts) => `${JSON.stringify({ symbol: 'ACME', ts, price: 10, size: 1 })}\n`,
    )
    const cwd = folderWith({ 'topologies/nightly.ts': nightly, 'trades/2024-03-02/a.jsonl': trades.join('') })
    writeFileSync(join(cwd, 'trades/2024-03-02/_SUCCESS'), '')
    const { received, env } = await startSmtp()
    const run = await json(cwd, ['run', 'nightly', '--at', '2024-03-02'], env)
    expect([run.error, run.interval]).toEqual([
      null,
      { from: '2024-03-01T05:00:00.000Z', until: '2024-03-02T05:00:00.000Z' },
    ])
    expect(lines(cwd, 'candles-2024-03-02.csv').slice(1)).toEqual([expect.stringContaining('2024-03-01T12:00')])
    expect(received).toMatchObject([{ attachments: [{ filename: 'candles-2024-03-02.csv' }] }])
  })

  test('a misspelt parameter or output does not compile', () => {
    const compilerOptions = {
      strict: true,
      noEmit: true,
      skipLibCheck: true,
      module: 'nodenext',
      typeRoots: [resolve('node_modules/@types')],
      types: ['node'],
      paths: { tidemark: [resolve('dist/services/index.d.ts')] },
    }
    const wrong = `const a = w.call('a', { run: async () => ({ n: 1 }) })
      // @ts-expect-error
      w.call('b', { after: a, run: (step) => step.output(a).m })
      // @ts-expect-error
      w.call('c', { run: (step) => step.params.sise })
      // @ts-expect-error
      w.program('d', { command: 'ls -l' })
      // @ts-expect-error
      w.sql<{ id: number }>('g', { connection: 'a', query: '', resumeBy: 'di', onBlock() {} })
      // @ts-expect-error
      w.forEach('h', { items: [1], each: (w, n) => w.program('i', { command: [n] }) })
      w.workflow('e', { workflow: nightly, params: { least: 2 } })
      // @ts-expect-error
      w.workflow('f', { workflow: nightly, params: { least: 'two' } })`
    const cwd = folderWith({
      'package.json': '{ "type": "module" }',
      'tsconfig.json': JSON.stringify({ compilerOptions }),
      'nightly.ts': nightly,
      'other.ts': `import nightly from './nightly.js'\n${moduleOf('other', '{ params: { size: param.integer() } }', wrong)}`,
    })
    const { stdout, status } = spawnSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', cwd], {
      encoding: 'utf8',
    })
    expect([stdout, status]).toEqual(['', 0])
  })
})
