import { expect, it, onTestFinished } from 'vitest'
import { until } from '../stream/support.js'
import { project, topologyOf } from './support.js'

it('replays again when an import or an input changes, outlasts a mistake, and shows the first rows', async () => {
  const here = project({
    'job.ts': topologyOf(
      `const rows = t.source('in').convert({ n: 'integer' })
       rows.map(({ n }) => ({ n, scaled: n * factor })).to('scaled')
       rows.groupBy('shop').aggregate('sums', { sum: agg.sum('n') }).to('sums')`,
      "import { factor } from './factor.js'",
    ),
    'factor.ts': 'export const factor = ',
    'in/a.csv': 'shop,n\nb,1\na,2\n',
  })
  const watching = here.start('replay', 'job.ts', '--in', 'in=in', '--out', 'sums=out/', '--watch')
  onTestFinished(async () => void (await watching.kill()))
  const after = async (runs: number) => {
    await until(() => watching.stderr.split('Watching for changes').length - 1).toBe(runs)
  }
  await after(1)
  expect(watching.stderr).toContain('does not compile')

  here.write('factor.ts', 'export const factor = 10')
  await after(2)
  await until(() => watching.stdout).toContain(
    'scaled: 2 rows\nn  scaled\n1  10\n2  20\n\nsums: 2 rows\nshop  sum\na     2\nb     1\n',
  )

  here.write('in/b.csv', `shop,n\n${'a,3\n'.repeat(20)}`)
  await after(3)
  await until(() => watching.stdout).toContain('scaled: the first 10 of 22 rows')
  expect(here.read('out/part.csv')).toBe('shop,sum\na,62\nb,1\n')

  here.write('factor.ts', 'export const factor = -1')
  await after(4)
  await until(() => watching.stdout).toContain('1  -1\n2  -2\n')
  expect(await watching.kill('SIGINT')).toBe(0)
})

it('ends at Ctrl-C while a function loops for ever', async () => {
  const here = project({
    'job.ts': topologyOf(
      "t.source('in').map(() => { writeSync(2, 'looping'); for (;;); }).to('out')",
      "import { writeSync } from 'node:fs'",
    ),
    'in.csv': 'n\n1\n',
  })
  const watching = here.start('replay', 'job.ts', '--in', 'in=in.csv', '--watch')
  onTestFinished(async () => void (await watching.kill()))
  await until(() => watching.stderr).toContain('looping')
  expect(await watching.kill('SIGINT')).toBe('SIGINT')
})
