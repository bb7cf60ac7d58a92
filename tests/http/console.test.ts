import { expect, it, onTestFinished } from 'vitest'
import { serveJob } from '../../services/http/job/service.js'
import { describeWith } from '../support/programs.js'
import { useBrowser } from './browser.js'
import { FakeJob, kept, options, statusOf } from './fixture.js'

const MARKUP = '<img src=x onerror=alert(1)><b id=injected>bold</b></script>'

async function serve(job: FakeJob, token?: string) {
  const server = await serveJob(job, options({ token }))
  onTestFinished(() => server.close())
  return server
}

describeWith(['chromium'], 'the console', () => {
  const open = useBrowser()

  it('shows markup as text, wherever it comes from', async () => {
    const job = new FakeJob()
    job.appId = MARKUP
    job.plan = {
      topology: MARKUP,
      steps: [
        { id: '__proto__', operator: 'map', detail: '', inputs: [], stateful: false, keyFields: [] },
        {
          id: MARKUP,
          operator: 'reduce',
          detail: MARKUP,
          inputs: ['__proto__'],
          stateful: true,
          keyFields: ['card', 'shop'],
        },
      ],
    }
    job.status = async () => ({ ...statusOf(job.workers()), workers: [{ id: MARKUP, host: MARKUP, tasks: [0, 1] }] })
    job.kept = [kept('bad', { key: MARKUP, value: MARKUP, reason: MARKUP })]
    job.entries = [{ note: MARKUP }]
    const page = await open((await serve(job)).url)
    async function expectText(region: string, times: number) {
      const found = page.getByRole('region', { name: region }).getByText(MARKUP)
      await expect.poll(() => found.count(), { timeout: 60_000 }).toBe(times)
      expect(await page.locator('img, #injected').count()).toBe(0)
    }
    await expectText('Topology', 2)
    await expectText('Workers', 1)
    await page.getByRole('link', { name: 'Late and bad' }).click()
    await expectText('Latest bad records', 3)
    await page.getByRole('link', { name: 'State' }).click()
    await page.getByLabel('card').fill('a&b=c')
    await page.getByLabel('shop').fill('#/?')
    await page.getByRole('button', { name: 'Look up' }).click()
    await expectText('Look up a key', 2)
    expect(job.lookups).toEqual([[MARKUP, ['a&b=c', '#/?']]])
  })

  it('asks for the token, and keeps it for the tab', async () => {
    const job = new FakeJob()
    const page = await open((await serve(job, 'correct-horse')).url)
    async function signIn(token: string) {
      await page.getByLabel('Token').fill(token)
      await page.getByRole('button', { name: 'Sign in' }).click()
    }
    await signIn('wrong')
    expect(await page.getByRole('alert').innerText()).toBe('The server did not accept that token.')
    expect(await page.content()).not.toContain('candles')
    await signIn('correct-horse')
    await page.reload()
    await page.getByRole('button', { name: 'Pause' }).click()
    await page.getByRole('button', { name: 'Resume' }).waitFor()
    expect(job.paused).toBe(true)
    await page.getByRole('button', { name: 'Sign out' }).click()
    await page.getByLabel('Token').waitFor()
  })

  it('says so when the process goes away, and does not go on saying that all is well', async () => {
    const server = await serve(new FakeJob())
    const page = await open(server.url)
    await page.getByRole('status').getByText('Caught up').waitFor()
    await server.close()
    await page.getByRole('status').getByText('Out of date').waitFor()
    expect(await page.getByRole('status').innerText()).toBe('Out of date: The server does not answer. Trying again.')
  })

  it("follows the system's theme until told otherwise, and fits a phone", async () => {
    const { url } = await serve(new FakeJob())
    const page = await open(url, { colorScheme: 'dark', viewport: { width: 390, height: 800 } })
    const brightness = async () =>
      Number(/\d+/.exec(await page.evaluate('getComputedStyle(document.body).backgroundColor')))
    await page.getByText('holds time back').waitFor()
    expect(await brightness()).toBeLessThan(50)
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390)
    await page.getByRole('button', { name: 'Light or dark' }).click()
    expect(await brightness()).toBeGreaterThan(200)
  })
})
