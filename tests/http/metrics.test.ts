import { spawnSync } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { metricsPublisher } from '../../services/cli/flags/metrics.js'
import { UsageError } from '../../services/engine/diagnostics/errors.js'
import type { ReplayReport, WorkerReport } from '../../services/engine/reports/job.js'
import { CATALOGUE } from '../../services/http/metrics/catalogue.js'
import { describeWith } from '../support/programs.js'
import { appOf, FakeJob, partition, task, WATERMARK, worker } from './fixture.js'
import { promtool, startServer, tempFolder } from './prometheus.js'

const REPLAY: ReplayReport = {
  topology: 'daily/candles',
  seconds: 1.5,
  sources: [{ name: 'trades', read: 1000, rejected: 2, earliest: WATERMARK, latest: WATERMARK + 500 }],
  sinks: [{ name: 'candles', written: 17 }],
  steps: [{ id: 'ohlcv', recordsIn: 998, recordsOut: 17, watermark: null }],
  counters: { halts: 3 },
}

async function scrape(workers: WorkerReport[]) {
  const job = new FakeJob()
  job.workers = () => workers
  return (await (await appOf(job)).inject('/metrics')).body
}

async function replayMetrics() {
  const folder = tempFolder()
  await metricsPublisher({ metricsFile: join(folder, 'candles.prom') })(REPLAY)
  expect(readdirSync(folder)).toEqual(['candles.prom'])
  return readFileSync(join(folder, 'candles.prom'), 'utf8')
}

describe("a job's metrics", () => {
  it("hold the reports' values", async () => {
    const place = '{app_id="candles",source="trades",topic="trades",partition="1"}'
    expect((await scrape([worker()])).split('\n')).toEqual(
      expect.arrayContaining([
        `tidemark_source_read_total${place} 100`,
        `tidemark_source_admitted_total${place} 94`,
        `tidemark_source_late_total${place} 3`,
        `tidemark_source_bad_total${place} 2`,
        `tidemark_source_null_total${place} 1`,
        `tidemark_source_watermark_seconds${place} 1772461800`,
        `tidemark_source_holds_time_back${place} 0`,
        'tidemark_step_records_out_total{app_id="candles",task="0",step="ohlcv"} 7',
        'tidemark_checkpoint_duration_seconds_bucket{app_id="candles",task="0",le="0.01"} 3',
        'tidemark_checkpoint_duration_seconds_bucket{app_id="candles",task="0",le="10"} 5',
        'tidemark_checkpoint_duration_seconds_bucket{app_id="candles",task="0",le="+Inf"} 6',
        'tidemark_checkpoint_duration_seconds_count{app_id="candles",task="0"} 6',
        'tidemark_checkpoint_duration_seconds_sum{app_id="candles",task="0"} 0.25',
      ]),
    )
  })

  it("lose a task's series when it leaves", async () => {
    const job = new FakeJob()
    const app = await appOf(job)
    expect((await app.inject('/metrics')).body).toMatch(/task="1"/)
    job.workers = () => [worker({ tasks: [task(0)] })]
    const { body } = await app.inject('/metrics')
    expect(body).toMatch(/task="0"/)
    expect(body).not.toMatch(/(task|partition)="1"/)
  })

  it('have a task once while two threads report it', async () => {
    const stale = worker({ advancedAt: Date.now() - 400, tasks: [task(0, { phase: 'running' })] })
    const body = await scrape([worker({ thread: 1, tasks: [task(0, { phase: 'restoring' })] }), stale])
    expect(body.match(/^tidemark_task_phase.*/gm)).toEqual([
      'tidemark_task_phase{app_id="candles",task="0",phase="restoring"} 1',
    ])
  })

  it.each([null, Infinity, -Infinity])('have no time for the watermark %s', async (watermark) => {
    const body = await scrape([worker({ tasks: [task(0, { partitions: [partition(0, { watermark })] })] })])
    expect(body).not.toMatch(/^tidemark_source_(watermark|lag)_seconds/m)
  })
})

it('serves each metric of the catalogue with the type and labels that it states', async () => {
  const text = `${await scrape([worker()])}\n${await replayMetrics()}`
  for (const { name, type, labels } of ['A live job', 'Every server', 'A replay'].flatMap(
    (group) => CATALOGUE[group],
  )) {
    expect(text).toContain(`# TYPE ${name} ${type}\n`)
    const series = new RegExp(`^${name}(?:_count)?\\{(.*)\\}`, 'm').exec(text)![1]
    const served = [...series.matchAll(/(\w+)="/g)].map((match) => match[1])
    expect([name, ...served.slice(1)]).toEqual([name, ...labels])
  }
})

describeWith(['promtool'], 'promtool', () => {
  it('accepts the metrics, whatever a counter is called', async () => {
    const text = await scrape([worker({ tasks: [task(0, { counters: { 'a "b"\\\n} 1': 5, é: 1 } })] })])
    expect(text).toContain('name="a \\"b\\"\\\\\\n} 1"} 5')
    expect(promtool(['check', 'metrics'], text)).toBe('')
    expect(promtool(['check', 'metrics'], await replayMetrics())).toBe('')
  })
})

describe("a replay's metrics", () => {
  it('are written by the command, and not by a run that fails', () => {
    const file = join(tempFolder(), 'candles.prom')
    const args = ['dist/services/cli/main.js', 'replay', 'candles', '--in', 'trades=-', '--out', 'candles=-']
    const replay = (input: string) => spawnSync(process.execPath, [...args, '--metrics-file', file], { input }).status
    expect(replay([1000, 2000, 61_000].map((ts) => `{"symbol":"A","ts":${ts},"price":1,"size":1}\n`).join(''))).toBe(0)
    expect(replay('{"symbol":"A"}\n')).toBe(1)
    expect(readFileSync(file, 'utf8').split('\n')).toEqual(
      expect.arrayContaining([
        'tidemark_replay_read_records{topology="candles",source="trades"} 3',
        'tidemark_replay_latest_time_seconds{topology="candles",source="trades"} 61',
        'tidemark_replay_written_records{topology="candles",sink="candles"} 2',
      ]),
    )
  })

  it.each([
    { metricsFile: 'no/such/folder/candles.prom' },
    { pushgateway: 'localhost:9091' },
    { pushgateway: 'http://user:hunter2@localhost:9091' },
  ])('refuse %o before the run', (flags) => {
    expect(() => metricsPublisher(flags)).toThrow(UsageError)
    expect(() => metricsPublisher(flags)).not.toThrow(/hunter2/)
  })

  it('send the login, and report a refusal', async () => {
    const logins: unknown[] = []
    const server = createServer((request, response) => {
      logins.push(request.headers.authorization)
      response.writeHead(401).end('Unauthorized')
    })
    await new Promise((resolve) => server.listen(0, '127.0.0.1', () => resolve(0)))
    vi.stubEnv('TIDEMARK_PUSHGATEWAY_AUTH', 'user:hunter2')
    onTestFinished(() => {
      vi.unstubAllEnvs()
      server.close()
    })
    const pushgateway = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
    await expect(metricsPublisher({ pushgateway })(REPLAY)).rejects.toThrow(
      `The replay's results are whole, but its metrics did not reach ${pushgateway}: it answered 401 Unauthorized`,
    )
    expect(logins).toEqual([`Basic ${btoa('user:hunter2')}`])
  })
})

describeWith(['prometheus-pushgateway'], 'a real Pushgateway', () => {
  it("keeps each topology's latest run", async () => {
    const url = await startServer('prometheus-pushgateway', ['--persistence.file='])
    const publish = metricsPublisher({ pushgateway: `${url}/` })
    await publish(REPLAY)
    await publish({ ...REPLAY, topology: 'prices' })
    await publish({ ...REPLAY, sinks: [{ name: 'bars', written: 20 }] })
    const text = await (await fetch(`${url}/metrics`)).text()
    expect(text.match(/^tidemark_replay_written_records.*/gm)).toEqual([
      'tidemark_replay_written_records{instance="",job="tidemark",sink="bars",topology="daily/candles"} 20',
      'tidemark_replay_written_records{instance="",job="tidemark",sink="candles",topology="prices"} 17',
    ])
  })
})
