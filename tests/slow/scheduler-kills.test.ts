import { expect, onTestFinished, test } from 'vitest'
import { killOverBackfill } from '../scheduler/kills.js'
import { POSTGRES, startPostgres } from '../support/postgres.js'
import { describeWith } from '../support/programs.js'

const HALF_AN_HOUR = 1_800_000

async function killOften(url?: string) {
  const seen = await killOverBackfill({ kills: 100, days: 30, millis: 150, url })
  console.log(seen)
  // The kills did fall inside steps of both kinds.
  expect(Math.min(seen.repeated, seen.failed)).toBeGreaterThan(5)
  expect(seen.killsAtHold).toBeLessThan(20)
}

test('a scheduler on SQLite is killed 100 times over a backfill of 30 days', () => killOften(), HALF_AN_HOUR)

describeWith(POSTGRES, 'on PostgreSQL', () => {
  test(
    'a scheduler is killed 100 times over a backfill of 30 days',
    async () => {
      const postgres = await startPostgres()
      onTestFinished(() => postgres.stop())
      await killOften(postgres.url)
    },
    HALF_AN_HOUR,
  )
})
