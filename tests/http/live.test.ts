/** `tidemark run` on a real broker, seen through a real Prometheus and Chromium. */
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { expect, it, onTestFinished, vi } from 'vitest'
import { javaProduce, uniqueName } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { describeWith } from '../support/programs.js'
import { useBrowser } from './browser.js'
import { dashboardQueries, promtool, startPrometheus, tempFolder } from './prometheus.js'

const PATIENTLY = { timeout: 60_000, interval: 200 }
const MARKUP = '<img src=x onerror=alert(1)>'
const PARTITIONS = [0, 1]

const trade = (partition: number, symbol: string, ts: number, size = 1) => ({
  partition,
  key: symbol,
  value: JSON.stringify({ symbol, ts, price: 1, size }),
})

describeWith(['java', 'javac', 'mvn', 'prometheus', 'promtool', 'chromium'], 'a live job', () => {
  const kafka = useKafka()
  const open = useBrowser()

  async function newJob() {
    const [appId, trades, volumes] = [uniqueName(), await kafka.topic(PARTITIONS.length), await kafka.topic()]
    const args = ['run', 'tests/http/live-topology.ts', '--brokers', kafka.brokers, '--app-id', appId, '--port', '0']
    args.push('--in', `trades=${trades.name}`, '--out', `volumes=${volumes.name}`)

    async function startProcess(...more: string[]) {
      const child = spawn(process.execPath, [
        'dist/services/cli/main.js',
        ...args,
        '--state-dir',
        tempFolder(),
        ...more,
      ])
      const exited = once(child, 'exit')
      let log = ''
      child.stderr.on('data', (text) => {
        log += text
      })
      onTestFinished(async ({ task }) => {
        child.kill('SIGKILL')
        await exited
        if (task.result?.state === 'fail') process.stderr.write(log)
      })
      const [, url] = await vi.waitUntil(() => /"url":"(.*?)"/.exec(log), PATIENTLY)
      const statusOf = async (path: string) => (await fetch(url + path)).status
      await expect.poll(() => statusOf('/readyz'), PATIENTLY).toBe(200)
      return { url, statusOf, log: () => log, metrics: async () => (await fetch(`${url}/metrics`)).text() }
    }
    const send = (...records: Parameters<typeof javaProduce>[2]) => javaProduce(kafka.brokers, trades.name, records)
    return { appId, topic: trades.name, startProcess, send }
  }

  it('gives every dashboard query data, and shows a hang', async () => {
    const job = await newJob()
    const worker = await job.startProcess('--threads', '2', '--hang-limit', '2s')
    const prometheus = await startPrometheus([worker.url])
    const variables = { namespace: '.*', app_id: job.appId, __rate_interval: '1m', __range: '1h' }

    async function emptyPanels() {
      await job.send(
        ...PARTITIONS.flatMap((partition) => [...'ABCD'].map((symbol) => trade(partition, symbol, Date.now()))),
      )
      const empty = []
      for (const { panel, expr } of dashboardQueries()) {
        const query = expr.replace(/\$(\w+)/g, (_, name: keyof typeof variables) => variables[name])
        const { result } = await prometheus('query', { query })
        if (!result.some(({ value }: any) => Number.isFinite(Number(value[1])))) empty.push(panel)
      }
      return empty
    }
    await expect.poll(emptyPanels, PATIENTLY).toEqual([])
    expect(promtool(['check', 'metrics'], await worker.metrics())).toBe('')

    await job.send({ partition: 0, value: 'not JSON' })
    const firing = async () => (await prometheus('alerts')).alerts.filter(({ state }: any) => state === 'firing')
    await expect
      .poll(firing, PATIENTLY)
      .toMatchObject([{ labels: { alertname: 'TidemarkBadRecords', app_id: job.appId } }])

    await expect.poll(() => worker.statusOf('/healthz'), PATIENTLY).toBe(200)
    await job.send(trade(0, 'HANG', Date.now()))
    await expect.poll(() => worker.statusOf('/healthz'), PATIENTLY).toBe(503)
  })

  it("is shown and steered by the console, and a task's series move with it", async () => {
    const job = await newJob()
    const start = Date.UTC(2024, 0, 2)
    await job.send(
      trade(0, MARKUP, start + 10_000, 30),
      trade(0, MARKUP, start + 10_001, 12),
      trade(0, MARKUP, start),
      { partition: 0, value: MARKUP },
      trade(1, 'B', start + 20_000),
    )
    const first = await job.startProcess()
    const page = await open(first.url)
    const region = (name: string) => page.getByRole('region', { name })
    const shows = (name: string, text: RegExp) => expect.poll(() => region(name).innerText(), PATIENTLY).toMatch(text)
    const verdict = () => expect.poll(() => page.getByRole('status').innerText(), PATIENTLY)

    await shows('Topology', /volume\s+aggregate\s+by symbol, tumbling 1s/)
    // Behind, then position, waiting, read, late, bad and null.
    await shows('Partitions', / 0 as trades\t0\t2024-01-02 00:00:09holds time backquiet\t[\d.]+ y\t4\t0\t4\t1\t1\t0\n/)

    await page.getByRole('button', { name: 'Pause' }).click()
    await verdict().toMatch(/^Paused/)
    await job.send(...Array.from({ length: 50 }, () => trade(1, 'B', start + 20_000)))
    await verdict().toMatch(/^Paused: .* 50 records waiting/)
    await expect.poll(first.metrics, PATIENTLY).toMatch(/^tidemark_source_lag_records.*partition="1"\} 50$/m)
    await page.getByRole('button', { name: 'Resume' }).click()
    await expect.poll(first.metrics, PATIENTLY).toMatch(/^tidemark_source_read_total.*partition="1"\} 51$/m)

    await page.getByRole('link', { name: 'Late and bad' }).click()
    await region('Latest late records').getByText(`{"symbol":"${MARKUP}"`).waitFor()
    await region('Latest bad records').getByText(MARKUP, { exact: true }).waitFor()
    expect(await page.locator('img').count()).toBe(0)
    expect(first.log() + (await first.metrics())).not.toContain('onerror')

    const numbered = async (worker: typeof first) =>
      [...new Set((await worker.metrics()).match(/(?<=[{,](task|partition)=")\d+/g))].sort()
    expect(await numbered(first)).toEqual(['0', '1'])
    const second = await job.startProcess()
    await expect
      .poll(async () => [await numbered(first), await numbered(second)].sort(), PATIENTLY)
      .toEqual([['0'], ['1']])

    for (const worker of [first, second]) {
      const page = await open(`${worker.url}/#/state`)
      await page.getByLabel('symbol').fill(MARKUP)
      await page.getByRole('button', { name: 'Look up' }).click()
      await page.locator('pre').selectText()
      expect(JSON.parse(await page.evaluate('String(getSelection())'))).toMatchObject({ symbol: MARKUP, volume: 42 })
    }
  })
})
