import { describe, expect, it } from 'vitest'
import { appOf, FakeJob } from './fixture.js'

const OPEN = ['/healthz', '/readyz', '/metrics']
const token = 'correct-horse'
const authorization = `Bearer ${token}`

/** Every route in the OpenAPI document that is not open, so that a new one is covered as it is added. */
async function guardedRoutes(app: Awaited<ReturnType<typeof appOf>>) {
  await app.ready()
  const routes = Object.entries(app.swagger().paths!)
    .filter(([path]) => !OPEN.includes(path))
    .flatMap(([path, methods]) =>
      Object.keys(methods!).map((method) => ({ method: method as 'get', url: path.replace('{step}', 'ohlcv') })),
    )
  expect(routes.length).toBeGreaterThan(10)
  return routes
}

describe('beyond loopback', () => {
  const headers = { host: 'candles.prod.example:9464' }

  it.each([undefined, token])('serves probes and metrics to anyone (token: %s)', async (token) => {
    const app = await appOf(new FakeJob(), { host: '0.0.0.0', token })
    for (const url of OPEN) expect((await app.inject({ url, headers })).statusCode).toBe(200)
  })

  it.each(['0.0.0.0', '::', '10.1.2.3', '127.example.com'])('has the rest off without a token on %s', async (host) => {
    const job = new FakeJob()
    const app = await appOf(job, { host })
    for (const route of [...(await guardedRoutes(app)), { url: '/' }]) {
      const answer = await app.inject({ ...route, headers: { host: 'localhost', authorization: 'Bearer undefined' } })
      expect([route, answer.statusCode]).toEqual([route, 403])
      expect(answer.json().error).toContain('TIDEMARK_HTTP_TOKEN')
    }
    expect(job.paused).toBe(false)
  })

  it.each(['0.0.0.0', '127.0.0.1'])('asks for the token on every other route on %s', async (host) => {
    const app = await appOf(new FakeJob(), { host, token })
    for (const route of [...(await guardedRoutes(app)), { url: '/%61pi/status' }, { url: '/api/unknown' }]) {
      for (const given of ['', 'Bearer', 'Bearer correct', `${authorization}x`, token]) {
        const answer = await app.inject({ ...route, headers: { ...headers, authorization: given } })
        expect([route, answer.statusCode, answer.headers['www-authenticate']]).toEqual([route, 401, 'Bearer'])
      }
    }
    expect((await app.inject({ url: '/api/status', headers: { ...headers, authorization } })).statusCode).toBe(200)
  })
})

describe('on loopback with no token', () => {
  it.each(['localhost:9464', '127.0.0.1:9464', '[::1]:9464', 'LOCALHOST'])('answers as %s', async (host) => {
    const app = await appOf(new FakeJob())
    expect((await app.inject({ url: '/api/status', headers: { host } })).statusCode).toBe(200)
  })

  it.each(['other.example:9464', 'localhost.other.example', '127.0.0.1.other.example:9464'])(
    'refuses a name that was pointed at it: %s',
    async (host) => {
      const app = await appOf(new FakeJob())
      for (const route of [...(await guardedRoutes(app)), { url: '/' }, { url: '/metrics' }]) {
        const headers = { host, origin: `http://${host}`, 'sec-fetch-site': 'same-origin' }
        expect([route, (await app.inject({ ...route, headers })).statusCode]).toEqual([route, 403])
      }
    },
  )

  it.each([
    [{ origin: 'https://other.example' }, false],
    [{ origin: 'http://localhost:3000' }, false],
    [{ origin: 'null' }, false],
    [{ 'sec-fetch-site': 'cross-site' }, false],
    [{ 'sec-fetch-site': 'same-site' }, false],
    [{ origin: 'http://localhost:9464' }, true],
    [{ origin: 'https://proxy.example', 'sec-fetch-site': 'same-origin' }, true],
    [{}, true],
  ])('lets %o pause the job: %s', async (sent, allowed) => {
    const job = new FakeJob()
    const app = await appOf(job)
    const answer = await app.inject({ method: 'POST', url: '/api/pause', headers: { host: 'localhost:9464', ...sent } })
    expect([answer.statusCode, job.paused]).toEqual([allowed ? 200 : 403, allowed])
    expect(answer.headers['access-control-allow-origin']).toBeUndefined()
  })
})
