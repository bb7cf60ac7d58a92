/** What stands in for Kafka: all that has been sent, and all that tasks have committed. A crash loses none of it. */
import type { Envelope } from '../engine/records/envelope.js'
import type { Row } from '../engine/records/schema.js'
import type { Block } from '../engine/runs/block.js'
import type { ProgressMessage } from '../engine/task/ports.js'

export type InputMessage =
  | {
      readonly kind: 'row'
      readonly row: unknown
      readonly timestamp: number
      readonly envelope: Envelope
      readonly topic: string
    }
  | { readonly kind: 'removal'; readonly key: readonly unknown[]; readonly timestamp: number }
  /** Moves the partition's time as a record would, and reaches no step. */
  | { readonly kind: 'time'; readonly time: number }

export type ShuffleMessage = ProgressMessage | { readonly stage: string; readonly block: Block }

/**
 * A message that a sink has written in a test.
 *
 * @example
 * const tombstones: OutputMessage[] = driver.output('totals').messages().filter(({ value }) => value === null)
 */
export interface OutputMessage<R = Row> {
  /** As a string key is written: one field's text, or several fields as a JSON array. */
  readonly key: string | null
  /** Null is a tombstone. */
  readonly value: R | null
  /** Its event time. */
  readonly time: number
  /** If it has any. Bytes that are not UTF-8 are shown as base64. */
  readonly headers?: Readonly<Record<string, string>>
  /** If the sink's function named one. */
  readonly topic?: string
}

/**
 * A record that was late in a test.
 *
 * @example
 * const [{ graceNeeded }]: LateRecord[] = driver.input('orders').late()
 */
export interface LateRecord<R = Row> {
  /** Null for the deletion of a table's row. */
  readonly row: R | null
  readonly partition: number
  readonly offset: number
  /** The least grace that would have admitted it, in milliseconds. */
  readonly graceNeeded: number
}

/**
 * A record that was bad in a test, with the reason.
 *
 * @example
 * const [{ reason }]: BadRecord[] = driver.input('orders').bad()
 */
export interface BadRecord {
  readonly row: unknown
  readonly partition: number
  readonly offset: number
  readonly reason: string
}

/**
 * A result that `onError: 'dead-letter'` kept.
 *
 * @example
 * const [{ step, reason }]: FailedResult[] = driver.failed()
 */
export interface FailedResult {
  readonly step: string
  readonly row: Row
  readonly reason: string
}

export interface SourceTopic {
  /** By partition. Number -1 is what a task with none of them reads. */
  readonly partitions: Map<number, InputMessage[]>
  readonly late: LateRecord[]
  readonly bad: BadRecord[]
  nulls: number
}

export interface Topics {
  /** As the plan's sources. */
  readonly sources: readonly SourceTopic[]
  /** By the task that reads it. */
  readonly shuffle: readonly ShuffleMessage[][]
  readonly sinks: ReadonlyMap<string, OutputMessage[]>
  readonly failed: FailedResult[]
}
