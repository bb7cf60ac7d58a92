// Times the scheduler's console over a history of 100,000 runs: make bench-console
// The history is SQLite, or the empty PostgreSQL database in TIDEMARK_HISTORY_URL. It needs chromium.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { createInterface } from 'node:readline'
import { chromium } from 'playwright-core'
import { openHistory } from '../services/scheduler/history/database.js'

const RUNS = 100_000
const QUEUED = 5000
const WORKFLOWS = 10
const TRIES = 9
const LIMIT = 200
const MINUTE = 60_000

/** A run a minute, of five steps. Four in five are of the first workflow, one in eleven failed, and the last are queued. */
async function fill(folder: string): Promise<number> {
  const first = Date.now() - RUNS * MINUTE
  const history = await openHistory(join(folder, '.tidemark'), process.env.TIDEMARK_HISTORY_URL)
  const statements = [
    `insert into tidemark_runs (id, workflow, module, status, cause, params, given_params, scheduled_at, interval_from,
       interval_until, zone, queued_at, started_at, ended_at, end_order)
     with recursive n(i) as (select cast(1 as bigint) union all select i + 1 from n where i < ${RUNS}),
       runs as (select i, ${first} + i * ${MINUTE} as at, case when i <= ${RUNS - QUEUED} then 1 end as ended from n)
     select i, 'flow-' || case when i % 5 = 0 then 1 + i / 5 % ${WORKFLOWS - 1} else 0 end, 'flow.ts',
       case when ended is null then 'queued' when i % 11 = 0 then 'failed' else 'succeeded' end, 'backfill', '{}', '{}',
       at, at - ${MINUTE}, at, 'UTC', at, at * ended, (at + 5000) * ended, i * ended from runs`,
    `insert into tidemark_steps (run, name, position, kind, after_steps, error_steps, status, attempts, started_at,
       ended_at, counts, output, log)
     with recursive n(i) as (select 0 union all select i + 1 from n where i < 4)
     select id, 'step-' || i, i, 'call', '[]', '[]', status, 1, started_at + i * 1000, started_at + i * 1000 + 900, '{}',
       'null', '${'A line of the log.\n'.repeat(10)}' from tidemark_runs, n where ended_at is not null`,
    `update tidemark_history set last_id = ${RUNS}, last_end = ${RUNS}`,
  ]
  for (const statement of statements) await history.locked((sql) => sql([statement]))
  await history.close()
  return first
}

const folder = mkdtempSync(join(tmpdir(), 'tidemark-bench-'))
mkdirSync(join(folder, 'topologies'))
for (let index = 0; index < WORKFLOWS; index++) {
  const module = `import { workflow } from 'tidemark'
    export default workflow('flow-${index}', { schedule: { cron: '0 0 1 1 *' } }, (w) => w.call('a', { run() {} }))`
  writeFileSync(join(folder, `topologies/flow-${index}.ts`), module)
}
// The queue stays as long as it is.
writeFileSync(join(folder, 'settings.json'), '{ "maxRuns": 0 }')
const day = new Date((await fill(folder)) + 86_400_000).toISOString().slice(0, 10)

const args = [resolve('dist/services/cli/main.js'), 'scheduler', '--port', '0', '--settings', 'settings.json']
const scheduler = spawn(process.execPath, args, { cwd: folder, stdio: ['ignore', 'inherit', 'pipe'] })
const browser = await chromium.launch({ executablePath: String(execFileSync('which', ['chromium'])).trim() })
try {
  let url = ''
  for await (const line of createInterface({ input: scheduler.stderr })) {
    url = /"url":"(.*?)"/.exec(line)?.[1] ?? ''
    if (url) break
  }
  const page = await browser.newPage()
  await page.goto(url)
  /** Each page's address, and what shows once all of its data has come. */
  const pages = {
    '#/': ['.workflows tbody tr'],
    '#/runs': ['tbody tr'],
    '#/runs/of/flow-0': ['.grid .cell', '.filters + .scroll tr'],
    '#/runs/of/flow-0/?status=succeeded&before=50000': ['.grid .cell', '.filters + .scroll tr'],
    '#/runs/?status=succeeded': ['tbody tr'],
    '#/runs/?status=cancelled': ['.filters + .notice:not(:empty)'],
    '#/runs/?status=unmended': ['tbody tr'],
    [`#/runs/?from=${day}&to=${day}`]: ['tbody tr'],
    [`#/runs/of/flow-0/?status=succeeded&from=${day}&to=${day}`]: ['.grid .cell', '.filters + .scroll tr'],
    '#/runs/55000': ['[role=log]'],
    [`#/runs/${RUNS}`]: ['.banner small'],
  }
  console.log('median ms  worst ms  page')
  for (const [address, shown] of Object.entries(pages)) {
    const times: number[] = []
    for (let round = 0; round < TRIES; round++) {
      await page.evaluate(`location.hash = '#/runs/0'`)
      await page.getByText('There is no run').waitFor()
      times.push(
        await page.evaluate(`new Promise((done) => {
          const start = performance.now()
          const isShown = () => ${JSON.stringify(shown)}.every((part) => document.querySelector(part))
          const observer = new MutationObserver(() => {
            if (!isShown() || document.body.textContent.includes('Loading…')) return
            observer.disconnect()
            document.body.offsetHeight
            done(performance.now() - start)
          })
          observer.observe(document.body, { subtree: true, childList: true, characterData: true })
          location.hash = ${JSON.stringify(address)}
        })`),
      )
    }
    times.sort((a, b) => a - b)
    const [median, worst] = [times[TRIES >> 1], times[TRIES - 1]]
    console.log(`${median.toFixed(0).padStart(9)}  ${worst.toFixed(0).padStart(8)}  ${address}`)
    if (worst > LIMIT) process.exitCode = 1
  }
} finally {
  await browser.close()
  scheduler.kill()
  await once(scheduler, 'exit')
  rmSync(folder, { recursive: true })
}
