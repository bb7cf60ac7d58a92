/** A test's ends of a topology: what it sends to a source, and what it reads from a sink. */

import { UsageError } from '../engine/diagnostics/errors.js'
import { keyOfValues, taskOfKey } from '../engine/keys/keys.js'
import { asHeaders } from '../engine/operators/sink-addressing.js'
import type { SourceStep } from '../engine/plan/steps.js'
import type { Row } from '../engine/records/schema.js'
import { fieldReader } from '../engine/values/codegen.js'
import { printJson } from '../formats/json/print-any.js'
import { envelopeOf } from '../formats/messages/message-fields.js'
import type { TestCluster } from './cluster.js'
import type { BadRecord, InputMessage, LateRecord, OutputMessage } from './topics.js'

/**
 * What a test may say of a message, beside its value.
 *
 * @example
 * const options: SendOptions = { partition: 1, key: 'ann', headers: { tenant: 'acme' } }
 */
export interface SendOptions {
  /** By default a stream's records take the partitions in turn, and a table's go by their key. */
  readonly partition?: number
  /** The Kafka timestamp. The default is the record's event time, or the wall clock if the source has no time. */
  readonly timestamp?: number
  /** The message's key: text, bytes, or an object for a key that has a schema. Records of one key share a partition. */
  readonly key?: string | object
  readonly headers?: Readonly<Record<string, string | Uint8Array>>
  /** What the source's message field shows as its topic. The default is the source's name. */
  readonly topic?: string
}

/**
 * A test's end of a source or table.
 *
 * @example
 * const input: TestInput<Order> = driver.input('orders', Order)
 */
export interface TestInput<Read = Row, Write = Read> {
  /**
   * Sends a row or a list of them. A row that does not fit the source's schema is a bad record, and null is a Kafka
   * message with no value.
   *
   * @example
   * await driver.input('orders', Order).send([order, { ...order, id: 2 }], { partition: 0 })
   */
  send(rows: Write | null | readonly (Write | null)[], options?: SendOptions): Promise<void>
  /**
   * Deletes a table's row, given its key fields. In a table with a time, the timestamp is the time of the deletion.
   *
   * @example
   * await driver.input('users').delete({ id: 'ann' })
   */
  delete(key: Partial<Read>, options?: SendOptions): Promise<void>
  /**
   * Gives the records that were late.
   *
   * @example
   * expect(driver.input('orders').late()).toEqual([])
   */
  late(): LateRecord<Read>[]
  /**
   * Gives the records that would have gone to the dead-letter topic.
   *
   * @example
   * expect(driver.input('orders').bad()).toEqual([])
   */
  bad(): BadRecord[]
  /**
   * Tells how many null values were skipped.
   *
   * @example
   * expect(driver.input('orders').nulls()).toBe(0)
   */
  nulls(): number
}

/**
 * A test's end of a sink. It has only what has been committed. Rows of one key are in order, and those of different
 * tasks may be in any.
 *
 * @example
 * const paid: TestOutput<Order> = driver.output('paid', Order)
 */
export interface TestOutput<R = Row> {
  /**
   * Gives every row so far.
   *
   * @example
   * expect(driver.output('paid').rows()).toEqual([order])
   */
  rows(): R[]
  /**
   * Gives the rows since the last `take`.
   *
   * @example
   * expect(driver.output('paid').take()).toHaveLength(1)
   * expect(driver.output('paid').take()).toHaveLength(0)
   */
  take(): R[]
  /**
   * Gives rows and tombstones, with their keys and event times.
   *
   * @example
   * expect(driver.output('totals').messages().at(-1)).toMatchObject({ key: 'ann', value: null })
   */
  messages(): OutputMessage<R>[]
  /**
   * Gives what compaction would leave: the latest row of each key that has not been deleted.
   *
   * @example
   * expect(driver.output('totals').table().get('ann')).toEqual({ user: 'ann', cents: 400 })
   */
  table(): Map<string | null, R>
}

export function testInput(cluster: TestCluster, source: SourceStep, proceed: () => Promise<void>): TestInput<unknown> {
  const { name, tableKey, time } = source
  const topic = cluster.topics.sources[source.index]
  const count = cluster.layout.partitions[source.index]
  const readers = tableKey?.map(fieldReader)
  const keyOf = (row: unknown): unknown[] | undefined => readers?.map((read) => read(Object(row)))
  let turn = 0

  function append(message: InputMessage, key: unknown[] | undefined, partition: number | undefined): void {
    if (cluster.ended) throw new UsageError(`The input has ended, so "${name}" takes no more records.`)
    const number = partition ?? (key === undefined ? turn++ % count : taskOfKey(keyOfValues(key), count))
    const messages = number >= 0 ? topic.partitions.get(number) : undefined
    if (messages === undefined) {
      throw new UsageError(`Source "${name}" has no partition ${number}. Ask for more, as in { partitions: 3 }.`)
    }
    messages.push(message)
  }

  return {
    async send(
      rows,
      { partition, timestamp = time === undefined ? cluster.now : Infinity, key, headers = {}, topic = name } = {},
    ) {
      const written = key instanceof Uint8Array || typeof key !== 'object' ? key : printJson(key)
      const envelope = envelopeOf(written ?? null, asHeaders(headers))
      for (const row of Array.isArray(rows) ? rows : [rows])
        append(
          { kind: 'row', row, timestamp, envelope, topic },
          keyOf(row) ?? (written === undefined ? undefined : [written]),
          partition,
        )
      await proceed()
    },
    async delete(row, { partition, timestamp = time === undefined ? cluster.now : undefined } = {}) {
      if (typeof row !== 'object' || row === null)
        throw new UsageError(`Give the key fields of the row to delete, as in { id: 1 }.`)
      const key = keyOf(row)
      if (key === undefined) throw new UsageError(`Source "${name}" is not a table, so it has no rows to delete.`)
      if (timestamp === undefined)
        throw new UsageError(`Table "${name}" has a time. Give the deletion's as { timestamp }.`)
      append({ kind: 'removal', key, timestamp }, key, partition)
      await proceed()
    },
    late: () => [...topic.late],
    bad: () => [...topic.bad],
    nulls: () => topic.nulls,
  }
}

export function testOutput(messages: readonly OutputMessage[]): TestOutput {
  const rowsOf = (some: readonly OutputMessage[]): Row[] => some.flatMap(({ value }) => (value === null ? [] : [value]))
  let taken = 0
  return {
    rows: () => rowsOf(messages),
    take() {
      const fresh = messages.slice(taken)
      taken = messages.length
      return rowsOf(fresh)
    },
    messages: () => [...messages],
    table() {
      const latest = new Map<string | null, Row>()
      for (const { key, value } of messages) {
        if (value === null) latest.delete(key)
        else latest.set(key, value)
      }
      return latest
    },
  }
}
