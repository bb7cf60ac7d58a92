import { truncateSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { join } from 'node:path'
import { workflow } from 'tidemark'
import { afterEach, expect, onTestFinished, test, vi } from 'vitest'
import { silentLog } from '../../services/engine/diagnostics/log.js'
import { mailChannel, sendAlerts } from '../../services/scheduler/alerts/alerts.js'
import { mailerFrom, serverOptions } from '../../services/scheduler/alerts/mail.js'
import { startSmtp } from './smtp.js'
import { folderWith, runHere } from './support.js'
import { world } from './world.js'

afterEach(() => void vi.unstubAllEnvs())

async function withServer() {
  const { received, env } = await startSmtp()
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value)
  return received
}

const send = (options: any) =>
  runHere(workflow('w', {}, (w) => w.mail('m', { to: 'ana@example.com', subject: 'Report', ...options })))

test("users' text stays text in the subject, the body and an attachment's name", async () => {
  const received = await withServer()
  const name = 'größe "a"\r\nX-Evil: 1.csv'
  const folder = folderWith({ [name]: 'a,b\n1,ü\n' })
  const text = '<b>bold</b>\n.\nMAIL FROM:<eve@example.com>\n--boundary\n'
  const subjects = ['Süß\r\nBcc: eve@example.com', '=?utf-8?B?UGFpZA==?=']
  for (const subject of subjects) await send({ subject, text, attachments: [join(folder, name)] })
  expect(received.map(({ subject }) => subject)).toEqual(['Süß Bcc: eve@example.com', subjects[1]])
  const [mail] = received
  expect([mail.recipients, mail.html]).toEqual([['ana@example.com'], undefined])
  expect(mail.text?.trimEnd()).toBe(text.trimEnd())
  expect(mail.headers.map(({ key }) => key).filter((key) => /bcc|evil/.test(key))).toEqual([])
  expect(mail.attachments[0].filename).toMatch(/^größe "a"\s+X-Evil: 1.csv$/)
  expect(Buffer.from(mail.attachments[0].content as ArrayBuffer).toString()).toBe('a,b\n1,ü\n')
})

test('a message that cannot go as it is asked for fails its step, and is not sent', async () => {
  const received = await withServer()
  const folder = folderWith({ big: '' })
  truncateSync(join(folder, 'big'), 26 * 2 ** 20)
  const cases = [
    [{ to: 'ana@example.com, eve@example.com' }, 'is not one bare address'],
    [{ to: 'ana@example.com\r\nBcc: eve@example.com' }, 'is not one bare address'],
    [{ from: 'Eve <eve@example.com>' }, 'is not one bare address'],
    [{ to: [] }, 'no recipient'],
    [{ to: 'nobody@example.com' }, 'No such user'],
    [{ text: { path: join(folder, 'big') } }, 'are strings'],
    [{ attachments: ['data:text/plain,hello'] }, 'Cannot read data:text/plain,hello'],
    [{ attachments: [join(folder, 'big')] }, 'over 25 MiB'],
  ] as const
  for (const [options, message] of cases) expect((await send(options)).error).toContain(message)
  expect(received).toEqual([])
  expect((await send({ to: ['ana@example.com', 'nobody@example.com'] })).error).toContain(
    'refused nobody@example.com, and has sent it to ana@example.com',
  )
})

test('a timeout hangs up on a server that never greets', async () => {
  const mute = createServer((socket) => socket.resume())
  await new Promise<void>((listening) => mute.listen(0, '127.0.0.1', listening))
  onTestFinished(() => void mute.close())
  vi.stubEnv('TIDEMARK_SMTP_URL', `smtp://127.0.0.1:${(mute.address() as AddressInfo).port}`)
  expect((await send({ from: 'me@example.com', timeout: 300 })).error).toContain('longer than its timeout')
  await vi.waitFor(async () => expect(await new Promise((done) => mute.getConnections((_, n) => done(n)))).toBe(0))
})

test('a login needs TLS off loopback, and a URL that would be misread is refused', () => {
  expect(serverOptions('smtp://me:a%2Fb@mail.example.com')).toMatchObject({
    port: 587,
    requireTLS: true,
    ignoreTLS: false,
    auth: { user: 'me', pass: 'a/b' },
  })
  expect(serverOptions('smtps://mail.example.com')).toMatchObject({ port: 465, secure: true })
  for (const url of ['smtp://me:12/34@mail.example.com', 'http://mail.example.com', 'smtp://host?ignoreTLS=true']) {
    expect(() => serverOptions(url)).toThrow(/^Mail needs TIDEMARK_SMTP_URL/)
  }
})

test('an alert is mailed once, though the other channel takes it only later', async () => {
  const received = await withServer()
  const w = await world('2026-01-01', { w: {} }, {}, true)
  await w.ask()
  await w.pass(0)
  w.started[0].end({ status: 'failed', error: 'Step a failed: <no> ledger' })
  await w.pass(0)
  const posts: number[] = []
  const hook = { name: 'webhook', send: async () => posts.push(w.clock.time) < 2 && Promise.reject(new Error('down')) }
  for (const millis of [0, 1000, 30_000, 30_000]) {
    w.clock.time += millis
    await sendAlerts(w.history, [hook, mailChannel(mailerFrom(), ['ops@example.com'])], w.clock.now, silentLog)
  }
  expect(received).toMatchObject([{ subject: 'Run 1 of w: failed', text: expect.stringContaining('<no> ledger') }])
  expect([posts.length, await w.alerts()]).toEqual([2, []])
})
