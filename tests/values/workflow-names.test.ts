import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { folderWith, json, moduleOf, tidemark } from '../scheduler/support.js'

test('a misspelt workflow is refused, and only workflows are offered', async () => {
  const cwd = folderWith({ 'topologies/file.ts': moduleOf('nightly', '{}', "w.call('one', { run() {} })") })
  for (const command of ['history', 'pause']) {
    const { status, stderr } = await tidemark(cwd, ['workflow', command, 'nihgtly'])
    expect([status, stderr]).toEqual([2, 'tidemark: There is no workflow "nihgtly". The workflows are: nightly.\n'])
  }
  expect(await json(cwd, ['history', 'nightly'])).toEqual([])
  expect(await json(cwd, ['pause', 'nightly'])).toMatchObject([{ name: 'nightly', paused: true }])
  rmSync(join(cwd, 'topologies/file.ts'))
  expect(await json(cwd, ['history', 'nightly'])).toEqual([])
})
