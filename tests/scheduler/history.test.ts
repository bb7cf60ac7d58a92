import { mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { connectTo } from '../../services/formats/sql/connection.js'
import { openHistory } from '../../services/scheduler/history/database.js'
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
  expect(await history.sql`select version from tidemark_history`).toEqual([{ version: 1 }])
  await history.close()
})
