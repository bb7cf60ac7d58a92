import { mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { connectTo } from '../../services/formats/sql/connection.js'
import { readRun, withIsoTimes } from '../../services/scheduler/api/views.js'
import { openHistory } from '../../services/scheduler/history/database.js'
import { markInterrupted } from '../../services/scheduler/history/run-transitions.js'
import { POSTGRES, startPostgres } from '../support/postgres.js'
import { describeWith } from '../support/programs.js'
import { folderWith, json, tidemark } from './support.js'

const fixture = (name: string) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8')

/** history-1.sql is the dump of a history in format 1. It is never written again: a new format gets a new fixture. */
async function project(thenRun = '') {
  const cwd = folderWith({ 'topologies/ledger.ts': fixture('ledger.ts'), 'ledger.db': '' })
  mkdirSync(join(cwd, '.tidemark'))
  const connection = await connectTo(`sqlite:${cwd}/.tidemark/history.db`, 'the fixture', { create: true })
  await connection.execute(fixture('history-1.sql') + thenRun)
  await connection.close()
  return cwd
}

test('a history in format 1 is read, and its failed run resumes with the stored output', async () => {
  const cwd = await project()
  expect((await json(cwd, ['history'])).map(({ status }: any) => status)).toEqual(['failed', 'partial', 'succeeded'])
  expect(await json(cwd, ['list'])).toMatchObject([{ name: 'ledger', paused: true }])
  const { stdout } = await tidemark(cwd, ['workflow', 'show', '2'])
  expect(stdout).toContain('post, attempt 1, rows 2 to 2: Entry 2 does not balance.')
  expect(await json(cwd, ['rerun', '3', '--param', 'bad='])).toMatchObject({
    id: '4',
    status: 'succeeded',
    scheduledAt: '2024-03-03T04:00:00.000Z',
    steps: [{ keptFrom: '3' }, { keptFrom: '3' }, { keptFrom: null }, { output: '3' }],
  })
})

/**
 * Release 0.1.0 wrote this history, with runs of every cause, and the JSON is what its `workflow show` printed for each.
 * Its scheduler was killed in run 8, and run 9 was still queued.
 */
async function opensWhole(url: string) {
  const old = await connectTo(url, 'the fixture', { create: true })
  await old.execute(fixture('release-0.1.0.sql'))
  await old.close()
  const history = await openHistory(folderWith(), url)
  const runs = []
  for (let id = 1; id <= 9; id++) runs.push(await readRun(history.sql, String(id), { entries: [], settings: {} }))
  const printed = runs.map((run) => ({ ...withIsoTimes(run), steps: run.steps.map(withIsoTimes) }))
  expect(printed).toMatchObject(JSON.parse(fixture('release-0.1.0.json')))
  expect(runs.map(({ rerun }) => rerun)).toEqual([null, null, '5', null, null, '7', '9', null, null])
  expect(runs[5].reruns.map(({ id }) => id)).toEqual(['7', '9'])
  expect(await history.sql`select run from tidemark_alerts`).toHaveLength(6)
  await history.locked((sql) => markInterrupted(sql, Number.MAX_SAFE_INTEGER, Number.MAX_SAFE_INTEGER))
  expect(await history.sql`select id, status from tidemark_runs where id > 7 order by id`).toEqual([
    { id: 8, status: 'interrupted' },
    { id: 9, status: 'queued' },
  ])
  await history.close()
}

test('a history that release 0.1.0 wrote opens whole', () => opensWhole(`sqlite:${folderWith()}/history.db`))

describeWith(POSTGRES, 'on PostgreSQL', () => {
  test('the same history opens whole', async () => {
    const postgres = await startPostgres()
    onTestFinished(() => postgres.stop())
    await opensWhole(postgres.url)
  })
})

test('a history in a newer format is refused', async () => {
  const cwd = await project('update tidemark_history set version = 99')
  const { status, stderr } = await tidemark(cwd, ['workflow', 'history'])
  expect([status, stderr]).toEqual([1, expect.stringContaining('has format 99')])
})

test('a new history opens while another process is still making it', async () => {
  const folder = folderWith()
  const other = await connectTo(`sqlite:${folder}/history.db`, 'the other', { create: true })
  await other.begin()
  setTimeout(() => other.close(), 100)
  const history = await openHistory(folder, undefined)
  expect(await history.sql`select version from tidemark_history`).toEqual([{ version: 2 }])
  await history.close()
})
