import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { killOverBackfill } from './kills.js'
import { background, eventually, folderWith, isAlive, json, moduleOf, startScheduler, tidemark } from './support.js'

/** Names its process in the file `$1`, and would make `done` after ten minutes. */
const WORK = 'echo $$ > "$1.next"; mv "$1.next" "$1"; sleep 600; touch done'
const IMPORTS = `import { exec, execSync, spawnSync } from 'node:child_process'\nimport { writeFileSync } from 'node:fs'\n`
const pidsIn = (cwd: string, names: string[]) =>
  eventually(() => names.map((name) => Number(readFileSync(join(cwd, name), 'utf8'))))
const allGone = (pids: number[]) => eventually(() => expect(pids.filter(isAlive)).toEqual([]))

const STRAYS = `w.program('a', { command: ['sh', '-c', 'timeout 900 sh work a; true'] })
  w.program('b', { command: ['sh', '-c', '(setsid sh work b &); sleep 600'] })
  w.call('c', { run: () => new Promise((done) => exec('timeout 900 sh work c', done)) })`
const BLOCKED = `w.call('a', { run() { try { execSync('timeout 900 sh work a') } catch {} writeFileSync('done', '') } })`

test.runIf(process.platform === 'linux').each([
  ['a cancel', 'children in groups and sessions of their own', STRAYS, ['a', 'b', 'c']],
  ['a cancel', 'a function in execSync', BLOCKED, ['a']],
  ['kill -9', 'children in groups and sessions of their own', STRAYS, ['a', 'b', 'c']],
  ['kill -9', 'a function in execSync', BLOCKED, ['a']],
])('%s stops %s', async (how, _, steps, names) => {
  const cwd = folderWith({ work: WORK, 'w.ts': IMPORTS + moduleOf('w', '{}', steps) })
  const running = background(cwd, ['workflow', 'run', 'w.ts'])
  const pids = await pidsIn(cwd, names)
  if (how === 'kill -9') running.child.kill('SIGKILL')
  else await tidemark(cwd, ['workflow', 'cancel', '1'])
  expect(await running.exit).toBe(how === 'kill -9' ? null : 130)
  await allGone(pids)
  expect(existsSync(join(cwd, 'done'))).toBe(false)
})

test('a run goes on after its own process is killed, and a function that never yields meets its timeout', async () => {
  const cwd = folderWith({
    work: WORK,
    'topologies/stuck.ts':
      IMPORTS + moduleOf('stuck', '{}', `w.call('a', { timeout: 1, run: () => void spawnSync('sh', ['work', 'a']) })`),
    'topologies/once.ts': moduleOf(
      'once',
      '{}',
      `w.call('a', { repeatable: true, run: (step) => step.attempt > 1 || process.kill(process.pid, 'SIGKILL') })`,
    ),
    'topologies/always.ts': moduleOf(
      'always',
      '{}',
      `w.call('a', { repeatable: true, run: () => process.kill(process.pid, 'SIGKILL') })`,
    ),
  })
  const { api } = await startScheduler(cwd)
  for (const name of ['stuck', 'once', 'always']) await api(`workflows/${name}/runs`, { params: {} })
  await eventually(async () =>
    expect((await api('runs')).reverse()).toMatchObject([
      { status: 'failed', error: expect.stringContaining('Step a failed: It took longer than its timeout') },
      { status: 'succeeded', interruptions: 1 },
      { status: 'failed', error: expect.stringContaining('killed by SIGKILL') },
    ]),
  )
  await allGone(await pidsIn(cwd, ['a']))
})

test('a replay that a crash cut off is repeated, unless its topology appends', async () => {
  const copy = (name: string, format: string) => `import { existsSync, writeFileSync } from 'node:fs'
    import { csv, topology } from 'tidemark'
    export default topology('copy', (t) => {
      t.source('rows').filter(() => { for (writeFileSync('${name}-started', ''); !existsSync('go'); ) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20); return true }).to('out', { format: ${format} })
    })`
  const step = (name: string) =>
    `w.replay('${name}', { topology: '${name}.ts', in: { rows: 'rows.csv' }, out: { out: '${name}.csv' } })`
  const cwd = folderWith({
    'rows.csv': 'n\n1\n',
    'plain.ts': copy('plain', 'csv()'),
    'adds.ts': copy('adds', `csv({ ifExists: 'append' })`),
    'topologies/plain.ts': moduleOf('plain', '{}', step('plain')),
    'topologies/adds.ts': moduleOf('adds', '{}', step('adds')),
  })
  for (const name of ['plain', 'adds']) await json(cwd, ['run', name, '--queue'])
  const first = await startScheduler(cwd)
  await pidsIn(cwd, ['plain-started', 'adds-started'])
  first.child.kill('SIGKILL')
  await first.exit
  const { api } = await startScheduler(cwd)
  await eventually(async () =>
    expect(await api('runs/2')).toMatchObject({ status: 'failed', steps: [{ status: 'interrupted' }] }),
  )
  writeFileSync(join(cwd, 'go'), '')
  await eventually(async () =>
    expect(await api('runs/1')).toMatchObject({ status: 'succeeded', steps: [{ attempts: 2 }] }),
  )
  expect(['plain.csv', 'adds.csv'].map((name) => existsSync(join(cwd, name)))).toEqual([true, false])
})

test('a scheduler is killed 5 times over a backfill of 3 days', async () => {
  const { interruptions } = await killOverBackfill({ kills: 5, days: 3, millis: 100 })
  expect(interruptions.safe).toBeGreaterThan(0)
})
