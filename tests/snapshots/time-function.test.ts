import { beforeAll, expect, it } from 'vitest'
import { project, topologyOf } from '../estate/support.js'
import { newFolder } from '../formats/files/support.js'

const BEFORE = `const hours = t.param('hours', param.integer({ default: 1 }))
  const label = t.param('label', param.string({ default: 'a' }))
  const shift = hours * HOUR
  const reading = (field) => (row) => Date.parse(row[field].replace(' ', 'T')) + shift
  t.source('in', { time: reading('at') }).groupBy().aggregate('count', { n: agg.count() }).map((row) => ({ ...row, label })).to('out')`

const JOB = topologyOf(BEFORE, "import { param } from 'tidemark'\nconst HOUR = 3600_000")
const files = {
  'job.ts': JOB,
  '1.csv': 'at,sent\n2024-01-01T10:00Z,2024-01-01T10:00Z\n',
  '2.csv': 'at,sent\n2024-01-02T10:00Z,2024-01-02T10:00Z\n',
}
const here = project(files, newFolder())
beforeAll(() => here.run('replay', 'job.ts', '--in', 'in=1.csv', '--out', 'out=/dev/null', '--save-state', 'state'))

async function resumed(from: string, to: string, flags: string[]) {
  here.write('job.ts', JOB.replace(from, to))
  await here.run('replay', 'job.ts', '--in', 'in=2.csv', '--out', 'out=out.jsonl', '--from-state', 'state', ...flags)
  return here.rows('out.jsonl')[0].n
}

it.each([
  ['its body', '+ shift', '- shift', []],
  ['a space in its text', "' '", "''", []],
  ['a constant that it uses', '3600_000', '60_000', []],
  ['the call that makes it', "reading('at')", "reading('sent')", []],
  ['a parameter that it uses', '', '', ['--param', 'hours=2']],
])('a snapshot is refused after a change to %s', async (_, from, to, flags) => {
  await expect(resumed(from, to, flags)).rejects.toThrow(/time function has been edited.*--keep-state source:in/)
})

it.each([
  ['a comment and another layout', '.replace(', '\n// As ISO 8601.\n.replace(/* first */\n', []],
  ['an edit that the user vouches for', '+ shift', '+ shift + 0', ['--keep-state', 'source:in']],
  ['another step', '...row, label', 'label, ...row', []],
  ['another parameter', '', '', ['--param', 'label=b']],
])('it is taken after %s', async (_, from, to, flags) => {
  expect(await resumed(from, to, flags)).toBe(2)
})
