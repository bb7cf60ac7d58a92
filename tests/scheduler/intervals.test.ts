import { expect, test } from 'vitest'
import { Random } from '../../dev/random.js'
import { CronSchedule } from '../../services/scheduler/time/cron.js'
import { everyMinute, iso, MINUTE, world } from './world.js'

const HOUR = 60 * MINUTE
const spans = (runs: { interval: { from: number; until: number } | null }[]) =>
  runs.map(({ interval }) => `${iso(interval!.from).slice(5)} ${iso(interval!.until).slice(5)}`)

test.each([
  ['2026-03-08', ['03-07T05:00 03-08T05:00', '03-08T05:00 03-09T04:00', '03-09T04:00 03-10T04:00']],
  ['2026-11-01', ['10-31T04:00 11-01T04:00', '11-01T04:00 11-02T05:00', '11-02T05:00 11-03T05:00']],
])(
  "New York's days from %s are whole, on schedule, in a backfill and in the workflow that follows",
  async (day, expected) => {
    const flows = { w: { schedule: { cron: '0 0 * * *', zone: 'America/New_York' } }, next: { after: 'w' } }
    const live = await world(day, flows)
    for (let days = 0; days < 3; days++) await live.pass(24 * HOUR)
    for (const name of ['w', 'next'])
      expect(spans(live.started.filter((run) => run.workflow === name))).toEqual(expected)
    const later = await world('2027-01-01', flows)
    expect(spans(await later.backfill(day, new Date(live.clock.time).toISOString()))).toEqual(expected)
  },
)

test('the previous slot is the one that comes before in the list of slots, around any clock change', () => {
  const random = new Random(20)
  const changes = {
    'America/New_York': ['2026-03-08T07:00Z', '2026-11-01T06:00Z'],
    'Australia/Lord_Howe': ['2026-04-04T15:00Z', '2026-10-03T15:30Z'],
    'America/Santiago': ['2026-04-05T03:00Z', '2026-09-06T04:00Z'],
  }
  for (const cron of ['30 2 * * *', '30 1,2 * * *', '*/20 * * * *', '0 0 * * *', '0 0 29 2 *']) {
    for (const [zone, times] of Object.entries(changes)) {
      const calendar = new CronSchedule(cron, zone, 'w')
      for (const time of times) {
        const slots = calendar.slots(Date.parse(time) - (cron.startsWith('*') ? 1.5 : 50) * HOUR, Number.MAX_VALUE, 7)
        for (const [index, until] of slots.slice(1, -1).entries()) {
          const between = until + random.int(0, slots[index + 2] - until - 1)
          expect(calendar.intervalAt(random.pick([until, between])), `${cron} ${zone}`).toEqual({
            from: slots[index],
            until,
          })
        }
      }
    }
  }
})

test('across a change of the schedule, each interval begins where the last one ended', async () => {
  const w = await world('2026-01-01T01:00Z', { w: { schedule: { cron: '0 2 * * *' } } })
  await w.pass(2 * HOUR)
  w.configure({ workflows: { w: { schedule: { cron: '0 1 * * *' } } } })
  for (const millis of [0, 24 * HOUR]) await w.pass(millis)
  expect(spans(w.started)).toEqual(['12-31T02:00 01-01T02:00', '01-01T02:00 01-02T01:00'])
})

test.each(['a pause', 'an outage'])('a schedule that changes during %s starts at the change', async (during) => {
  const w = await world('2026-01-01T00:00:30Z', { w: { schedule: { cron: '0 0 1 6 *' } } })
  if (during === 'a pause') await w.pause('w', true)
  w.clock.time += 10 * MINUTE
  w.configure({ workflows: { w: everyMinute() } })
  for (const millis of [0, 2 * MINUTE]) await w.pass(millis)
  await w.pause('w', false)
  await w.pass(0)
  expect(spans(w.started)).toEqual(['01-01T00:10 01-01T00:11', '01-01T00:11 01-01T00:12'])
})
