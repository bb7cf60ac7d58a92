/** Upgrades after which a live job's state would hold values of two kinds. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { startTidemark } from '../../dev/workers.js'
import { duck } from '../lake/support.js'
import { scratch, setUpJob, until } from '../stream/support.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { builtRelease } from '../support/release.js'

function topologyFile(type: string | object | undefined, steps: string, more = ''): string {
  const path = join(scratch(), 'job.ts')
  const Row = `schema({ type: 'record', name: 'Row', fields: [{ name: 'v', type: ${JSON.stringify(type)} }${more}] }), `
  writeFileSync(
    path,
    `import { agg, json, schema, topology } from 'tidemark'
     export default topology('job', (t) => { t.source('in', ${type ? Row : ''}{ format: json() })${steps}.to('out') })`,
  )
  return path
}

describeKafka('a field whose values change their kind', () => {
  const kafka = useKafka()

  it('is refused as a key, until it is converted back, and another field may be added', async () => {
    const job = await setUpJob(kafka, { in: 1 }, { out: 1 })
    const count = ".groupBy('v').aggregate('count', { n: agg.count() })"
    const countsTo = async (n: number, path: string) => {
      const worker = job.spawn(path)
      await job.send('in', 0, { v: 7 })
      await until(async () => (await job.rows('out')).at(-1)).toMatchObject({ v: 7, n })
      await worker.kill('SIGTERM')
      return worker.stderr
    }
    await countsTo(1, topologyFile('int', count))
    const refused = job.spawn(topologyFile('long', count))
    expect([await refused.exited, refused.stderr]).toEqual([
      1,
      expect.stringContaining('v was a number and is a bigint'),
    ])
    const converted = topologyFile(
      'long',
      `.convert({ v: 'integer' })${count}`,
      ", { name: 'w', type: 'int', default: 0 }",
    )
    expect(await countsTo(2, converted)).not.toContain('generation 2')
  })

  it('is refused where a source is given its first schema, unless that reads the same values', async () => {
    const job = await setUpJob(kafka, { in: 1 }, { out: 1 })
    const count = ".groupBy('v').aggregate('count', { n: agg.count() })"
    const countsTo = async (n: number, path: string) => {
      const worker = job.spawn(path)
      await job.send('in', 0, { v: '2024-03-01' })
      await until(async () => (await job.rows('out')).at(-1)).toMatchObject({ v: '2024-03-01', n })
      await worker.kill('SIGTERM')
    }
    await countsTo(1, topologyFile(undefined, count))
    const refused = job.spawn(topologyFile({ type: 'int', logicalType: 'date' }, count))
    expect([await refused.exited, refused.stderr]).toEqual([
      1,
      expect.stringContaining('v was of no stated type and is a date'),
    ])
    await countsTo(2, topologyFile('string', count))
  })

  it('is refused between the history of a rebuild and the topic', async () => {
    const job = await setUpJob(kafka, { in: 1 }, { out: 1 })
    const [path, history] = ['job.ts', 'history.parquet'].map((name) => join(scratch(), name))
    writeFileSync(
      path,
      `import { agg, topology } from 'tidemark'
       export default topology('job', (t) => { t.source('in').groupBy('v').aggregate('count', { n: agg.count() }).to('out') })`,
    )
    await duck(`COPY (SELECT DATE '2024-03-01' AS v) TO '${history}'`)
    const worker = job.spawn(path)
    await job.send('in', 0, { v: '2024-03-01' })
    await until(() => job.rows('out')).toHaveLength(1)
    await worker.kill('SIGTERM')
    const flags = ['--brokers', kafka.brokers, '--app-id', job.appId, '--step', 'count', '--history', `in=${history}`]
    const refused = startTidemark(['rebuild', path, ...flags])
    expect([await refused.exited, refused.stderr]).toEqual([1, expect.stringContaining('v is a date in the history')])
  })

  it('is refused in the greatest of texts that release 0.1.0 took for numbers', async () => {
    const job = await setUpJob(kafka, { in: 1 }, { out: 1 })
    const greatest = ".groupBy().aggregate('most', { v: agg.max('v') })"
    const [path, main] = [topologyFile('string', greatest), join(builtRelease('0.1.0'), 'dist/services/cli/main.js')]
    const old = startTidemark(['run', path, ...job.flags, '--state-dir', job.stateDir, '--port', '0'], { main })
    onTestFinished(async () => void (await old.kill()))
    await job.send('in', 0, { v: '10' })
    await until(async () => (await job.rows('out')).at(-1)).toMatchObject({ v: 10 })
    await old.kill('SIGTERM')
    const refused = job.spawn(path)
    expect([await refused.exited, refused.stderr]).toEqual([1, expect.stringContaining('convert it to a number first')])
    job.spawn(topologyFile('string', `.convert({ v: 'number' })${greatest}`))
    await job.send('in', 0, { v: '9' }, { v: '11' })
    await until(async () => (await job.rows('out')).map(({ v }: any) => v)).toEqual([10, 11])
  })
})
