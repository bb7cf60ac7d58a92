import {
  appendFileSync,
  chmodSync,
  closeSync,
  mkdirSync,
  openSync,
  readFileSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { workflow } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { hasSucceeded } from '../../services/scheduler/history/lists.js'
import { runStore } from '../../services/scheduler/history/run-store.js'
import { type FileObservation, filesAt, lookAtFiles } from '../../services/scheduler/steps/file.js'
import { FileArrivals } from '../../services/scheduler/triggers/file-arrivals.js'
import { eventually, folderWith, ManualClock, moduleOf, runHere, runToEnd, startScheduler } from './support.js'
import { MINUTE, world } from './world.js'

describe('files', () => {
  function watching(path: string, marker?: string) {
    const folder = folderWith()
    const watch = { path: join(folder, path), marker: marker && join(folder, marker), stableFor: 10_000 }
    let [now, last]: [number, FileObservation?] = [Date.now()]
    return {
      folder,
      write: (name: string) => appendFileSync(join(folder, name), 'row\n'),
      async after(millis: number) {
        now += millis
        const { sighting, files, waitsFor } = await lookAtFiles(watch, now, last)
        last = sighting
        return waitsFor?.replace(`${folder}/`, '') ?? files.map((file) => file.path.slice(folder.length + 1))
      },
    }
  }

  test('are taken only once they have stopped changing, and a pattern matches', async () => {
    const { write, after } = watching('orders-*.csv')
    write('other.csv')
    expect(await after(0)).toBe('orders-*.csv')
    for (const name of ['orders-1.csv', 'orders-1.csv', 'orders-2.csv']) {
      write(name)
      expect([await after(9000), await after(9000)]).toEqual(Array(2).fill('orders-*.csv to stop changing'))
    }
    expect(await after(1000)).toEqual(['orders-1.csv', 'orders-2.csv'])
  })

  test('in a folder are waited for while it is empty, or holds only work in progress', async () => {
    const { folder, write, after } = watching('day')
    mkdirSync(join(folder, 'day'))
    write('day/.part-1')
    expect([await after(0), await after(MINUTE)]).toEqual(['day', 'day'])
  })

  test('that are old are taken at the second look', async () => {
    const { write, after } = watching('a.csv')
    write('a.csv')
    expect([await after(MINUTE), await after(1000)]).toEqual(['a.csv to stop changing', ['a.csv']])
  })

  test.runIf(process.platform === 'linux')(
    'are waited for while a writer has them open, however long it pauses',
    async () => {
      const { folder, after } = watching('a.csv')
      const [writer, reader] = ['w', 'r'].map((flags) => openSync(join(folder, 'a.csv'), flags))
      await after(0)
      expect(await after(60 * MINUTE)).toBe('the writer of a.csv to close it')
      closeSync(writer)
      expect(await after(0)).toEqual(['a.csv'])
      closeSync(reader)
    },
  )

  test('with a marker are taken when it comes, and one left from before is not believed', async () => {
    const { write, after } = watching('.', 'DONE')
    write('a.csv')
    expect([await after(0), await after(MINUTE)]).toEqual(['DONE', 'DONE'])
    write('DONE')
    expect(await after(0)).toEqual(['a.csv'])
    await new Promise((done) => setTimeout(done, 30))
    write('b.csv')
    expect(await after(0)).toContain('to stop changing')
  })

  test.each([
    ['*/_SUCCESS', 'a/_SUCCESS'],
    ['**/_SUCCESS', '_SUCCESS a/_SUCCESS a/b/_SUCCESS'],
    ['*/_*', 'a/_SUCCESS'],
    ['*/{x_y.csv,_SUCCESS}', 'a/_SUCCESS a/x_y.csv'],
    ['*/x{_y,_z}.csv', 'a/x_y.csv'],
    ['*/.*', 'a/._SUCCESS a/.done'],
    ['*/_meta/*', 'a/_meta/m.csv'],
    ['_t*/*', '_tmp/x.csv'],
    ['**/*', 'a/x_y.csv'],
    ['*/*SUCCESS', ''],
  ])('that are hidden match only where the pattern says so: %s', async (pattern, found) => {
    const names =
      '_SUCCESS _tmp/_SUCCESS _tmp/x.csv a/_SUCCESS a/._SUCCESS a/.done a/x_y.csv a/_meta/m.csv a/b/_SUCCESS'
    const folder = folderWith(Object.fromEntries(names.split(' ').map((name) => [name, ''])))
    const paths = (await filesAt(join(folder, pattern))).map(({ path }) => path.slice(folder.length + 1))
    expect(paths.join(' ')).toBe(found)
  })

  test('with a pattern for a marker are taken once each folder has its own', async () => {
    const { folder, write, after } = watching('*/*.csv', '*/_SUCCESS')
    for (const day of ['1', '2']) mkdirSync(join(folder, day))
    for (const name of ['1/a.csv', '2/a.csv', '1/_SUCCESS']) write(name)
    expect([await after(0), await after(MINUTE)]).toEqual(Array(2).fill(`*/_SUCCESS to mark ${folder}/2/a.csv`))
    write('2/_SUCCESS')
    expect(await after(0)).toEqual(['1/a.csv', '2/a.csv'])
  })

  test('may have their marker in another folder', async () => {
    const { folder, write, after } = watching('in', 'flags/*/done')
    for (const name of ['in', 'flags/1']) mkdirSync(join(folder, name), { recursive: true })
    for (const name of ['in/a.csv', 'flags/1/done']) write(name)
    expect(await after(0)).toEqual(['in/a.csv'])
  })

  test('at a URL are refused, and not waited for', async () => {
    const flow = workflow('w', {}, (w) => w.waitForFile('a', { path: 'gs://bucket/a.csv' }))
    expect((await runHere(flow)).error).toContain('gs://bucket/a.csv is a URL')
  })

  test('that came in time may settle past the timeout, and ones that go on changing may not', async () => {
    const folder = folderWith({ whole: 'abc', growing: '' })
    const clock = new ManualClock(Date.now())
    const flow = workflow('w', {}, (w) => {
      for (const name of ['whole', 'missing']) w.waitForFile(name, { path: join(folder, name), timeout: '3s' })
    })
    const { steps } = await clock.drive(runToEnd(flow, { clock }))
    expect(steps.whole.output).toEqual({ path: join(folder, 'whole'), files: [join(folder, 'whole')], bytes: 3 })
    expect(steps.missing.error).toBe(`It took longer than its timeout of 3s. It waited for ${folder}/missing.`)
    const path = () => (appendFileSync(join(folder, 'growing'), 'row\n') as undefined) ?? join(folder, 'growing')
    const growing = workflow('w', {}, (w) => w.waitForFile('a', { path, every: 10, timeout: 100 }))
    expect((await runToEnd(growing)).error).toContain('growing to stop changing')
  })
})

describe('a scheduled run', () => {
  const HOUR = 60 * MINUTE

  /** Runs a sensor once for each call, as the hourly runs of one workflow, on a real history. */
  async function hourly(options: (folder: string) => object, start = Date.now()) {
    const folder = folderWith({ 'in/a.csv': 'first', 'in/_SUCCESS': '' })
    const w = await world(
      new Date(start).toISOString(),
      { w: { schedule: { cron: '0 * * * *' }, overlap: 'allow' } },
      {},
      true,
    )
    const flow = workflow('w', {}, (steps) =>
      steps.waitForFile('input', { stableFor: 0, path: join(folder, 'in'), ...options(folder) }),
    )
    async function look(changes: object = {}) {
      const run = { ...w.started.at(-1), ...changes } as any
      const { takenDelivery, noteDelivery } = runStore(w.history, w.clock, run.id, 1)
      const store = { saveSteps: async () => {}, takenDelivery, noteDelivery } as any
      const { status, waits } = await runHere(flow, { store, run } as any)
      const probe = waits?.[0]?.probe as any
      return probe ? (await lookAtFiles(probe.watch, Date.now())).waitsFor?.replace(`${folder}/`, '') : status
    }
    const next = () => w.pass(HOUR).then(() => look())
    const deliver = async (name: string) => {
      await new Promise((done) => setTimeout(done, 30))
      appendFileSync(join(folder, 'in', name), 'more')
    }
    return { folder, look, next, deliver }
  }

  test('waits for a new delivery where an earlier run took the files, and a run that was asked for does not', async () => {
    const { folder, look, next, deliver } = await hourly(() => ({}), Date.now() - HOUR)
    expect([await next(), await look()]).toEqual(['succeeded', 'succeeded'])
    expect(await next()).toBe('a new in, as an earlier run took what is there')
    expect(await look({ cause: 'rerun' })).toBe('succeeded')
    chmodSync(join(folder, 'in/a.csv'), 0o600)
    expect(await look()).toContain('a new in')
    await deliver('a.csv')
    expect(await look()).toBe('succeeded')
  })

  test('waits for a new marker, though the files are new', async () => {
    const { look, next, deliver } = await hourly(
      (folder) => ({ marker: join(folder, 'in/_SUCCESS') }),
      Date.now() - HOUR,
    )
    expect(await next()).toBe('succeeded')
    await deliver('a.csv')
    expect(await next()).toContain('a new in/_SUCCESS')
    await deliver('_SUCCESS')
    expect(await look()).toBe('succeeded')
  })

  test('does not take files from before its interval, unless their path is its own or it accepts old ones', async () => {
    const later = Date.now() + 3 * HOUR
    expect(await (await hourly(() => ({}), later)).next()).toContain("older than this run's interval")
    expect(await (await hourly((folder) => ({ path: () => join(folder, 'in') }), later)).next()).toBe('succeeded')
    const { next } = await hourly(() => ({ acceptOld: true }), later)
    expect([await next(), await next()]).toEqual(['succeeded', 'succeeded'])
  })
})

test('a query and a function are asked until they hold, and the run rests between', async () => {
  const connection = `sqlite:${join(folderWith(), 'shop.db')}`
  let answer: object | null = null
  const flow = workflow('w', {}, (w) => {
    const made = w.call('make', { run: (step) => step.query(connection, 'create table loads (day text)') })
    const query = 'select count(*) as n, 1 as "1" from loads where day = $1'
    w.waitForSql('loaded', { after: made, connection, query, values: ['monday'], every: '1m' })
    const found = w.waitUntil('found', { check: () => answer, every: '2m' })
    w.call('load', {
      after: [made, found],
      run: (step) => step.query(connection, 'insert into loads values ($1)', [(step.output(found) as any).day]),
    })
  })
  const first = await runHere(flow)
  expect(first).toMatchObject({ status: 'waiting', statuses: { loaded: 'waiting', found: 'waiting', load: 'pending' } })
  const minutesAhead = first.waits.map(({ until }) => Math.round((until! - Date.now()) / MINUTE))
  expect(minutesAhead.sort()).toEqual([1, 2])
  answer = { day: 'monday' }
  const last = await runToEnd(flow, { steps: Object.values(first.steps) })
  expect(last).toMatchObject({ status: 'succeeded', steps: { loaded: { attempts: 1 }, make: { attempts: 1 } } })
})

test('a timeout around a sensor holds across rests', async () => {
  const clock = new ManualClock()
  const inner = workflow('inner', {}, (w) => w.waitUntil('never', { check: () => false, every: '1h' }))
  const flow = workflow('w', {}, (w) => w.workflow('sub', { workflow: inner, timeout: '1m' }))
  const first = await clock.drive(runHere(flow, { clock }))
  expect(first.waits).toMatchObject([{ until: MINUTE }])
  clock.time = MINUTE
  const last = await clock.drive(runHere(flow, { clock, steps: Object.values(first.steps) }))
  expect(last.error).toBe('Step sub failed: It took longer than its timeout of 1m.')
})

test('a waiting run holds no place, and is woken when another workflow has covered its interval', async () => {
  const flows = { daily: { schedule: { cron: '0 0 * * *' } }, halves: { schedule: { cron: '0 0,12 * * *' } } }
  const w = await world('2026-01-02T01:00Z', flows, { maxRuns: 1 }, true)
  await w.backfill('2026-01-02', '2026-01-03')
  await w.backfill('2026-01-01', '2026-01-03', 1)
  await w.pass(0)
  const interval = w.started[0].interval!
  const probe = { kind: 'workflow', workflow: 'halves', interval, every: 1000 } as const
  w.started[0].end({ status: 'waiting', waits: [{ step: 'a', until: null, probe }] })
  for (const status of ['succeeded', 'failed', 'succeeded'] as const) {
    await w.pass(1000)
    w.started.at(-1)!.end(status)
  }
  await w.pass(1000)
  expect(await w.statuses()).toEqual(['waiting', 'succeeded', 'failed', 'succeeded'])
  expect(await hasSucceeded(w.history.sql, 'halves', interval)).toBe(false)
  await w.backfill('2026-01-01', '2026-01-03', 1)
  await w.pass(1000)
  w.started.at(-1)!.end()
  for (const millis of [0, 1000]) await w.pass(millis)
  expect(await w.statuses()).toEqual(['running', 'succeeded', 'failed', 'succeeded', 'succeeded'])
})

test('a run that has waited for a day raises an alert, as later runs wait behind it', async () => {
  const w = await world('2026-01-01', { w: {} }, {}, true)
  await w.ask()
  await w.pass(0)
  w.started[0].end({ status: 'waiting', waits: [{ step: 'a', until: null }] })
  for (const millis of [0, 24 * 60 * MINUTE]) await w.pass(millis)
  expect(await w.alerts()).toEqual([])
  await w.pass(1)
  expect(await w.alerts()).toEqual(['1 overdue'])
})

test('each file that arrives starts one run, across schedulers, and new content under its name another', async () => {
  const folder = folderWith({ 'old.csv': 'a' })
  const w = await world(new Date().toISOString(), { w: { onFile: { path: `${folder}/*.csv` }, overlap: 'skip' } })
  let schedulers = [1, 2].map(() => new FileArrivals(w.history, w.clock))
  async function filesAfter(...waits: number[]) {
    for (const millis of waits) {
      w.clock.time += millis
      for (const arrivals of schedulers) await arrivals.look(w.served.entries)
    }
    return (await w.runs()).map(({ file, status }) => `${file?.slice(folder.length + 1)} ${status}`)
  }
  expect(await filesAfter(0, MINUTE)).toEqual(['old.csv queued'])
  for (const _ of [1, 2]) {
    appendFileSync(join(folder, 'new.csv'), 'a')
    expect(await filesAfter(9000, 9000)).toHaveLength(1)
  }
  expect(await filesAfter(1000)).toEqual(['old.csv queued', 'new.csv queued'])
  schedulers = [new FileArrivals(w.history, w.clock)]
  expect(await filesAfter(0, MINUTE)).toHaveLength(2)
  writeFileSync(join(folder, 'old.csv'), 'b')
  utimesSync(join(folder, 'old.csv'), 1, 1)
  expect((await filesAfter(0, MINUTE)).slice(2)).toEqual(['old.csv queued'])
})

test('sensors outlive a killed scheduler, while a file starts another workflow in their place', async () => {
  const daily = `{ schedule: { cron: '0 0 1 1 *' } }`
  const cwd = folderWith({
    'settings.json': '{ "maxRuns": 1 }',
    'topologies/report.ts': moduleOf(
      'report',
      daily,
      `const before = w.program('before', { command: ['sh', '-c', 'echo ran >> before'] })
       w.waitForWorkflow('loaded', { after: before, workflow: 'load', every: 100 })
       w.waitForFile('signed', { after: before, path: 'signed', stableFor: 0, every: 100 })`,
    ),
    'topologies/load.ts': moduleOf(
      'load',
      `{ ...${daily}, onFile: { path: 'in/*.csv', stableFor: 0 } }`,
      `w.call('a', { run: (step) => step.file })`,
    ),
  })
  const first = await startScheduler(cwd, ['--settings', 'settings.json'])
  await first.api('workflows/report/runs', {})
  await eventually(async () =>
    expect((await first.api('runs/1')).waitsFor).toMatch(/^load to succeed for .*, and 1 more$/),
  )
  first.child.kill('SIGKILL')
  await first.exit
  mkdirSync(join(cwd, 'in'))
  for (const name of ['in/a.csv', 'signed']) writeFileSync(join(cwd, name), '')
  const { api } = await startScheduler(cwd, ['--settings', 'settings.json'])
  await eventually(async () => expect(await api('runs/1')).toMatchObject({ status: 'succeeded', interruptions: 0 }))
  expect(await api('runs/2')).toMatchObject({ cause: 'file', steps: [{ output: 'in/a.csv' }] })
  expect(readFileSync(join(cwd, 'before'), 'utf8')).toBe('ran\n')
})
