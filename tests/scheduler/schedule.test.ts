import { describe, expect, test } from 'vitest'
import { prune } from '../../services/scheduler/history/prune.js'
import { readReruns } from '../../services/scheduler/history/records.js'
import { runStore } from '../../services/scheduler/history/run-store.js'
import { addRun, askToCancel, LEASE, setPaused } from '../../services/scheduler/history/run-transitions.js'
import { CronSchedule } from '../../services/scheduler/time/cron.js'
import { everyMinute, iso, MINUTE, world } from './world.js'

describe('over a clock change in New York each local time fires once', () => {
  test.each([
    ['30 2 * * *', '2026-03-07', ['03-07T07:30', '03-08T07:00', '03-09T06:30']],
    ['30 2 * * *', '2026-10-31', ['10-31T06:30', '11-01T07:30', '11-02T07:30']],
    ['30 1 * * *', '2026-10-31', ['10-31T05:30', '11-01T05:30', '11-02T06:30']],
    ['30 1,2 1 11 *', '2026-10-31', ['11-01T05:30', '11-01T07:30']],
    [
      '0 7,8 * * *',
      '2026-03-07',
      ['03-07T12:00', '03-07T13:00', '03-08T11:00', '03-08T12:00', '03-09T11:00', '03-09T12:00'],
    ],
    [
      '0 7,8 * * *',
      '2026-10-31',
      ['10-31T11:00', '10-31T12:00', '11-01T12:00', '11-01T13:00', '11-02T12:00', '11-02T13:00'],
    ],
  ])('%s from %s', async (cron, from, expected) => {
    const { pass, started } = await world(from, { w: { schedule: { cron, zone: 'America/New_York' } } })
    for (let tick = 0; tick < 3 * 48; tick++) await pass(30 * MINUTE)
    expect(started.map((run) => iso(run.scheduledAt).slice(5))).toEqual(expected)
    expect(started.map((run) => run.startedAt)).toEqual(started.map((run) => run.scheduledAt))
  })
})

describe('cron', () => {
  test.each([
    ['0 0 5 1 * ?', '2026-02-01T05:00'],
    ['0 0 5 L * ?', '2026-01-31T05:00'],
    ['0 0 5 ? * 6L', '2026-01-30T05:00'],
    ['0 0 5 ? * 2#3', '2026-01-19T05:00'],
    ['0 0 5 ? * 1', '2026-01-04T05:00'],
    ['0 5 * * 1', '2026-01-05T05:00'],
    ['0 5/20 * * * ?', '2026-01-02T00:05'],
  ])('%s next fires at %s', (cron, next) => {
    expect(iso(new CronSchedule(cron, 'UTC', 'w').next(Date.parse('2026-01-02')))).toBe(next)
  })

  test.each(['', '61 * * * *', '0 0 30 2 *', '* * * *', '2030-01-01T00:00:00'])('"%s" is refused', (cron) => {
    expect(() => new CronSchedule(cron, 'UTC', 'w')).toThrow(/is not a cron expression that can run/)
  })

  test('an unknown zone is refused', () => {
    expect(() => new CronSchedule('* * * * *', 'Mars/Base', 'w')).toThrow(/Mars\/Base/)
  })
})

describe.each(['paused', 'down'])('an every-minute workflow is %s for four minutes', (how) => {
  test.each([
    ['all', ['succeeded', 'succeeded', 'succeeded', 'succeeded'], []],
    ['latest', ['missed', 'missed', 'missed', 'succeeded'], ['3 missed']],
    ['skip', ['missed', 'missed', 'missed', 'missed'], ['4 missed']],
  ])('missed: %s', async (missed, statuses, alerts) => {
    const w = await world('2026-01-01T00:00:45Z', { w: everyMinute({ missed }) })
    if (how === 'paused') {
      await w.history.locked((sql) => setPaused(sql, 'w', true))
      for (let minute = 0; minute < 4; minute++) await w.pass(MINUTE)
      expect(await w.runs()).toEqual([])
      await w.history.locked((sql) => setPaused(sql, 'w', false))
    } else w.clock.time += 4 * MINUTE
    const restarted = w.another()
    await w.pass(0, restarted)
    await w.pass(15_000, restarted)
    expect((await w.runs()).map((run) => `${iso(run.scheduledAt).slice(-2)} ${run.status}`)).toEqual(
      [...statuses, 'succeeded'].map((status, index) => `0${index + 1} ${status}`),
    )
    expect(await w.alerts()).toEqual(alerts)
  })
})

test('a long outage is caught up in parts, and a clock set back doubles nothing', async () => {
  const { pass, runs } = await world('2026-01-01', { w: everyMinute({ missed: 'latest' }) })
  for (const millis of [500 * MINUTE + 45_000, 0, 0, -10 * MINUTE, 10 * MINUTE]) await pass(millis)
  const all = await runs()
  expect(all.map((run) => run.scheduledAt)).toEqual(
    Array.from({ length: 500 }, (_, n) => Date.UTC(2026, 0, 1, 0, n + 1)),
  )
  expect(all.filter(({ status }) => status !== 'missed').map(({ id }) => id)).toEqual(['500'])
})

test.each([
  ['queue', ['running', 'queued'], ['succeeded', 'running']],
  ['skip', ['running', 'skipped'], ['succeeded', 'skipped']],
  ['allow', ['running', 'running'], ['succeeded', 'running']],
] as const)('overlap: %s', async (overlap, during, after) => {
  const { pass, started, statuses } = await world('2026-01-01', { w: { ...everyMinute(), overlap } }, {}, true)
  await pass(MINUTE)
  await pass(MINUTE)
  expect(await statuses()).toEqual(during)
  started[0].end()
  await pass(0)
  expect(await statuses()).toEqual(after)
})

test("limits on all runs and on a group's hold across schedulers, and change with no restart", async () => {
  const flows = { a: { group: 'g' }, b: { group: 'g' }, c: {}, d: {} }
  const w = await world('2026-01-01', flows, { maxRuns: 2, groups: { g: { maxRuns: 1 } } }, true)
  for (const index of [0, 1, 2, 3]) await w.ask(index)
  await w.pass(0)
  await w.pass(0, w.another())
  expect(await w.statuses()).toEqual(['running', 'queued', 'running', 'queued'])
  w.configure({ maxRuns: 9, groups: { g: { maxRuns: 1 } } })
  await w.pass(0)
  expect(await w.statuses()).toEqual(['running', 'queued', 'running', 'running'])
})

test('a changed schedule starts from the change', async () => {
  const { pass, configure, started } = await world('2026-01-02', { w: { schedule: { cron: '0 0 1 * *' } } })
  await pass(600 * MINUTE)
  configure({ workflows: { w: everyMinute() } })
  await pass(0)
  await pass(MINUTE)
  configure({ workflows: { w: { schedule: null } } })
  await pass(MINUTE)
  expect(started.map((run) => iso(run.scheduledAt))).toEqual(['2026-01-02T10:01'])
})

test('only a clean success starts the next workflow, once, with its scheduled time', async () => {
  const w = await world(
    '2026-01-01',
    { first: everyMinute({ zone: 'Asia/Tokyo' }), next: { after: 'first' } },
    {},
    true,
  )
  for (const status of ['failed', 'partial', 'succeeded'] as const) {
    await w.pass(MINUTE)
    w.started.at(-1)!.end(status)
  }
  await w.pass(1000)
  await w.pass(1000, w.another())
  expect((await w.runs()).filter((run) => run.workflow === 'next')).toMatchObject([
    { cause: 'after', origin: '3', zone: 'Asia/Tokyo', scheduledAt: Date.parse('2026-01-01T00:03Z') },
  ])
  expect(await w.alerts()).toEqual(['1 failed', '2 failed'])
})

test('a backfill and the schedule do not both run a slot', async () => {
  const { clock, backfill, pass, runs } = await world('2026-01-01T00:03Z', { w: everyMinute() })
  await pass(MINUTE)
  clock.time += MINUTE
  await backfill('2026-01-01T00:02Z', '2027-01-01')
  await pass(0)
  expect((await runs()).map((run) => `${iso(run.scheduledAt).slice(-2)} ${run.cause}`)).toEqual([
    '04 schedule',
    '02 backfill',
    '03 backfill',
    '05 backfill',
  ])
})

test('a run by hand for a past slot takes its place, unless it has parameters of its own', async () => {
  const w = await world('2026-01-01T00:05:30Z', { w: everyMinute() }, {}, true)
  const at = (minute: number) => Date.parse('2026-01-01') + minute * MINUTE
  const [entry] = w.served.entries
  await w.backfill('2026-01-01T00:01Z', '2026-01-01T00:02Z')
  await w.pass(0)
  w.started[0].end('failed')
  for (const [minute, params] of [
    [1, {}],
    [2, { dry: 'true' }],
    [6, {}],
  ] as const) {
    await w.history.locked((sql) =>
      addRun(sql, w.clock.time, entry, { cause: 'manual', scheduledAt: at(minute), params }),
    )
  }
  w.clock.time += MINUTE
  const queued = await w.backfill('2026-01-01T00:01Z', '2026-01-02')
  expect(queued.map(({ scheduledAt }) => scheduledAt)).toEqual([2, 3, 4, 5, 6].map(at))
  expect(await readReruns(w.history.sql, '1')).toMatchObject([{ id: '2' }])
  await expect(w.backfill('2026-01-02', '2026-01-01')).rejects.toThrow('"from" must be before "until"')
})

test('an overdue run raises one alert and goes on', async () => {
  const { ask, pass, runs, alerts } = await world('2026-01-01', { w: { overdueAfter: '1h' } }, {}, true)
  await ask()
  for (const minutes of [0, 60]) await pass(minutes * MINUTE)
  expect(await alerts()).toEqual([])
  for (const minutes of [1, 1]) await pass(minutes * MINUTE)
  expect(await alerts()).toEqual(['1 overdue'])
  expect(await runs()).toMatchObject([{ status: 'running', overdue: true }])
})

test('a silent scheduler loses its run to another when the lease ends, and cannot write to it on waking', async () => {
  const w = await world('2026-01-01', { w: {} }, {}, true)
  await w.ask()
  await w.pass(0)
  const other = w.another()
  await w.pass(LEASE, other)
  expect(await w.statuses()).toEqual(['running'])
  await w.pass(1, other)
  await expect(runStore(w.history, w.clock, '1', 1).saveSteps([])).rejects.toThrow(/has been taken/)
  await w.pass(0)
  expect(w.started[0].signal.aborted).toBe(true)
  w.started[0].end('failed')
  await w.pass(0)
  expect(await w.runs()).toMatchObject([{ status: 'running', interruptions: 1, downtime: LEASE + 1 }])
  w.started[1].end()
  await w.pass(0, other)
  expect([await w.statuses(), await w.alerts()]).toEqual([['succeeded'], []])
})

test('after an outage that all shared, the first one back takes no run from the others', async () => {
  const w = await world('2026-01-01', { w: {} }, {}, true)
  await w.ask()
  await w.pass(0)
  const other = w.another()
  await w.pass(0, other)
  await w.pass(10 * LEASE, other)
  await w.pass(1000)
  expect(await w.statuses()).toEqual(['running'])
})

test('old runs are pruned, and those under way and the numbering stay', async () => {
  const w = await world('2026-01-01', { w: {} }, {}, true)
  await w.ask()
  await w.ask()
  await w.pass(0)
  await w.history.locked((sql) => askToCancel(sql, w.clock.time, '2'))
  expect(await w.history.locked((sql) => prune(sql, w.clock.time))).toBe(false)
  expect(await w.history.locked((sql) => prune(sql, w.clock.time + 1))).toBe(true)
  await w.ask()
  expect((await w.runs()).map(({ id }) => id)).toEqual(['1', '3'])
})
