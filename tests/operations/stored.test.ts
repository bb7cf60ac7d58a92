import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { run } from 'tidemark'
import { expect, it, onTestFinished } from 'vitest'
import { silentLog } from '../../services/engine/diagnostics/log.js'
import { IdempotentProducer, Outbox, type OutgoingRecord } from '../../services/kafka/index.js'
import { DISK_FORMAT } from '../../services/store/disk-format.js'
import { LmdbDisk } from '../../services/store/lmdb-disk.js'
import { ensureInternalTopics } from '../../services/stream/job/internal-topics.js'
import { JOB_FORMAT } from '../../services/stream/job/job-record.js'
import { CHECKPOINT_FORMAT, CHECKPOINT_KEY } from '../../services/stream/task/checkpoint-record.js'
import { SHUFFLE_FORMAT } from '../../services/stream/task/shuffle.js'
import { scratch, until } from '../stream/support.js'
import { describeKafka, uniqueName } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import stored, { type Fixture, STORED_UNTIL, salesBetween } from './fixtures/stored.js'

const FOLDER = new URL('fixtures/', import.meta.url)
const files = readdirSync(FOLDER).filter((name) => name.endsWith('.json'))

it('has a fixture of the present formats, and the manual gives their versions', () => {
  expect(files).toContain(`format-${Math.max(JOB_FORMAT, CHECKPOINT_FORMAT, DISK_FORMAT)}.json`)
  const manual = readFileSync(new URL('../../docs/internals/stored-formats.md', import.meta.url), 'utf8')
  const versions = {
    'Job record': JOB_FORMAT,
    Changelog: CHECKPOINT_FORMAT,
    Shuffle: SHUFFLE_FORMAT,
    'State directory': DISK_FORMAT,
  }
  for (const [name, version] of Object.entries(versions))
    expect(manual).toMatch(new RegExp(`^\\| \\[${name}\\]\\S+ +\\| ${version} `, 'm'))
})

describeKafka('state that a release has written', () => {
  const kafka = useKafka()
  const write = async (name: string, records: OutgoingRecord[]) => {
    const [outbox, topic] = [new Outbox(), await kafka.admin.outputTopic(name)]
    for (const record of records) outbox.partition(topic, 0).add(record)
    const producer = new IdempotentProducer(kafka.cluster)
    await producer.send(outbox).finally(() => producer.close())
  }

  const cases = files.flatMap((file) => ['changelog', 'state directory'].map((from) => ({ file, from })))
  it.each(cases)('goes on from the $from of $file to the right totals', async ({ file, from }) => {
    const fixture: Fixture = JSON.parse(readFileSync(new URL(file, FOLDER), 'utf8'))
    const [appId, stateDir] = [uniqueName('stored'), scratch()]
    const [sales, out] = await kafka.admin.createTopics(
      ['sales', 'out'].map((name) => ({ name: `${appId}-${name}`, partitions: 1 })),
    )
    const { changelog, shuffle } = (await ensureInternalTopics(kafka.admin, appId, 1, new AbortController().signal))
      .topics

    // Kafka chooses a topic's id, so the stored ones give way to these, which are as long.
    const ids = Object.entries({ sales, out, changelog, shuffle }).map(([name, { id }]) => [
      fixture.ids[name as 'out'],
      id,
    ])
    const moved = (bytes: Buffer) =>
      Buffer.from(
        ids.reduce((text, [old, id]) => text.replaceAll(old, id), bytes.toString('latin1')),
        'latin1',
      )
    await write(`${appId}-job`, [{ value: moved(Buffer.from(fixture.job.replaceAll('"APP-', `"${appId}-`))) }])
    await write(
      changelog.name,
      fixture.changelog.map(([key, value]) => ({ key, value: value && moved(Buffer.from(value, 'base64')) })),
    )
    if (from === 'state directory') {
      const folder = join(stateDir, appId, 'worker-0', 'task-0')
      mkdirSync(folder, { recursive: true })
      writeFileSync(join(folder, 'data.mdb'), gunzipSync(Buffer.from(fixture.disk, 'base64')))
      const disk = new LmdbDisk(folder)
      expect(disk.readMark()).toMatchObject({ changelogId: fixture.ids.changelog })
      const mark = { changelogId: changelog.id, offset: fixture.changelog.length, writtenAt: Date.now() }
      await disk.write([{ key: CHECKPOINT_KEY, value: moved(disk.get(CHECKPOINT_KEY)!) }], mark)
      await disk.close()
    }
    // The first sales are junk now: only the stored state knows of them.
    await write(sales.name, [...Array(STORED_UNTIL).fill({ value: 'gone' }), ...salesBetween(STORED_UNTIL, 41)])

    const logs: object[] = []
    const log = { ...silentLog, info: (fields: object) => void logs.push(fields) }
    const job = await run(stored, {
      kafka: kafka.cluster.config,
      appId,
      stateDir,
      log,
      inputs: { sales: sales.name },
      outputs: { out: out.name },
    })
    onTestFinished(async () => {
      job.stop()
      await job.done
    })
    const results = async () => {
      const rows = (await kafka.read(await kafka.admin.outputTopic(out.name))).map(({ value }) =>
        JSON.parse(String(value)),
      )
      const of = (what: string) => rows.filter((row) => row.what === what).map(({ cents }) => cents)
      return { window: of('window'), total: of('total').at(-1), timer: of('timer'), pair: of('pair') }
    }
    const pair = Array.from({ length: 26 }, (_, index) => 6 + index)
    await until(results).toEqual({ window: [145, 245], total: 820, timer: [210], pair })
    expect(logs).toContainEqual(expect.objectContaining({ fromDisk: from === 'state directory' }))
  })
})
