/**
 * Kills a scheduler at random moments over a backfill of 30 days. The steps write a line at their start and at their end,
 * and those lines are the witness: the history is only compared with them.
 */
import { appendFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { expect } from 'vitest'
import { Random } from '../../dev/random.js'
import { openHistory } from '../../services/scheduler/history/database.js'
import { background, eventually, folderWith, moduleOf, tidemark } from './support.js'

const DAYS = Array.from({ length: 30 }, (_, day) => `2024-03-${String(day + 1).padStart(2, '0')}`)
const ROWS = 6

/** The safe one holds its last day until the kills are over, so that each of them meets a backfill. */
function flow(name: string, repeatable: boolean, millis: number, lastDay: string) {
  return `import { appendFileSync, existsSync } from 'node:fs'
    import { setTimeout as sleep } from 'node:timers/promises'
    const note = (run, step, what) => appendFileSync('witness', ['${name}', run.date, step, what].join(' ') + '\\n')
    async function work(run, step) {
      note(run, step, 'start')
      await sleep(${millis})
      note(run, step, 'end')
    }
    ${moduleOf(
      name,
      `{ schedule: { cron: '0 3 * 3 *', zone: 'America/New_York' } }`,
      `const repeatable = ${repeatable}
       const input = w.waitForFile('input', { path: 'rows.csv', stableFor: 0 })
       const list = w.call('list', { after: input, repeatable: true, run: (step) => work(step, 'list').then(() => ['a', 'b']) })
       const each = w.forEach('each', { after: list, items: (run) => run.output(list), each: (w, item) =>
         w.call('item', { repeatable, run: (step) => work(step, 'each/' + (item === 'a' ? 1 : 2) + '/item') }) })
       const copy = w.replay('copy', { after: input, topology: 'copy', in: { rows: 'rows.csv' },
         ...(repeatable ? { out: (run) => ({ out: 'copies/' + run.date + '.csv' }) }
           : { out: (run) => ({ out: 'appended/' + run.date + '.csv' }), ifExists: 'append' }) })
       const rows = w.sql('rows', { after: list, connection: 'sqlite:empty.db', blockSize: 2, resumeBy: repeatable ? 'n' : undefined,
         query: 'with recursive r(n) as (select 1 union all select n + 1 from r where n < ${ROWS}) select n from r',
         onBlock: ([{ n }], step) => work(step, 'rows:' + n) })
       w.call('hold', { after: [each, copy, rows], repeatable: true, async run(step) {
         if (step.date === '${lastDay}' && repeatable) for (note(step, 'hold', 'reached'); !existsSync('killed'); ) await sleep(50)
       } })
       w.program('publish', { after: 'hold', repeatable, command: (run) => ['sh', '-c',
         'echo "$0 start" >> witness; sleep ${millis / 1000}; echo "$0 end" >> witness', '${name} ' + run.date + ' publish'] })`,
    )}`
}

export async function killOverBackfill(options: { kills: number; days: number; millis: number; url?: string }) {
  const { kills, millis, url } = options
  const days = DAYS.slice(0, options.days)
  const env: Record<string, string> = url ? { TIDEMARK_HISTORY_URL: url } : {}
  const cwd = folderWith({
    'topologies/safe.ts': flow('safe', true, millis, days[days.length - 1]),
    'topologies/unsafe.ts': flow('unsafe', false, millis, days[days.length - 1]),
    'topologies/copy.ts': `import { topology } from 'tidemark'\nexport default topology('copy', (t) => { t.source('rows').to('out') })`,
    'rows.csv': 'n\n1\n2\n',
    'empty.db': '',
    witness: '',
    'copies/.keep': '',
    'appended/.keep': '',
  })
  const history = await openHistory(join(cwd, '.tidemark'), url)
  // The schedule's own slots are not the backfill's.
  await tidemark(cwd, ['workflow', 'pause', 'safe', 'unsafe'], env)
  for (const name of ['safe', 'unsafe']) {
    const range = ['--from', days[0], '--until', `${days.at(-1)}T12:00`]
    expect((await tidemark(cwd, ['workflow', 'backfill', name, ...range, '--queue'], env)).status).toBe(0)
  }
  const witness = () => readFileSync(join(cwd, 'witness'), 'utf8').split('\n')
  const runs = () => history.sql`select * from tidemark_runs order by id`
  const dayOf = (time: unknown) => new Date(Number(time)).toISOString().slice(0, 10)
  const start = () => background(cwd, ['scheduler', '--port', '0', 'safe', 'unsafe'], env)

  let killsAtHold = 0
  const random = new Random(kills)
  // A whole run writes 14 lines. Each kill comes after some of its share of them.
  const stride = (days.length * 14) / kills
  for (let kill = 1; kill <= kills; kill++) {
    const before = witness().length
    const scheduler = start()
    // One kill in five comes as it starts, takes runs over and launches them.
    const lines = random.chance(0.2) ? 0 : random.int(1, Math.ceil(1.5 * stride))
    const isHeld = () => witness().some((line) => line.endsWith('hold reached'))
    while (witness().length < before + lines && !isHeld()) await setTimeout(10)
    await setTimeout(random.int(0, lines === 0 ? 1200 : millis))
    if (isHeld()) killsAtHold++
    scheduler.child.kill('SIGKILL')
    await scheduler.exit
    // From here on, no step that the history has as finished may start again.
    const finished = await history.sql`
      select workflow, scheduled_at, name from tidemark_steps join tidemark_runs on id = run
      where tidemark_steps.status = 'succeeded'`
    const marks = finished.map((step) => `${step.workflow} ${dayOf(step.scheduled_at)} ${step.name} finished\n`)
    const known = new Set(witness())
    appendFileSync(join(cwd, 'witness'), marks.filter((mark) => !known.has(mark.trim())).join(''))
  }
  writeFileSync(join(cwd, 'killed'), '')
  start()
  await eventually(async () => expect((await runs()).filter(({ ended_at }) => ended_at === null)).toEqual([]), 900_000)

  const ended = await runs()
  const lines = witness()
  const starts = (prefix: string) => lines.filter((line) => line.startsWith(prefix) && line.endsWith(' start'))
  expect(ended.map((run) => `${run.workflow} ${dayOf(run.scheduled_at)}`).sort()).toEqual(
    ['safe', 'unsafe'].flatMap((name) => days.map((day) => `${name} ${day}`)),
  )
  for (const [index, line] of lines.entries()) {
    const step = line.replace(/ finished$/, '')
    if (step !== line)
      expect(lines.slice(index).filter((later) => later.replace(/:\d+/, '') === `${step} start`)).toEqual([])
  }
  const alerted = (await history.sql`select run from tidemark_alerts where kind = 'failed'`).map(({ run }) => run)
  const steps = ['list', 'each/1/item', 'each/2/item', 'rows:1', 'rows:3', 'rows:5', 'publish']
  for (const run of ended) {
    const day = dayOf(run.scheduled_at)
    const prefix = `${run.workflow} ${day} `
    const file = `${run.workflow === 'safe' ? 'copies' : 'appended'}/${day}.csv`
    if (run.workflow === 'safe' || run.status === 'succeeded') {
      expect(run.status, prefix).toBe('succeeded')
      expect(lines).toEqual(expect.arrayContaining(steps.map((step) => `${prefix}${step} end`)))
      expect(readFileSync(join(cwd, file), 'utf8')).toMatch(/^n\s+1\s+2\s+$/)
      // A query that resumes never goes back to an earlier block.
      expect(starts(`${prefix}rows`)).toEqual(starts(`${prefix}rows`).toSorted())
    } else {
      expect([run.status, run.error]).toEqual(['failed', expect.stringContaining('was under way')])
      expect(alerted).toContain(run.id)
    }
  }
  const unsafe = starts('unsafe').filter((line) => !line.includes(' list '))
  expect(unsafe).toEqual([...new Set(unsafe)])
  for (const file of readdirSync(join(cwd, 'appended')).filter((name) => !name.startsWith('.'))) {
    expect(readFileSync(join(cwd, 'appended', file), 'utf8')).toMatch(/^n\s+1\s+2\s+$/)
  }
  await history.close()
  const interruptions = (name: string) =>
    ended.reduce((sum, run) => sum + (run.workflow === name ? Number(run.interruptions) : 0), 0)
  return {
    interruptions: { safe: interruptions('safe'), unsafe: interruptions('unsafe') },
    killsAtHold,
    repeated: starts('safe').length - new Set(starts('safe')).size,
    failed: ended.filter(({ status }) => status === 'failed').length,
  }
}
