// Files through Kafka and back: load, run --bounded, dump. Each way of running must give the replay's rows.
import { expect, it } from 'vitest'
import { runTidemark } from '../../dev/workers.js'
import { ensureInternalTopics } from '../../services/stream/job/internal-topics.js'
import { uniqueName } from '../support/kafka.js'
import { outboxOf, type useKafka } from '../support/kafka-layer.js'
import { setUpJob, until } from './support.js'

const TOPOLOGIES = [
  ['candles', 'candle', ['trades']],
  ['quoted-trades', 'quoted-trade', ['trades', 'quotes']],
] as const

const sortedLines = (text: string) => text.split('\n').sort()

export function boundedRunsEqualTheReplay(
  kafka: ReturnType<typeof useKafka>,
  files: () => Record<'trades' | 'quotes', string>,
) {
  const loads = new Map<string, Promise<string>>()
  // The two topics differ in size, and only one is keyed, so that both the shuffle and the hand-over in memory are used.
  const load = async (source: 'trades' | 'quotes') => {
    const topic = uniqueName(source)
    const layout = source === 'trades' ? ['--key', 'symbol', '--partitions', '4'] : ['--partitions', '3']
    await runTidemark([
      'load',
      topic,
      files()[source],
      '--schema',
      `schemas/${source.slice(0, -1)}.avsc`,
      ...layout,
      '--brokers',
      kafka.brokers,
    ])
    return topic
  }

  for (const [topology, schema, sources] of TOPOLOGIES) {
    let replayed: Promise<string[]> | undefined
    const replay = async () => {
      const inputs = sources.flatMap((source) => ['--in', `${source}=${files()[source]}`])
      return sortedLines((await runTidemark(['replay', topology, ...inputs, '--out', `${topology}=-`])).stdout)
    }

    it.each(['one worker', 'two workers', 'a worker that is killed'])(
      `${topology} with %s gives the replay's rows`,
      async (how) => {
        const job = await setUpJob(kafka, {}, { [topology]: 3 })
        const flags = ['--bounded']
        for (const source of sources) {
          if (!loads.has(source)) loads.set(source, load(source))
          flags.push('--in', `${source}=${await loads.get(source)}`)
        }

        if (how === 'one worker') expect(await job.spawn(topology, ...flags, '--threads', '2').exited).toBe(0)
        else {
          // An open transaction in its shuffle partition keeps task 0 from finishing, so the run is surely in its middle.
          const { topics } = await ensureInternalTopics(kafka.admin, job.appId, 4, new AbortController().signal)
          const blocker = await kafka.openTransaction(outboxOf(topics.shuffle, 'never committed'))
          const first = job.spawn(topology, ...flags, '--memory', '64m')
          await until(async () =>
            (await kafka.admin.fetchGroupOffsets(job.appId)).some(({ offset }) => offset > 0),
          ).toBe(true)
          if (how === 'a worker that is killed') expect(await first.kill()).toBe('SIGKILL')
          const second = job.spawn(topology, ...flags)
          await until(() => second.stderr).toMatch(
            how === 'two workers' ? /has 2 of the 4 tasks/ : /has 4 of the 4 tasks/,
          )
          await blocker.abort()
          expect(await second.exited, second.stderr).toBe(0)
          if (how === 'two workers') expect(await first.exited, first.stderr).toBe(0)
        }

        const dumped = await runTidemark([
          'dump',
          job.topics[topology].name,
          '--schema',
          `schemas/${schema}.avsc`,
          '--brokers',
          kafka.brokers,
        ])
        replayed ??= replay()
        const [expected, actual] = [await replayed, sortedLines(dumped.stdout)]
        expect(expected.length).toBeGreaterThan(100)
        expect(actual.length).toBe(expected.length)
        expect(actual.find((line, index) => line !== expected[index])).toBeUndefined()
      },
    )
  }
}
