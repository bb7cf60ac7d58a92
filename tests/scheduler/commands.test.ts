import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { json as readJson } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { background, eventually, folderWith, isAlive, json, moduleOf, startScheduler, tidemark } from './support.js'

test("a step's error names the lines of its source, and a value's type", async () => {
  const cwd = folderWith({
    'w.ts': moduleOf(
      'w',
      '{}',
      `const fail = (): never => { throw new RangeError('no') }
       w.call('a', { run() { fail() } })
       w.call('b', { run: async () => (await import('tidemark')).Decimal.from('1.5') })`,
    ),
  })
  await tidemark(cwd, ['workflow', 'run', 'w.ts'])
  const [a, b] = (await json(cwd, ['show', '1'])).steps
  expect(a.log).toMatch(/^RangeError: no\n {4}at w.ts:3:\d+\n {4}at w.ts:4:\d+\n$/)
  expect(b.error).toContain('holds a Decimal')
})

/** Its second step hangs, with a child of its own, until the file `go` exists. */
const SLOW = moduleOf(
  'slow',
  '{}',
  `const first = w.program('first', { command: ['sh', '-c', 'echo ran >> first'] })
   w.program('hang', { after: first, command: ['sh', '-c', '[ -f go ] || { sleep 600 & echo $! > next; mv next pid; wait; }'] })`,
)
const pidIn = (cwd: string) => eventually(() => Number(readFileSync(join(cwd, 'pid'), 'utf8')))

test('a run cut off by kill -9 takes its programs along, is marked, and resumes at its step', async () => {
  const cwd = folderWith({ 'slow.ts': SLOW })
  const running = background(cwd, ['workflow', 'run', 'slow.ts'])
  const pid = await pidIn(cwd)
  running.child.kill('SIGKILL')
  await running.exit
  await eventually(() => expect(isAlive(pid)).toBe(false))
  expect(await json(cwd, ['show', '1'])).toMatchObject({
    status: 'interrupted',
    steps: [{ status: 'succeeded' }, { status: 'interrupted' }],
  })

  writeFileSync(join(cwd, 'go'), '')
  expect(await json(cwd, ['rerun', '1'])).toMatchObject({
    status: 'succeeded',
    origin: '1',
    steps: [{ keptFrom: '1' }, { keptFrom: null }],
  })
  expect(readFileSync(join(cwd, 'first'), 'utf8')).toBe('ran\n')
})

test.each(['the cancel command', 'Ctrl-C'])('%s stops a run and its programs', async (how) => {
  const cwd = folderWith({ 'topologies/slow.ts': SLOW })
  const running = background(cwd, ['workflow', 'run', 'slow'])
  const pid = await pidIn(cwd)
  if (how === 'Ctrl-C') running.child.kill('SIGINT')
  else expect((await tidemark(cwd, ['workflow', 'cancel', '1'])).stdout).toBe('Run 1 is being stopped.\n')
  expect(await running.exit).toBe(130)
  await eventually(() => expect(isAlive(pid)).toBe(false))
  expect(await json(cwd, ['history'])).toMatchObject([{ id: '1', workflow: 'slow', status: 'cancelled' }])
})

test("a backfill runs each slot in the schedule's zone, and then only those that failed", async () => {
  const daily = moduleOf(
    'daily',
    `{ schedule: { cron: '0 0 * * *', zone: 'Asia/Tokyo' }, params: { bad: param.integer({ default: 0 }) } }`,
    `w.call('a', { run(step) { if (step.date === '2024-03-0' + step.params.bad) throw new Error('a bad day') } })`,
  )
  const cwd = folderWith({ 'topologies/daily.ts': daily, 'run.properties': 'bad = 2\n' })
  const range = ['backfill', 'daily', '--from', '2024-03-01', '--until', '2024-03-04']
  const first = await tidemark(cwd, ['workflow', ...range, '--params', 'run.properties', '--json'])
  expect(first.status).toBe(1)
  expect(JSON.parse(first.stdout).map((run: any) => `${run.scheduledAt} ${run.status}`)).toEqual([
    '2024-02-29T15:00:00.000Z succeeded',
    '2024-03-01T15:00:00.000Z failed',
    '2024-03-02T15:00:00.000Z succeeded',
  ])
  expect(await json(cwd, range)).toMatchObject([{ scheduledAt: '2024-03-01T15:00:00.000Z', status: 'succeeded' }])
  expect((await tidemark(cwd, ['workflow', 'rerun', '2'])).stderr).toContain('has been rerun, as run 4 (succeeded)')
})

test('wrong usage exits 2 and records nothing', async () => {
  const call = `w.call('a', { run() {} })`
  const cwd = folderWith({
    'ok.ts': moduleOf('ok', '{ params: { n: param.integer({ default: 1 }) } }', call),
    'topologies/a.ts': moduleOf('a', `{ after: 'b' }`, call),
    'topologies/b.ts': moduleOf('b', `{ after: 'a' }`, call),
    'settings.json': '{ "maxRun": 1 }',
  })
  const cases = [
    ['workflow run ok.ts --param n=many', 'must be a whole number'],
    ['workflow run ok.ts --settings settings.json', 'has no option "maxRun"'],
    ['workflow show 7', 'There is no run "7"'],
    ['workflow list', 'cycle: b comes after a comes after b'],
    ['scheduler --port 0 nope', 'There is no workflow "nope"'],
    ['scheduler --port 0 --settings settings.json', 'has no option "maxRun"'],
    ['scheduler --port 0 --alert-to ops@example.com', 'Mail needs TIDEMARK_SMTP_URL'],
    ['workflow history --history-url postgres://me:hunter2@127.0.0.1:1/db', 'TIDEMARK_HISTORY_URL'],
  ]
  for (const [line, message] of cases) {
    const { status, stderr } = await tidemark(cwd, line.split(' '))
    expect([status, stderr]).toEqual([2, expect.stringContaining(message)])
    expect(stderr).not.toContain('hunter2')
  }
  expect(await json(cwd, ['history'])).toEqual([])
})

test('a scheduler follows its files, outlives bad code, alerts, and stops in order', async () => {
  const alerts: any[] = []
  const hook = createServer(async (request, response) => response.end(void alerts.push(await readJson(request))))
  await new Promise<void>((listening) => hook.listen(0, '127.0.0.1', listening))
  onTestFinished(() => void hook.close())
  const cwd = folderWith({
    'settings.json': '{}',
    'lib/word.ts': `export const word = 'old'`,
    'topologies/say.ts': `import { word } from '../lib/word.js'\n${moduleOf('say', '{}', `w.call('a', { run: () => word })`)}`,
    'topologies/spin.ts': moduleOf(
      'spin',
      '{ overdueAfter: 1 }',
      `w.call('a', { run() { for (;;) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0) } })`,
    ),
    'topologies/stray.ts': moduleOf(
      'stray',
      '{}',
      `w.call('a', { run: () => new Promise(() => Promise.reject(new Error('stray'))) })`,
    ),
    'topologies/slow.ts': SLOW,
  })
  const env = { TIDEMARK_WEBHOOK_URL: `http://127.0.0.1:${(hook.address() as AddressInfo).port}/s3cret` }
  const scheduler = await startScheduler(cwd, ['--settings', 'settings.json', '--drain', '0s'], env)
  const { api } = scheduler
  const start = async (name: string) => (await api(`workflows/${name}/runs`, { params: {} })).id
  const reaches = (id: string, state: object) =>
    eventually(async () => expect(await api(`runs/${id}`)).toMatchObject(state))

  // A function that never yields stalls nothing else, and can be cancelled.
  const spin = await start('spin')
  await reaches(spin, { overdue: true, steps: [{ status: 'running' }] })
  expect(await scheduler.metrics()).toContain('tidemark_workflow_overdue_runs{workflow="spin"} 1')
  await api(`runs/${spin}/cancel`, {})
  await reaches(await start('stray'), { status: 'failed', error: expect.stringContaining('stray') })

  const lastWord = async () => {
    const [run] = await api('runs?workflow=say&status=succeeded')
    return (await api(`runs/${run.id}`)).steps[0].output
  }
  writeFileSync(join(cwd, 'lib/word.ts'), 'export const word = ')
  writeFileSync(
    join(cwd, 'settings.json'),
    JSON.stringify({ workflows: { say: { schedule: { cron: '* * * * * ?' } } } }),
  )
  await eventually(async () =>
    expect((await api('status')).problems).toEqual([expect.stringContaining('does not compile')]),
  )
  await eventually(async () => expect(await lastWord()).toBe('old'))
  writeFileSync(join(cwd, 'lib/word.ts'), `export const word = 'new'`)
  await eventually(async () => expect(await lastWord()).toBe('new'))
  await api('workflows/say/pause', {})
  await reaches(spin, { status: 'cancelled', steps: [{ status: 'cancelled' }] })
  await eventually(async () => expect(await api('runs?status=running')).toEqual([]))

  const slow = await start('slow')
  const pid = await pidIn(cwd)
  scheduler.child.kill('SIGTERM')
  expect(await scheduler.exit).toBe(0)
  await eventually(() => expect(isAlive(pid)).toBe(false))
  expect(alerts.map(({ alert, text }) => `${alert}: ${text}`)).toEqual([
    'overdue: Run 1 of spin: overdue',
    'failed: Run 2 of stray: failed',
  ])
  expect(await json(cwd, ['show', slow])).toMatchObject({
    status: 'queued',
    steps: [{ status: 'succeeded' }, { status: 'interrupted' }],
  })
  expect(scheduler.stderr).not.toContain('s3cret')
  expect(existsSync(join(cwd, '.tidemark/history.db'))).toBe(true)
})
