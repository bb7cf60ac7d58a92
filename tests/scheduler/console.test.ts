import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { useBrowser } from '../http/browser.js'
import { describeWith } from '../support/programs.js'
import { eventually, folderWith, moduleOf, startScheduler } from './support.js'

const MARKUP = '<img src=x onerror=alert(1)>'

const NIGHTLY = moduleOf(
  'nightly',
  `{ group: 'reports', description: 'Closes the day', schedule: { cron: '30 2 * * *', zone: 'Europe/Paris' }, params: { note: param.string({ default: 'none' }), days: param.integer({ default: 1 }) } }`,
  `const fetch = w.call('fetch', { run(step) { step.log(step.params.note); step.count('files', 3) } })
   const check = w.program('check', { after: fetch, command: ['sh', '-c', '[ -f mended ] || { echo "<b>no ledger</b>" >&2; exit 4; }'] })
   const archive = w.call('archive', { after: fetch, run() {} })
   w.call('page-someone', { onError: check, run() {} })
   w.waitForFile('sign-off', { after: [check, archive], path: 'never' })`,
)

describeWith(['chromium'], "the scheduler's console", () => {
  const open = useBrowser()

  test('lists, pauses, starts, draws, reruns and cancels', async () => {
    const cwd = folderWith({ 'topologies/nightly.ts': NIGHTLY })
    const scheduler = await startScheduler(cwd)
    const page = await open(scheduler.url)
    const click = (name: string) => page.getByRole('button', { name, exact: true }).click()
    const says = (text: string) => page.getByRole('status').filter({ hasText: text }).waitFor()
    const shoot = (name: string) =>
      process.env.SCREENSHOTS && page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true })

    await page.getByRole('row', { name: /nightly.*reports.*30 2 \* \* \* Europe\/Paris/ }).waitFor()
    await click('Pause')
    await page.getByRole('cell', { name: 'paused' }).waitFor()
    expect(await scheduler.metrics()).toContain('tidemark_workflow_paused{workflow="nightly"} 1')

    await click('Start…')
    await page.getByLabel('note').fill(MARKUP)
    await page.getByLabel('days').fill('many')
    await click('Start the run')
    await page.getByRole('alert').filter({ hasText: '"days" must be a whole number' }).waitFor()
    await shoot('workflows')
    await page.getByLabel('days').fill('')
    await click('Start the run')

    await says('Run 1 of nightly: failed')
    const drawn = await page
      .locator('.node')
      .evaluateAll((nodes) =>
        nodes.map(
          (node) => `${node.querySelector('strong')?.textContent} ${node.querySelector('.badge')?.textContent}`,
        ),
      )
    expect(drawn).toEqual([
      'fetch succeeded',
      'check failed',
      'archive succeeded',
      'page-someone succeeded',
      'sign-off skipped',
    ])
    expect([await page.locator('.edge').count(), await page.locator('.edge.dashed').count()]).toEqual([5, 1])
    await page.locator('summary', { hasText: 'fetch' }).click()
    expect(await page.getByLabel('Step fetch').locator('pre').innerText()).toBe(`${MARKUP}\n`)
    expect(await page.getByLabel('Step check').locator('pre').innerText()).toBe('<b>no ledger</b>\n')
    await shoot('run')

    writeFileSync(join(cwd, 'mended'), '')
    await click('Rerun from the failed step')
    await page.getByText('Waiting for never').waitFor()
    expect(await page.getByLabel('Step fetch').innerText()).toContain('kept from Run 1')
    await click('Cancel')
    await says('Run 2 of nightly: cancelled')

    await page.getByRole('link', { name: 'Runs' }).click()
    const rows = page.locator('tbody tr')
    await eventually(async () =>
      expect(await rows.allInnerTexts()).toEqual([
        expect.stringMatching(/cancelled\s+rerun of Run 1/),
        expect.stringContaining('<b>no ledger</b>'),
      ]),
    )
    writeFileSync(join(cwd, 'topologies/nightly.ts'), 'export default (')
    await says('does not compile')
    await shoot('runs')
    await page.getByLabel('Status').selectOption('failed')
    await eventually(async () =>
      expect(await rows.allInnerTexts()).toEqual([expect.stringContaining('Step check failed')]),
    )
  })
})
