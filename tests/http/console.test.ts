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
        {
          id: '__proto__',
          operator: 'map',
          detail: '',
          inputs: [],
          stateful: false,
          waitsForTime: false,
          keyFields: [],
        },
        {
          id: MARKUP,
          operator: 'reduce',
          detail: MARKUP,
          inputs: ['__proto__'],
          stateful: true,
          waitsForTime: false,
          keyFields: ['card', 'shop'],
        },
      ],
    }
    job.status = async () => ({
      ...statusOf(job.workers()),
      workers: [{ id: MARKUP, host: MARKUP, name: MARKUP, tasks: [0, 1] }],
    })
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

  it('greys its figures when the process stops answering and keeps its connection', async () => {
    const page = await open((await serve(new FakeJob())).url)
    const opacity = () => page.evaluate("getComputedStyle(document.querySelector('.figures')).opacity")
    await page.getByRole('status').getByText('Caught up').waitFor()
    expect(await opacity()).toBe('1')
    await page.route('**/api/status', () => {})
    // A request gives up only after 35 s, so this is the page's own clock at work.
    await page.getByRole('status').getByText('The server has stopped answering').waitFor()
    expect(await opacity()).toBe('0.45')
  })

  it('pages through kept records, marks a cut value, spells out times, and uses no colour on a healthy job', async () => {
    const job = new FakeJob()
    const late = Array.from({ length: 72 }, (_, offset) =>
      kept('late', { offset, value: '{"ts":1772461800000,"id":1772461800000}' }),
    )
    job.kept = [...late, kept('bad', { value: '{"text":"aaa…', valueBytes: 5000 })]
    const { url } = await serve(job)
    const page = await open(url)
    expect(await page.getByText('holds time back').getAttribute('class')).toBe('badge neutral')
    await page.goto(`${url}/#/state/100%`)
    await page.getByRole('button', { name: 'Look up' }).waitFor()
    await page.getByRole('link', { name: 'Late and bad' }).click()
    const card = page.getByRole('region', { name: 'Latest late records' })
    await card.getByText('1 to 50').waitFor()
    await card.getByRole('button', { name: 'Older' }).click()
    await card.getByText('51 to 72').waitFor()
    expect(await card.getByRole('button', { name: 'Older' }).isDisabled()).toBe(true)
    expect(await card.locator('code').last().innerText()).toBe(
      '{"ts":1772461800000 (2026-03-02 14:30:00 UTC),"id":1772461800000}',
    )
    await page.getByText('cut from 5,000 bytes').waitFor()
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
