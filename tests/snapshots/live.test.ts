/** Every kind of state goes from files to a real Kafka, to more tasks, to an edited topology and through a backup. Each command is killed once. */
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { replay } from 'tidemark'
import { expect, it } from 'vitest'
import { runTidemark, type Started, startTidemark } from '../../dev/workers.js'
import { Admin } from '../../services/kafka/index.js'
import { duck } from '../lake/support.js'
import { scratch, setUpJob, until } from '../stream/support.js'
import { describeKafka, javaConsumeStable } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { LAST, lastRows } from '../support/scenarios/rows.js'
import everyState from './every-state.js'
import { comparable, EVERY_STATE, minute, rowsIn, SINKS, STREAMS, scenario } from './support.js'

const PARTITIONS = { orders: 3, clicks: 2, prices: 1, users: 1 }
const EDITED = ['--param', 'most=true']

const pairs = (flag: string, values: object) => Object.entries(values).flatMap((pair) => [flag, pair.join('=')])

async function killWhen(started: Started, holds: () => unknown) {
  let hasEnded = false
  void started.exited.then(() => (hasEnded = true))
  while (!hasEnded && !(await holds())) await sleep(2)
  expect(await started.kill(), started.stderr).toBe('SIGKILL')
}

describeKafka('snapshots', () => {
  const kafka = useKafka()

  it('give the rows of one uncut replay, and a rebuilt column equals DuckDB’s', { timeout: 240_000 }, async () => {
    const folder = scratch()
    const { input, between, files } = scenario(folder, 600)
    const job = await setUpJob<string>(kafka, PARTITIONS, Object.fromEntries(SINKS.map((sink) => [sink, 2])))
    const admin = new Admin(kafka.cluster)
    const which = [EVERY_STATE, '--brokers', kafka.brokers, '--app-id', job.appId]
    const [state, backup] = [join(folder, 'state'), join(folder, 'backup')]
    const topicNames = async () => (await admin.allTopics()).map(({ name }) => name)
    const changelogs = async () => (await topicNames()).filter((name) => name.startsWith(`${job.appId}-changelog`))
    const send = async (from: number, to: number, last: Record<string, object> = {}) => {
      for (const name of STREAMS) {
        for (let partition = 0; partition < PARTITIONS[name]; partition++) {
          const rows = between(name, from, to).filter((_, at) => at % PARTITIONS[name] === partition)
          await job.send(name, partition, ...rows, ...(name in last ? [last[name]] : []))
        }
      }
    }
    const spent = async () => comparable(await job.rows('spent')).map((line) => JSON.parse(line))
    const hasRead = (to: number) => {
      const units = between('orders', 0, to).reduce((sum, { quantity }: any) => sum + Number(quantity), 0)
      return until(async () => (await spent()).reduce((sum, row) => sum + row.units, 0)).toBe(units)
    }

    const replays = [files(0, 20), files(20, 40)]
    for (const [at, { in: inputs, out }] of replays.entries()) {
      const flags = [...pairs('--in', inputs), ...pairs('--out', out), '--until', String(minute(20 * (at + 1)))]
      const args = ['replay', EVERY_STATE, ...flags, '--save-state', state, ...(at > 0 ? ['--from-state', state] : [])]
      expect(await startTidemark([...args, '--param', 'die-after=500']).exited).toBe('SIGKILL')
      await runTidemark(args)
    }

    await job.send('users', 0, ...input.users)
    await send(30, 60)
    const start = (...flags: string[]) => job.spawn(EVERY_STATE, '--from-state', state, '--tasks', '3', ...flags)
    await killWhen(start(), async () => (await topicNames()).includes(`${job.appId}-job`))
    let worker = start()
    await hasRead(60)
    await send(60, 75)
    expect(await worker.kill('SIGTERM'), worker.stderr).toBe(0)

    const rescale = ['rescale', ...which, '--tasks', '5']
    await killWhen(startTidemark(rescale), async () => (await changelogs()).length > 1)
    expect((await runTidemark(rescale)).stdout).toContain('went from 3 to 5 tasks')
    worker = start()
    await send(75, 90)
    await hasRead(90)
    expect(await worker.kill('SIGTERM'), worker.stderr).toBe(0)

    const check = startTidemark(['plan', '--check', EVERY_STATE, ...job.flags, ...EDITED])
    expect([await check.exited, check.stderr]).toEqual([1, expect.stringContaining('run tidemark rebuild')])
    const rebuild = ['rebuild', ...which, ...EDITED, '--history', `orders=${files(0, 50).in.orders}`]
    await killWhen(startTidemark(rebuild), async () => (await changelogs()).length > 1)
    expect((await runTidemark(rebuild)).stdout).toMatch(/^spent +rebuilt +column "most" is new/m)
    expect((await changelogs()).length).toBe(1)
    worker = start(...EDITED)
    await send(90, 105)
    await hasRead(105)
    const { stdout: audit } = await runTidemark(['verify', ...which, ...EDITED])
    expect(audit).toMatch(/Sink "early" .*: \d+ rows agree/)

    await killWhen(startTidemark(['snapshot', ...which, ...EDITED, '--out', backup]), () => existsSync(backup))
    await runTidemark(['snapshot', ...which, ...EDITED, '--out', backup])
    expect(await worker.kill('SIGTERM'), worker.stderr).toBe(0)
    await runTidemark(['snapshot', ...which, ...EDITED, '--out', backup])
    await runTidemark(['reset', ...which, '--delete', '--yes'])
    expect(await changelogs()).toEqual([])
    worker = job.spawn(EVERY_STATE, '--from-state', backup, ...EDITED)
    await send(105, 120)
    await hasRead(120)

    const whole = files(0, 120)
    await replay(everyState, { ...whole, params: { most: true } })
    const published = async (sink: string) => {
      const live = await javaConsumeStable(kafka.brokers, job.topics[sink].name)
      return comparable([
        ...replays.flatMap(({ out }) => rowsIn(out[sink])),
        ...live.map(({ value }) => JSON.parse(String(value))),
      ])
    }
    await until(() => published('leaders')).toEqual(comparable(rowsIn(whole.out.leaders)))
    await send(120, 120, lastRows())
    for (const sink of ['results', 'totals', 'early'])
      await until(() => published(sink)).toEqual(comparable(rowsIn(whole.out[sink])))
    const sql = `SELECT user, sum(quantity::int)::int units, count(DISTINCT item)::int items, max(amount) most FROM '${whole.in.orders}' WHERE user != '${LAST}' GROUP BY ALL`
    expect(await published('spent')).toEqual(comparable(await duck(sql)))
    expect(await worker.kill('SIGTERM'), worker.stderr).toBe(0)
  })
})
