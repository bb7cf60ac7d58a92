import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { eventually, folderWith, json, moduleOf, startScheduler } from './support.js'

const flow = (name: string, options = '{}', word = name) =>
  moduleOf(name, options, `w.call('a', { run: () => '${word}' })`)
const YEARLY = `schedule: { cron: '0 0 1 1 *' }`

async function serving(files: Record<string, string>) {
  const cwd = folderWith(Object.fromEntries(Object.entries(files).map(([name, text]) => [`topologies/${name}`, text])))
  const { api } = await startScheduler(cwd)
  return {
    cwd,
    api,
    write: (name: string, text: string) => writeFileSync(join(cwd, 'topologies', name), text),
    /** One for each file, whose name it must have first. */
    hasProblems: (expected: Record<string, string>) =>
      eventually(async () => {
        const { problems } = await api('status')
        const named = problems.map((text: string) => [/topologies\/(\S+)\.ts/.exec(text)?.[1], text])
        const matchers = Object.entries(expected).map(([name, text]) => [name, expect.stringContaining(text)])
        expect(named.sort()).toEqual(matchers.sort())
      }),
    async wordOf(name: string) {
      const { id } = await api(`workflows/${name}/runs`, { params: {} })
      return eventually(async () => {
        const run = await api(`runs/${id}`)
        expect(run.status).toBe('succeeded')
        return run.steps[0].output
      })
    },
  }
}

test('modules that cannot load are named, the others run, and a problem goes with its cause', async () => {
  const { cwd, hasProblems, wordOf } = await serving({
    'a-copy.ts': flow('good', '{}', 'the copy'),
    'good.ts': flow('good'),
    'rejects.ts': `Promise.reject(new Error('left alone'))\n${flow('rejects')}`,
    'exits.ts': 'process.exit(0)',
    'syntax.ts': 'export default (',
    'syntax-old.ts': flow('syntax'),
    'late.ts': `setTimeout(() => { throw new Error('later') }, 500)\n${flow('late')}`,
    'needy.ts': `import { readFileSync } from 'node:fs'\nreadFileSync('needed')\n${flow('needy')}`,
  })
  const lasting = {
    rejects: 'left alone',
    exits: 'process.exit',
    syntax: 'does not compile',
    'a-copy': 'Rename one',
    'syntax-old': 'rename one',
  }
  await hasProblems({ ...lasting, needy: 'ENOENT' })
  writeFileSync(join(cwd, 'needed'), '')
  expect(await wordOf('good')).toBe('good')
  await hasProblems(lasting)
})

test('a bad edit leaves the last good version, and names its file', async () => {
  const good = {
    'param.ts': flow('param', `{ ${YEARLY} }`),
    'export.ts': flow('export'),
    'first.ts': flow('first'),
    'second.ts': flow('second', `{ after: 'first' }`),
    'taker.ts': flow('taker'),
    'zed.ts': flow('victim'),
  }
  const { cwd, write, hasProblems, wordOf } = await serving(good)
  write('param.ts', flow('param', `{ ${YEARLY}, params: { n: param.integer() } }`, 'bad'))
  write('export.ts', 'export default () => {}')
  write('first.ts', flow('first', `{ after: 'second' }`, 'bad'))
  write('taker.ts', flow('victim', '{}', 'bad'))
  write('copy.ts', flow('victim', '{}', 'bad'))
  await hasProblems({
    param: '"n" is missing',
    export: 'is not a workflow',
    first: 'cycle',
    taker: 'Rename',
    copy: 'Rename',
  })
  const names = ['param', 'export', 'first', 'taker', 'victim']
  expect(await Promise.all(names.map(wordOf))).toEqual(names)
  for (const name of ['param.ts', 'export.ts', 'first.ts', 'taker.ts'] as const) write(name, good[name])
  rmSync(join(cwd, 'topologies/copy.ts'))
  await hasProblems({})
})

test('a project with no workflow is served no sample', async () => {
  const { cwd, api } = await serving({ 'helper.ts': 'export const one = 1' })
  expect([await api('workflows'), await json(cwd, ['list'])]).toEqual([[], []])
})
