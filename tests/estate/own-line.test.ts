import { mkdirSync, renameSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { bundle } from '../../services/cli/project/bundle.js'
import { setUpJob, until } from '../stream/support.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { project, topologyOf } from './support.js'

// With `import.meta` a file is compiled twice, and both maps must hold.
const TAX = `interface Row { n?: unknown }
export const here = import.meta.url

export function tax(_row?: Row): never {
  throw new Error('no rate')
}
`
const projectOf = (body: string) =>
  project({
    'package.json': '{ "type": "module", "dependencies": { "tidemark": "*" } }',
    'lib/tax.ts': TAX,
    'topologies/job.ts': topologyOf(body, "import { tax } from '../lib/tax.js'"),
    'in.jsonl': '{"n":1}\n',
  })
const REPLAY = ['replay', 'job', '--in', 'in=in.jsonl', '--out', 'out=/dev/null']

it.each([
  ['a map', "t.source('in').map(tax).to('out')"],
  ['a time function', "t.source('in', { time: tax }).to('out')"],
  ['a call', "t.source('in').call('ask', async (row) => tax(row), { as: 'a', retries: 0 }).to('out')"],
  ['a process', "t.source('in', { time: () => 1e12 }).groupBy('n').process('p', { onRecord: tax }).to('out')"],
  ['a map after a keyed step', "t.source('in').groupBy('n').aggregate('a', { c: agg.count() }).map(tax).to('out')"],
  ["a sink's function", "t.source('in').to('out', { headers: tax })"],
  ['the building of the topology', 'tax()'],
  ['the loading of the module', "})\ntax()\ntopology('other', () => {"],
])('names the imported file and line of a throw in %s', async (_, body) => {
  const here = projectOf(body)
  expect(await here.fail(...REPLAY)).toMatch(/^1 .*no rate.*\(at lib\/tax\.ts:5:9\)/)
})

it("names the step's own line where the failure has none", async () => {
  for (const step of ["assert(() => false, 'never')", "map(() => { throw 'text' })", 'map(() => 7)'])
    expect(await projectOf(`t.source('in')\n  .${step}.to('out')`).fail(...REPLAY)).toContain(
      '(at topologies/job.ts:5:4)',
    )
})

it('names it from a built bundle, which has no source beside it', async () => {
  const source = projectOf("t.source('in').map(tax).to('out')")
  const built = project({ 'in.jsonl': '{"n":1}\n' })
  mkdirSync(join(source.folder, 'draft/topologies'), { recursive: true })
  await bundle(source.folder, { job: join(source.folder, 'topologies/job.ts') }, join(source.folder, 'draft'))
  renameSync(join(source.folder, 'draft/topologies'), join(built.folder, 'topologies'))
  expect(await built.fail(...REPLAY, '--threads', '2')).toContain('no rate (at lib/tax.ts:5:9)')
})

describeKafka("a live job's thread", () => {
  const kafka = useKafka()

  it('names it in the log and the dead letter, and logs nothing of the message', async () => {
    const job = await setUpJob(kafka, { in: 2 }, { out: 1 })
    await job.send('in', 1, { n: 1 })
    const here = projectOf("t.source('in').map(tax).to('out')")
    const worker = job.spawn(join(here.folder, 'topologies/job.ts'), '--threads', '2')
    await until(() => worker.stderr).toMatch(/map#1 failed \(at \S*lib\/tax\.ts:5:9\)/)
    expect(worker.stderr).not.toContain('no rate')
    const letters = await kafka.admin.outputTopic(`${job.appId}-dead-letters`)
    await until(async () => String((await kafka.read(letters))[0]?.headers)).toMatch(
      /no rate \(at \S*lib\/tax\.ts:5:9\)/,
    )
  })
})
