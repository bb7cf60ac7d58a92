import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { openHistory } from '../../services/scheduler/history/database.js'
import { LEASE } from '../../services/scheduler/history/run-transitions.js'
import { useBrowser } from '../http/browser.js'
import { describeWith } from '../support/programs.js'
import { eventually, folderWith, moduleOf, startScheduler } from './support.js'

const MARKUP = '<img src=x onerror=alert(1)>'

const NIGHTLY = moduleOf(
  'nightly',
  `{ group: 'reports', description: 'Closes the day', schedule: { cron: '30 2 * * *', zone: 'Europe/Paris' }, params: {
     note: param.string({ default: 'none' }), days: param.integer({ default: 1 }),
     ledger: param.string({ default: '' }), patience: param.duration({ default: '2h' }) } }`,
  `const fetch = w.call('fetch', { async run(step) { step.log(step.params.note); await new Promise((done) => setTimeout(done, 200)) } })
   const check = w.program('check', { after: fetch, command: (run) => ['sh', '-c', '[ $0 = main ] || { echo "<b>no ledger</b>" >&2; exit 4; }', run.params.ledger] })
   const archive = w.forEach('archive', { after: fetch, items: ['a.csv', 'b.csv'], each: (w) => w.call('file', { run() {} }) })
   w.call('page-someone', { onError: check, run() {} })
   w.waitForFile('sign-off', { after: [check, archive], path: 'never' })`,
)

const TALK = String.raw`printf '\033[32mline %s\033[0m\n' $(seq 3000)
for n in 1 2; do until [ -e more$n ]; do sleep 0.05; done; printf '50%%\rmore %s\r\n' $n; done
sleep 600`

const clockTime = (time: number) => new Date(time).toISOString().slice(0, 19).replace('T', ' ')

describeWith(['chromium'], "the scheduler's console", () => {
  const open = useBrowser()

  async function consoleOf(files: Record<string, string>, hash = '') {
    const cwd = folderWith({ 'settings.json': '{}', ...files })
    const scheduler = await startScheduler(cwd, ['--settings', 'settings.json'])
    const page = await open(`${scheduler.url}/${hash}`)
    const button = (name: string) => page.getByRole('button', { name, exact: true })
    return {
      ...scheduler,
      cwd,
      page,
      button,
      says: (text: string) => page.getByRole('status').filter({ hasText: text }).waitFor(),
      write: (name: string, text = '') => writeFileSync(join(cwd, name), text),
      fact: (name: string) => page.locator('.facts div', { hasText: name }).locator('dd').innerText(),
      /** As a slow hand does it: by the second click the page has changed. */
      async doubleClick(name: string, between: () => Promise<unknown>) {
        const box = (await button(name).boundingBox())!
        await page.mouse.move(box.x + box.width - 10, box.y + 10)
        for (const clickCount of [1, 2]) {
          await page.mouse.down({ clickCount })
          await page.mouse.up({ clickCount })
          if (clickCount === 1) await between()
        }
      },
    }
  }

  test('pauses, starts, draws, reruns with mended parameters and cancels, each with one action', async () => {
    const { page, api, url, metrics, button, says, write, fact, doubleClick } = await consoleOf({
      'topologies/nightly.ts': NIGHTLY,
      'settings.json': JSON.stringify({ workflows: { nightly: { params: { ledger: 'typo' } } } }),
    })
    await page.getByRole('row', { name: /nightly.*reports.*30 2 \* \* \* Europe\/Paris/ }).waitFor()
    await doubleClick('Pause', () => button('Resume').waitFor())

    await button('Start…').click()
    expect(await page.getByLabel('patience').getAttribute('placeholder')).toBe('2h')
    await page.getByLabel('note').fill(MARKUP)
    await page.getByLabel('days').fill('many')
    await page.keyboard.press('Enter')
    await page.getByRole('alert').filter({ hasText: '"days" must be a whole number' }).waitFor()
    await page.getByLabel('days').fill('')
    await page.keyboard.press('Enter')
    await says('Run 1 of nightly: failed')
    expect(await metrics()).toContain('tidemark_workflow_paused{workflow="nightly"} 1')

    expect(
      await page
        .locator('.node')
        .evaluateAll((nodes) => nodes.map((node) => node.querySelector('.badge')?.textContent)),
    ).toEqual(['succeeded', 'failed', 'succeeded', 'succeeded', 'skipped'])
    expect([await page.locator('.edge').count(), await page.locator('.edge.dashed').count()]).toEqual([5, 1])
    const step = (name: string) => page.getByLabel(`Step ${name}`, { exact: true })
    const [fetched, checked] = await Promise.all(
      ['fetch', 'check'].map((name) => step(name).locator('.span').boundingBox()),
    )
    expect(fetched!.width).toBeGreaterThan(3)
    expect(checked!.x).toBeGreaterThanOrEqual(fetched!.x + fetched!.width - 1)
    expect(await step('archive/2/file').locator('summary').innerText()).toContain('"b.csv"')
    await step('fetch').locator('summary').click()
    expect(await step('fetch').getByRole('log').innerText()).toBe(`${MARKUP}\n`)
    expect(await step('check').getByRole('log').innerText()).toBe('<b>no ledger</b>\n')
    const { startedAt, endedAt } = await api('runs/1')
    expect([await fact('Started'), await fact('Ended')]).toEqual([startedAt, endedAt].map(clockTime))

    write('settings.json', JSON.stringify({ workflows: { nightly: { params: { ledger: 'main' } } } }))
    await eventually(async () => expect(JSON.stringify((await api('workflows'))[0].params)).toContain('main'))
    await button('Rerun…').click()
    expect(await page.getByLabel('note').inputValue()).toBe(MARKUP)
    expect(await page.getByLabel('ledger').getAttribute('placeholder')).toBe('main')
    await page.getByText('run 1 had typo').waitFor()
    await page.getByLabel('days').fill('3')
    await button('Start the rerun').click()
    await says('It waits for never.')
    expect((await api('runs/2')).params).toEqual({ ledger: 'main', note: MARKUP, days: '3' })
    expect(await step('fetch').innerText()).toContain('kept from Run 1')
    await doubleClick('Cancel', () => button('Rerun…').waitFor())
    await says('Run 2 of nightly: cancelled')

    await page.getByRole('link', { name: 'Run 1' }).first().click({ trial: true })
    expect(await page.getByRole('dialog').count()).toBe(0)
    await page.getByRole('link', { name: 'Run 1' }).first().click()
    await says('Rerun as Run 2 cancelled')
    expect(await button('Rerun…').count()).toBe(0)
    const again = await fetch(`${url}/api/runs/1/rerun`, { method: 'POST' })
    expect(await again.text()).toContain('Rerun 2 instead')
    write('topologies/nightly.ts', 'export default (')
    await says('nightly.ts does not compile')
  })

  test('backfills, shows a grid and a hidden failure, and keeps the view of the list in the address', async () => {
    const daily = moduleOf(
      'daily',
      `{ schedule: { cron: '0 0 * * *' } }`,
      `w.call('b', { after: w.call('a', { run() { } }), run(step) { if (step.date === '2024-03-02') throw new Error('bad') } })`,
    )
    const { page, api, button, says, write } = await consoleOf({
      'topologies/daily.ts': daily,
      'topologies/nightly.ts': NIGHTLY,
    })
    for (const name of ['daily', 'nightly']) await api(`workflows/${name}/pause`, {})
    await button('Backfill…').first().click()
    await page.getByLabel('First day').fill('2024-03-01')
    await page.getByLabel('Last day').fill('2024-03-03')
    await page.getByText('This queues 3 of the 3 slots').waitFor()
    await button('Queue the runs').click()
    const grid = page.getByRole('table', { name: 'Steps by run' }).locator('tbody tr')
    await eventually(async () =>
      expect((await grid.allInnerTexts()).map((row) => row.replace(/\s+/g, ' ').trim())).toEqual([
        'whole run ✓ ✕ ✓',
        'a ✓ ✓ ✓',
        'b ✓ ✕ ✓',
      ]),
    )

    await page.getByRole('link', { name: 'Workflows' }).click()
    await page.getByRole('link', { name: '1 failed, not made good' }).click()
    const ids = () => page.locator('.filters + .scroll td:first-child').allInnerTexts()
    const shows = (first: number, last: number) =>
      eventually(async () =>
        expect(await ids()).toEqual(Array.from({ length: first - last + 1 }, (_, n) => `Run ${first - n}`)),
      )
    await shows(2, 2)
    // A settings file is taken up as a whole, so once its cron shows, its limit holds.
    write('settings.json', '{ "maxRuns": 0, "workflows": { "daily": { "schedule": { "cron": "0 1 * * *" } } } }')
    await eventually(async () => expect((await api('workflows'))[0].cron).toBe('0 1 * * *'))
    await api('workflows/daily/backfill', { from: '2023-01-01', until: '2023-05-01' })
    await api('workflows/nightly/runs', { params: {} })

    await page.getByRole('link', { name: 'Runs', exact: true }).click()
    await shows(124, 75)
    await page.getByLabel('Workflow', { exact: true }).selectOption('daily')
    await shows(123, 74)
    await page.getByLabel('Status').selectOption('queued')
    await page.waitForURL(/status=queued/)
    for (const [first, last] of [
      [123, 74],
      [73, 24],
    ]) {
      await shows(first, last)
      await button('Older').click()
    }
    await shows(23, 4)
    await page.getByRole('link', { name: 'Run 4', exact: true }).click()
    await says('It waits for a place, as maxRuns is 0.')
    await page.goBack()
    await shows(23, 4)
    await page.reload()
    await shows(23, 4)
    expect([await page.getByLabel('Status').inputValue(), await button('Older').isDisabled()]).toEqual(['queued', true])
    await button('Newer').click()
    await shows(73, 24)
    await page.getByLabel('Scheduled from').fill('2023-01-02')
    await shows(123, 74)
    await page.getByLabel('Scheduled to').fill('2023-01-04')
    await shows(7, 5)
    await page.evaluate(`location.hash = '#/runs/of/%'`)
    await page.getByText('No runs.').waitFor()
  })

  test('follows, searches and downloads a long log, and does not count downtime', async () => {
    const chatty = moduleOf('chatty', '{}', `w.program('talk', { command: ['sh', 'talk'] })`)
    const { page, api, cwd, child, exit, button, write, url } = await consoleOf({
      'topologies/chatty.ts': chatty,
      talk: TALK,
    })
    await api('workflows/chatty/runs', { params: {} })
    await page.goto(`${url}/#/runs/1`)
    const log = page.getByRole('log')
    const fromEnd = () => log.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight)
    await log.getByText('line 3000').waitFor()
    expect(await fromEnd()).toBeLessThan(2)
    write('more1')
    await log.getByText('more 1').waitFor()
    expect(await fromEnd()).toBeLessThan(2)
    await log.evaluate((box) => new Promise((done) => Object.assign(box, { onscroll: () => done(0), scrollTop: 0 })))
    write('more2')
    await log.getByText('more 2').waitFor()
    expect(await log.evaluate((box) => box.scrollTop)).toBe(0)
    await page.getByLabel('Search the log').fill('LINE 299')
    await page.getByText('11 lines match').waitFor()
    expect(await log.innerText()).toMatch(/^299: line 299\n2990: line 2990\n/)
    const [download] = await Promise.all([page.waitForEvent('download'), button('Download').click()])
    const lines = Array.from({ length: 3000 }, (_, n) => `line ${n + 1}\n`)
    expect(readFileSync(await download.path(), 'utf8')).toBe(`${lines.join('')}more 1\nmore 2\n`)

    // As if the scheduler had died two hours ago, ten minutes into the run.
    child.kill('SIGKILL')
    await exit
    const history = await openHistory(join(cwd, '.tidemark'), undefined)
    const died = Date.now() - 7_200_000
    await history.locked(
      (sql) => sql`update tidemark_runs set started_at = ${died - 600_000}, lease_until = ${died + LEASE}`,
    )
    await history.close()
    const after = await open(`${(await startScheduler(cwd)).url}/#/runs/1`)
    await after.getByRole('status').filter({ hasText: 'failed' }).waitFor()
    expect(await after.locator('.facts').innerText()).toMatch(/Took\s+1[01] min\s+Interrupted\s+1 ×, down for 2 h/)
  })

  test('keeps its buttons and forms in view, with long names and a long list', async () => {
    const names = Array.from({ length: 5 }, (_, n) => `${'w'.repeat(99)}${n}`)
    const options = `{ group: '${'g'.repeat(100)}', description: '${'d'.repeat(900)}', schedule: { cron: '0 0 1 1 *' } }`
    const files = names.map((name, n) => [`topologies/w${n}.ts`, moduleOf(name, options, `w.call('a', { run() {} })`)])
    const { page, button } = await consoleOf(Object.fromEntries(files))
    await button('Start…').nth(4).waitFor()
    for (const width of [1280, 400]) {
      await page.setViewportSize({ width, height: 500 })
      const edges = await page
        .locator('td button')
        .evaluateAll((all) => all.map((each) => each.getBoundingClientRect().right))
      expect(Math.max(...edges)).toBeLessThan(width)
    }
    await button('Start…').last().click()
    expect(await page.evaluate('scrollY')).toBeGreaterThan(500)
    const { x, y, width, height } = (await page.getByRole('dialog').boundingBox())!
    expect([x >= 0, y >= 0, x + width <= 400, y + height <= 500]).toEqual([true, true, true, true])
  })
})
