/** Runs a topology on the real engine, in memory, with no broker and no sleeps. */
import { asTopology, planOf, type Topology } from '../engine/builder/topology.js'
import { UsageError } from '../engine/diagnostics/errors.js'
import { keyOfValues, taskOfKey } from '../engine/keys/keys.js'
import type { AnySchema, Row, Schema } from '../engine/records/schema.js'
import { type Duration, toPositiveMillis } from '../engine/time/duration.js'
import { parseTimestamp } from '../formats/text/parse-time.js'
import { valueRulesFor } from '../formats/value-rules.js'
import { TestCluster } from './cluster.js'
import { type TestInput, type TestOutput, testInput, testOutput } from './inputs-outputs.js'
import type { FailedResult } from './topics.js'

/**
 * How `testDriver()` runs a topology.
 *
 * @example
 * const options: TestOptions = { partitions: 3, checkpoints: 'manual', params: { least: 100 } }
 */
export interface TestOptions {
  /** Of every source, or of each by name. The default is 1. */
  readonly partitions?: number | Readonly<Record<string, number>>
  /** The default is as many as the widest source has partitions. */
  readonly tasks?: number
  /** As a replay or `run --bounded`: nothing is late, and stateful steps give their results at `end()`. */
  readonly bounded?: boolean
  /** By default each call ends with a checkpoint. With `'manual'`, results are seen only after `checkpoint()`. */
  readonly checkpoints?: 'auto' | 'manual'
  /** As `--param` would give them. */
  readonly params?: Readonly<Record<string, string | number | boolean>>
}

/**
 * A topology that runs in memory, on a clock that the test moves.
 *
 * @example
 * const driver: TestDriver = await testDriver(revenue, { partitions: 3 })
 */
export interface TestDriver {
  /**
   * Gives the test's end of a source or table. The schema, which must be its own, gives the rows their type.
   *
   * @example
   * await driver.input('orders', Order).send(order)
   */
  input<Read = Row, Write = Read>(name: string, schema?: Schema<Read, Write>): TestInput<Read, Write>
  /**
   * Gives the test's end of a sink. Its rows are written with its schema and read back, so a long is a bigint.
   *
   * @example
   * expect(driver.output('paid', Order).rows()).toEqual([order])
   */
  output<R = Row>(name: string, schema?: Schema<R, unknown>): TestOutput<R>
  /**
   * Moves event time, as a record of this time in every partition would. Watermarks stay each source's grace behind.
   *
   * @example
   * await driver.advanceTo('2024-03-01T12:01:05Z')
   */
  advanceTo(time: number | string | Date): Promise<void>
  /**
   * Moves the wall clock with no input, which is what `idle` and `closeAfterQuiet` go by.
   *
   * @example
   * await driver.wait('2m')
   */
  wait(duration: Duration): Promise<void>
  /**
   * Ends bounded input, which closes every window, and commits.
   *
   * @example
   * const driver = await testDriver(revenue, { bounded: true })
   * await driver.input('orders', Order).send(order)
   * await driver.end()
   */
  end(): Promise<void>
  /**
   * Finishes all work that can be done, and commits it.
   *
   * @example
   * const driver = await testDriver(revenue, { checkpoints: 'manual' })
   * await driver.input('orders', Order).send(order)
   * await driver.checkpoint()
   */
  checkpoint(): Promise<void>
  /**
   * Makes every task lose its memory, restore its last checkpoint, and work again on the records since.
   *
   * @example
   * await driver.input('orders', Order).send(order)
   * await driver.crash()
   */
  crash(): Promise<void>
  /**
   * Gives what a stateful step holds for a key, which has one value for each key field. It is empty once the state is
   * freed.
   *
   * @example
   * expect(driver.state('totals', 'ann', 'tea')).toEqual([])
   */
  state(step: string, ...key: unknown[]): unknown[]
  /**
   * Gives the results that `onError: 'dead-letter'` has kept.
   *
   * @example
   * expect(driver.failed()).toEqual([])
   */
  failed(): FailedResult[]
  /**
   * Gives the topology's own counters, by name.
   *
   * @example
   * expect(driver.counters()).toEqual({ dropped: 1 })
   */
  counters(): Record<string, number>
}

const MEMORY_BYTES = 16 << 20

/**
 * Runs a topology on the real engine, in memory, with no broker and no sleeps.
 *
 * @example
 * const driver = await testDriver(revenue)
 * await driver.input('orders', Order).send(order)
 * await driver.advanceTo(order.ts + 120_000)
 * expect(driver.output('revenue').rows()).toHaveLength(1)
 */
export async function testDriver(topology: Topology, options: TestOptions = {}): Promise<TestDriver> {
  const { partitions = 1, bounded = false, checkpoints = 'auto', params = {} } = options
  const texts = Object.fromEntries(Object.entries(params).map(([name, value]) => [name, String(value)]))
  const plan = planOf(asTopology(topology, "testDriver's first argument"), texts)
  for (const name of Object.keys(partitions)) named('source', plan.sources, name)
  const widths = plan.sources.map(({ name }) => (typeof partitions === 'number' ? partitions : (partitions[name] ?? 1)))
  const { tasks = Math.max(...widths) } = options
  if (![tasks, ...widths].every((count) => Number.isInteger(count) && count >= 1 && count <= 1000)) {
    throw new UsageError('partitions and tasks are whole numbers from 1 to 1000.')
  }
  const values = await valueRulesFor(plan, true)
  const cluster = new TestCluster(plan, values, {
    mode: bounded ? 'bounded' : 'live',
    partitions: widths,
    tasks,
    cacheBytes: MEMORY_BYTES,
    bufferBytes: MEMORY_BYTES,
  })

  // Calls take turns, so a test may start several before it awaits them.
  let last: Promise<unknown> = Promise.resolve()
  const inTurn = (move: () => Promise<void>): Promise<void> => {
    const done = last.then(move)
    last = done.catch(() => {})
    return done
  }
  const carryOn = (): Promise<void> => (checkpoints === 'auto' ? cluster.settle() : cluster.work())
  const inputs = plan.sources.map((step) => ({ ...step, end: testInput(cluster, step, () => inTurn(carryOn)) }))
  const outputs = plan.sinks.map((step) => ({ ...step, end: testOutput(cluster.topics.sinks.get(step.name) ?? []) }))
  const refuseIfBounded = (call: string): void => {
    if (bounded) throw new UsageError(`Time stands still in a bounded run, so ${call} does nothing. Call end().`)
  }

  return {
    input: (name, schema) => named('source', inputs, name, schema).end as never,
    output: (name, schema) => named('sink', outputs, name, schema).end as never,
    async advanceTo(given) {
      refuseIfBounded('advanceTo()')
      const time = typeof given === 'string' ? parseTimestamp(given) : Number(given)
      if (!Number.isFinite(time)) throw new UsageError(`advanceTo() takes a time, not ${given}.`)
      for (const { index } of plan.sources.filter((source) => source.time !== undefined)) {
        for (const messages of cluster.topics.sources[index].partitions.values()) messages.push({ kind: 'time', time })
      }
      await inTurn(carryOn)
    },
    wait: (duration) =>
      inTurn(async () => {
        refuseIfBounded('wait()')
        await cluster.work()
        cluster.passTime(toPositiveMillis(duration, 'The time to wait'))
        await carryOn()
      }),
    async end() {
      if (!bounded) throw new UsageError('A live run has no end. Use advanceTo(time), or start with { bounded: true }.')
      cluster.ended = true
      await inTurn(() => cluster.settle())
    },
    checkpoint: () => inTurn(() => cluster.settle()),
    crash: () =>
      inTurn(() => {
        for (const testTask of cluster.testTasks) testTask.crash()
        return carryOn()
      }),
    state(step, ...fields) {
      const key = keyOfValues(fields)
      return cluster.testTasks[taskOfKey(key, tasks)].task.inspect(step, key)
    },
    failed: () => [...cluster.topics.failed],
    counters() {
      const totals = new Map<string, number>()
      for (const { name, value } of plan.counters) totals.set(name, (totals.get(name) ?? 0) + value)
      return Object.fromEntries(totals)
    },
  }
}

function named<T extends { readonly name: string; readonly schema: AnySchema | undefined }>(
  what: string,
  all: readonly T[],
  name: string,
  schema?: AnySchema,
): T {
  const found = all.find((each) => each.name === name)
  if (found === undefined) {
    throw new UsageError(`There is no ${what} "${name}". The topology has ${all.map((each) => each.name).join(', ')}.`)
  }
  if (schema !== undefined && JSON.stringify(schema.avro) !== JSON.stringify(found.schema?.avro)) {
    throw new UsageError(
      `The ${what} "${name}" has ${found.schema?.avro.name ?? 'no schema'}, not ${schema.avro.name}.`,
    )
  }
  return found
}
