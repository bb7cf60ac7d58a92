// Both market topologies under steady load and faults. What Java's consumer reads must equal a replay of the same records.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished } from 'vitest'
import type { KafkaNode } from '../../dev/kafka-broker.js'
import { singleObjectCodec } from '../../dev/market-codecs.js'
import { startFeed } from '../../dev/market-feed.js'
import { runTidemark } from '../../dev/workers.js'
import { scratch } from '../stream/support.js'
import { javaConsume, uniqueName } from '../support/kafka.js'
import type { useKafka } from '../support/kafka-layer.js'
import { injectFaults, type Schedule } from './faults.js'
import { Fleet } from './fleet.js'

export interface ChaosOptions extends Schedule {
  readonly workers: number
  readonly nodes: readonly KafkaNode[]
}

const JOBS = [
  { topology: 'candles', sources: ['trades'], codec: singleObjectCodec('candle') },
  { topology: 'quoted-trades', sources: ['trades', 'quotes'], codec: singleObjectCodec('quoted-trade') },
] as const

const TASKS = 4
const SETTLING = { timeout: 240_000, interval: 1000 }
/** The changelog is compacted all the time, and forgets deletions within the run. */
const EAGER_COMPACTION = {
  'cleanup.policy': 'compact',
  'segment.ms': '3000',
  'min.cleanable.dirty.ratio': '0.1',
  'delete.retention.ms': '60000',
}

const lineOf = (row: object) =>
  JSON.stringify(
    Object.entries(row).map(([name, value]) => (/^(ts|quoteTs|window)/.test(name) ? new Date(value).getTime() : value)),
  )

function compare(expected: readonly string[], found: readonly string[]) {
  const surplus = new Map<string, number>()
  for (const line of found) surplus.set(line, (surplus.get(line) ?? 0) + 1)
  for (const line of expected) surplus.set(line, (surplus.get(line) ?? 0) - 1)
  const some = (sign: number) => [...surplus].flatMap(([line, count]) => (count * sign > 0 ? line : [])).slice(0, 10)
  return { lost: some(-1), doubledOrWrong: some(1) }
}

/** The variables SEED and FAULTS override the options. */
export async function runChaos(kafka: ReturnType<typeof useKafka>, options: ChaosOptions): Promise<void> {
  const seed = Number(process.env.SEED ?? options.seed)
  const schedule = { ...options, seed, faults: Number(process.env.FAULTS ?? options.faults) }
  const folder = scratch()
  const topics = { trades: await kafka.topic(4), quotes: await kafka.topic(3) }
  const jobs = []
  for (const { topology, sources, codec } of JOBS) {
    const [appId, sink] = [uniqueName('chaos'), await kafka.topic(2)]
    await kafka.admin.createTopics([{ name: `${appId}-changelog`, partitions: TASKS, configs: EAGER_COMPACTION }])
    const inputs = sources.flatMap((source) => ['--in', `${source}=${topics[source].name}`])
    const flags = ['--app-id', appId, ...inputs, '--out', `${topology}=${sink.name}`]
    const fleet = new Fleet(topology, appId, flags)
    onTestFinished(() => fleet.close())
    for (let count = 0; count < options.workers; count++) fleet.start(await fleet.addSeat(kafka.brokers, folder))
    jobs.push({ topology, sources, codec, appId, sink, flags, fleet })
  }
  const fleets = jobs.map(({ fleet }) => fleet)
  const accidents = () => fleets.flatMap((fleet) => fleet.accidents)

  const written = { trades: [] as string[], quotes: [] as string[] }
  const onRow = (kind: keyof typeof written, row: object) => written[kind].push(`${JSON.stringify(row)}\n`)
  const stopFeed = startFeed(kafka.cluster, topics, { seed, perSecond: 200, symbols: 20, stepMs: 100, onRow })
  for (const { sink } of jobs)
    await expect.poll(async () => (await kafka.read(sink)).length, SETTLING).toBeGreaterThan(0)
  const faults = await injectFaults(schedule, fleets, options.nodes)
  await stopFeed()
  expect(accidents(), `SEED=${seed}`).toEqual([])

  for (const [kind, lines] of Object.entries(written)) writeFileSync(join(folder, `${kind}.jsonl`), lines.join(''))
  for (const { topology, sources, codec, appId, sink, fleet } of jobs) {
    const replayed = join(folder, `${topology}.jsonl`)
    const inputs = sources.flatMap((source) => ['--in', `${source}=${join(folder, source)}.jsonl`])
    await runTidemark(['replay', topology, ...inputs, '--out', `${topology}=${replayed}`])
    const rows = readFileSync(replayed, 'utf8').trimEnd().split('\n')
    const expected = rows.map((row) => lineOf(JSON.parse(row)))

    // What is still missing at the deadline is shown below. The workers stop first, so that nothing can be doubled unseen.
    const deadline = Date.now() + SETTLING.timeout
    while ((await kafka.read(sink)).length < expected.length && Date.now() < deadline) await sleep(SETTLING.interval)
    await Promise.all(fleet.seats.map((seat) => fleet.stop(seat, 'SIGTERM')))
    const found = (await javaConsume(kafka.brokers, sink.name)).map(({ value }) => lineOf(codec.decode(value)))
    const result = { accidents: accidents(), ...compare(expected, found) }
    expect(result, `${topology}, SEED=${seed}`).toEqual({ accidents: [], lost: [], doubledOrWrong: [] })

    const changelog = await kafka.read(await kafka.admin.outputTopic(`${appId}-changelog`))
    expect(changelog.find(({ value }) => value)!.offset, 'the first entry that compaction has left').toBeGreaterThan(2)
    const times = (text: RegExp) => fleet.logs().filter(({ msg }) => text.test(msg)).length
    expect(times(/is late|is bad|cannot be used: (?!the last|its first restore)/)).toBe(0)
    console.log(
      `${topology}, SEED=${seed}: ${found.length} results, 0 lost and 0 doubled, through ${faults.length} faults on both jobs, ` +
        `${times(/is restored/)} restores, ${times(/goes back to its last checkpoint/)} fenced or unknown commits ` +
        `and ${times(/throttles client/)} warnings of a quota`,
    )
  }
  for (const { topology, flags } of jobs) await runTidemark(['verify', topology, ...flags, '--brokers', kafka.brokers])
}
