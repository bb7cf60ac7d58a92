/**
 * A workload is one question, put to every engine: its inputs, each engine's job, and the same question in DuckDB's SQL, by
 * which every output is checked.
 */
import type { MarketSchema } from '../dev/market-codecs.js'

/** SCALE multiplies the size of every input. */
export const SCALE = Number(process.env.SCALE || 1)

export const scaled = (count: number): number => Math.max(1, Math.round(count * SCALE))

export type Row = Readonly<Record<string, any>>

/** Generated rows, which become a file and a topic of four partitions. Both are made once, and workloads may share them. */
export interface Input {
  readonly name: string
  readonly count: number
  /** The same rows each time, in the order of `ts`, which is in epoch milliseconds and is each message's timestamp too. */
  rows(): Iterable<Row>
  readonly file: 'csv' | 'jsonl'
  /** DuckDB's type for each field, in the order of the rows. */
  readonly columns: Readonly<Record<string, string>>
  /** Messages are single-object Avro of this schema, or else JSON. */
  readonly avro?: MarketSchema
  /** The field that is each message's key. With none, runs of messages go to the partitions in turn. */
  readonly key?: string
  /** What a row's message holds, if not the row itself. Null is a tombstone. */
  message?(row: Row): Row | null
  /** Ends each partition, so that an engine that cannot stop at the end of a topic closes its windows too. */
  readonly closing?: Row
}

export type Peer = 'flink' | 'flink-rocksdb' | 'kafka-streams'

export interface PeerJob {
  /** A job of bench/peers by its name, or the text of a Flink SQL script, as bench/peers/FlinkSql.java describes it. */
  readonly job: string | { readonly sql: string }
  /** Go to the engine as they are, over the settings in bench/peers. */
  readonly settings?: Readonly<Record<string, string | number>>
  /** In gigabytes, if 2 are too few. */
  readonly heap?: number
}

export interface Workload {
  readonly name: string
  /** WORKLOAD may name this in place of its members. */
  readonly group?: string
  /** What follows `tidemark run` or `tidemark replay`. */
  readonly topology: readonly string[]
  /** By the names of the topology's sources. */
  readonly inputs: Readonly<Record<string, Input>>
  readonly sink: string
  /** Results are single-object Avro of this schema, or else JSON. */
  readonly avro?: MarketSchema
  /** The results are a table: only the last message of each key counts, and a tombstone deletes it. */
  readonly isTable?: boolean
  /** Live, Tidemark gets `--bounded`: like Flink with a bounded source, it closes every window where the topics end. */
  readonly isBounded?: boolean
  /**
   * Reads each input as a table of its source's name. Results are compared by the names of its columns, and their other fields
   * are ignored. A time is a BIGINT of epoch milliseconds here, and an engine may write it as text.
   */
  readonly sql: string
  readonly peers?: Readonly<Partial<Record<Peer, PeerJob>>>
}

export const inputCount = ({ inputs }: Workload): number =>
  Object.values(inputs).reduce((total, { count }) => total + count, 0)
