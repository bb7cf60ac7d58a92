import { execFileSync } from 'node:child_process'
import { type Browser, type BrowserContextOptions, chromium } from 'playwright-core'
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'

export function launchChromium(): Promise<Browser> {
  const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim()
  // Playwright itself turns off background networking, updates and sync.
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] })
}

/**
 * One browser for a suite. The function that it gives opens a page, and fails the test if the page throws,
 * breaks its content security policy, opens a dialog or asks any other server for anything.
 */
export function useBrowser() {
  let browser: Browser
  beforeAll(async () => {
    browser = await launchChromium()
  })
  afterAll(() => browser?.close())

  return async (url: string, options: BrowserContextOptions = {}) => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options })
    const faults: string[] = []
    page.setDefaultTimeout(60_000)
    page.on('pageerror', (error) => faults.push(error.message))
    page.on('dialog', (dialog) => faults.push(dialog.message()))
    page.on('console', (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()))
    page.on('request', (sent) => new URL(sent.url()).origin !== new URL(url).origin && faults.push(sent.url()))
    onTestFinished(async () => {
      await page.close()
      expect(faults).toEqual([])
    })
    await page.goto(url)
    return page
  }
}
