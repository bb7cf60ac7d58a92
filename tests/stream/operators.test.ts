/** Every operator gives the replay's answer on a real Kafka, across a `kill -9`. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Topology } from 'tidemark'
import { expect, it } from 'vitest'
import { describeKafka, javaConsumeStable } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { replayed } from '../support/replayed.js'
import everyOperator from '../support/scenarios/every-operator.js'
import { LAST, lastRows, scenarioRows } from '../support/scenarios/rows.js'
import wholeInput from '../support/scenarios/whole-input.js'
import { scratch, setUpJob, until } from './support.js'

const PARTITIONS = { orders: 3, clicks: 3, prices: 3, users: 1 }
const SINKS = { results: 2, totals: 1, early: 1 }
const input = scenarioRows(1, 800)

/** A text file has a window's bounds in ISO 8601, and a topic has them as numbers. */
const inMillis = (name: string, value: unknown) =>
  /^window/.test(name) && typeof value === 'string' ? Date.parse(value) : value

/** In the sinks that are told of changes, a row replaces the one of its `id`. */
function comparable(rows: any[]): string[] {
  const latest = new Map(rows.map((row, index) => [row.step ? index : row.id, JSON.stringify(row, inMillis)]))
  return [...latest.values()].filter((line) => !line.includes(`:"${LAST}"`)).sort()
}

async function replayOf(topology: Topology): Promise<string[][]> {
  const folder = scratch()
  const files = Object.entries(input).map(([name, rows]) => {
    writeFileSync(join(folder, `${name}.json`), JSON.stringify(rows))
    return [name, join(folder, `${name}.json`)]
  })
  return (await replayed(topology, Object.fromEntries(files), ...Object.keys(SINKS))).map(comparable)
}

describeKafka('every operator, across a kill -9', () => {
  const kafka = useKafka()

  async function setUp(scenario: string) {
    const job = await setUpJob<keyof typeof PARTITIONS | keyof typeof SINKS>(kafka, PARTITIONS, SINKS)
    await job.send('users', 0, ...input.users)
    const path = `tests/support/scenarios/${scenario}.ts`
    return {
      start: (...flags: string[]) => job.spawn(path, ...flags),

      /** Sends a stretch of each stream, with no regard to keys. */
      async send(from: number, to: number, last: Record<string, object> = {}) {
        for (const name of ['orders', 'clicks', 'prices'] as const) {
          const rows = input[name].slice(from * input[name].length, to * input[name].length)
          for (let partition = 0; partition < PARTITIONS[name]; partition++) {
            await job.send(
              name,
              partition,
              ...rows.filter((_, at) => at % PARTITIONS[name] === partition),
              ...(name in last ? [last[name]] : []),
            )
          }
        }
      },

      read: () =>
        Promise.all(
          (['results', 'totals', 'early'] as const).map(async (name) =>
            comparable(
              (await javaConsumeStable(kafka.brokers, job.topics[name].name)).map(({ value }) =>
                JSON.parse(String(value)),
              ),
            ),
          ),
        ),
    }
  }

  const stepsIn = ([results]: string[][]) => new Set(results.map((line) => JSON.parse(line).step)).size

  it('live', async () => {
    const [job, expected] = await Promise.all([setUp('every-operator'), replayOf(everyOperator)])
    expect(stepsIn(expected)).toBe(18)
    await job.send(0, 0.5)
    const killed = job.start('--param', `die-after=${Math.floor(expected[0].length * 0.4)}`)
    expect(await killed.exited, killed.stderr).toBe('SIGKILL')

    const worker = job.start()
    await job.send(0.5, 1, lastRows())
    await until(async () => (await job.read())[0].length).toBeGreaterThanOrEqual(expected[0].length)
    await until(job.read).toEqual(expected)
    expect(await worker.kill('SIGTERM'), worker.stderr).toBe(0)
    expect(await job.read()).toEqual(expected)
  })

  it('bounded', async () => {
    const [job, expected] = await Promise.all([setUp('whole-input'), replayOf(wholeInput)])
    expect(stepsIn(expected)).toBe(24)
    await job.send(0, 1)
    const killed = job.start('--bounded', '--param', `die-after=${Math.floor(expected[0].length * 0.6)}`)
    expect(await killed.exited, killed.stderr).toBe('SIGKILL')

    const worker = job.start('--bounded')
    expect(await worker.exited, worker.stderr).toBe(0)
    expect(await job.read()).toEqual(expected)
  })
})
