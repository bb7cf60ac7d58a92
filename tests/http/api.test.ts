import { createServer } from 'node:net'
import { Ajv2020 } from 'ajv/dist/2020.js'
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest'
import { UsageError } from '../../services/engine/diagnostics/errors.js'
import { Decimal } from '../../services/engine/values/decimal.js'
import { serveJob } from '../../services/http/job/service.js'
import { DEFAULT_PORT } from '../../services/http/service.js'
import { appOf, FakeJob, kept, options, task, worker } from './fixture.js'

afterEach(() => vi.useRealTimers())

describe('the probes', () => {
  const restoring = [task(0, { phase: 'restoring' })]

  it.each([
    ['a running job', [{}], 200, 200],
    ['no worker yet', [], 200, 503],
    ['an outage before joining', [{ ready: false, connected: false, tasks: [] }], 200, 503],
    ['a long restore', [{}, { thread: 1, ready: false, tasks: restoring }], 200, 503],
    ['a pause', [{ paused: true }], 200, 200],
    ['a slow function', [{ advancedAt: Date.now() - 100_000 }], 200, 200],
    ['one thread hung', [{}, { thread: 1, advancedAt: Date.now() - 301_000 }], 503, 200],
  ])('answer for %s', async (_, threads, health, readiness) => {
    const job = new FakeJob()
    job.workers = () => threads.map(worker)
    const app = await appOf(job)
    expect((await app.inject('/healthz')).statusCode).toBe(health)
    expect((await app.inject('/readyz')).statusCode).toBe(readiness)
  })
})

describe('the API', () => {
  it('answers every route as its OpenAPI document says', async () => {
    const job = new FakeJob()
    job.kept = [kept('late'), kept('bad', { key: null })]
    const app = await appOf(job)
    const { openapi, paths } = (await app.inject('/api/openapi.json')).json()
    expect(openapi).toBe('3.1.0')
    expect(Object.keys(paths)).toEqual(expect.arrayContaining(['/healthz', '/metrics', '/api/state/{step}']))
    for (const [path, methods] of Object.entries<any>(paths).filter(([path]) => path !== '/metrics')) {
      for (const [method, { responses, requestBody }] of Object.entries<any>(methods)) {
        const payload = requestBody && { level: 'info' }
        const answer = await app.inject({ method: method as 'get', url: path.replace('{step}', 'ohlcv'), payload })
        const fits = new Ajv2020().compile(responses[200].content['application/json'].schema)
        fits(answer.json())
        expect([path, answer.statusCode, fits.errors]).toEqual([path, 200, null])
      }
    }
  })

  it('pauses and resumes', async () => {
    const app = await appOf(new FakeJob())
    await app.inject({ method: 'POST', url: '/api/pause' })
    expect((await app.inject('/api/status')).json().verdict.headline).toBe('Paused')
    await app.inject({ method: 'POST', url: '/api/resume' })
    expect((await app.inject('/api/status')).json().workers[0].paused).toBe(false)
  })

  it('gives state exactly, by a key of any text', async () => {
    const job = new FakeJob()
    const sums = { long: 9007199254740993n, price: Decimal.from('5.84'), ratio: Number.NaN }
    job.entries = [{ ...sums, seen: new Set([1n]), bytes: Buffer.from([0, 255]) }]
    const app = await appOf(job)
    const answer = await app.inject('/api/state/prof%2Fcount?key=007&key=a%2Cb%26c')
    expect(answer.json().entries).toEqual([
      { long: '9007199254740993', price: '5.84', ratio: 'NaN', seen: ['1'], bytes: '00ff' },
    ])
    await app.inject('/api/state/ohlcv?key=1.50')
    await app.inject('/api/state/total')
    expect(job.lookups).toEqual([
      ['prof/count', ['007', 'a,b&c']],
      ['ohlcv', ['1.50']],
      ['total', []],
    ])
  })

  it.each([
    ['/api/state/nope?key=a', 400, 'no stateful step "nope"'],
    ['/api/late?limit=100000', 400, 'limit must be <= 200'],
    ['/api/bad?limit=many', 400, 'limit must be integer'],
    ['/api/nothing', 404, 'openapi.json'],
  ])('says what is wrong with %s', async (url, status, error) => {
    const answer = await (await appOf(new FakeJob())).inject(url)
    expect([answer.statusCode, answer.json()]).toEqual([status, { error: expect.stringContaining(error) }])
  })

  it('changes the log level, to a known one only', async () => {
    const { log } = options()
    const app = await appOf(new FakeJob(), { log })
    const set = (level: string) => app.inject({ method: 'PUT', url: '/api/log-level', payload: { level } })
    expect([(await set('debug')).statusCode, (await set('loud')).statusCode, log.level]).toEqual([200, 400, 'debug'])
  })

  it('gives the status while Kafka does not answer, and asks Kafka only once', async () => {
    const job = new FakeJob()
    job.workers = () => [worker({ connected: false })]
    job.status = vi.fn(() => new Promise<never>(() => {}))
    const app = await appOf(job)
    const [answer] = await Promise.all([app.inject('/api/status'), app.inject('/api/status')])
    expect(answer.json()).toMatchObject({ job: null, verdict: { headline: 'Waiting for Kafka' } })
    expect(answer.json().partitions).toHaveLength(2)
    expect(job.status).toHaveBeenCalledOnce()
  })
})

describe('listening', () => {
  async function start(port: number | undefined) {
    const server = await serveJob(new FakeJob(), options({ port }))
    onTestFinished(() => server.close())
    return server
  }

  it('picks a free port, and stops when closed', async () => {
    const server = await start(0)
    expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/)
    expect(await (await fetch(`${server.url}/api/about`)).json()).toMatchObject({ kind: 'job', name: 'candles' })
    await server.close()
    await expect(fetch(`${server.url}/healthz`)).rejects.toThrow()
  })

  it('refuses a port in use that was asked for', async () => {
    const port = Number(new URL((await start(0)).url).port)
    await expect(start(port)).rejects.toEqual(
      new UsageError(`Port ${port} on 127.0.0.1 is in use. Give another --port, or --port 0 for any that is free.`),
    )
  })

  it('keeps a history from its start, not from its first request', async () => {
    const { url } = await start(0)
    const askedAt = Date.now()
    const [first] = (await (await fetch(`${url}/api/history`)).json()) as { at: number }[]
    expect(first.at).toBeLessThanOrEqual(askedAt)
  })

  it('moves aside from the default port', async () => {
    const squatter = createServer()
    // Another program may have it already, which serves as well.
    await new Promise((resolve) => squatter.once('error', resolve).listen(DEFAULT_PORT, '127.0.0.1', () => resolve(0)))
    onTestFinished(() => void squatter.close())
    const urls = [(await start(undefined)).url, (await start(undefined)).url]
    expect(urls[0]).not.toBe(urls[1])
    for (const url of urls) expect((await fetch(`${url}/healthz`)).status).toBe(200)
  })
})
