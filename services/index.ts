/**
 * The public API. Whatever runs a topology is loaded at its first call, so that importing a topology stays quick on
 * every thread.
 */

export { type Replay, type ReplayOptions, replay } from './batch/api.js'
export type { ReplayProgress } from './batch/progress.js'
export { agg } from './engine/aggregates/agg.js'
export type { Aggregator } from './engine/aggregates/agg-types.js'
export type { Grouped, Groups } from './engine/builder/grouped.js'
export type { MessageFields } from './engine/builder/messages.js'
export type { Stream } from './engine/builder/stream.js'
export type { Change, GroupedTable, Table, TableRows } from './engine/builder/table.js'
export {
  type Counter,
  type Topology,
  type TopologyBuilder,
  type TopologyOptions,
  topology,
} from './engine/builder/topology.js'
export { BadValueError, CancelledError, TidemarkError, UsageError } from './engine/diagnostics/errors.js'
export { type Param, param } from './engine/plan/params.js'
export type { CollectionOptions, EntryRange, MapKey, StateList, StateMap } from './engine/plan/process-collections.js'
export type { CallContext, ProcessContext } from './engine/plan/steps.js'
export { type Format, type Row, type Schema, schema } from './engine/records/schema.js'
export type { ReplayReport, StatePage, StateQuery } from './engine/reports/job.js'
export type { Duration } from './engine/time/duration.js'
export { count, hopping, session, sliding, tumbling, type Window, type WindowOptions } from './engine/time/windows.js'
export { Decimal } from './engine/values/decimal.js'
export { debezium } from './formats/debezium/format.js'
export {
  type AvroFileOptions,
  avroFile,
  type CsvOptions,
  csv,
  type ExcelOptions,
  excel,
  type FileOptions,
  jsonArray,
  jsonLines,
  type ParquetOptions,
  parquet,
  tsv,
  type XmlOptions,
  xml,
} from './formats/files/formats.js'
export {
  type AvroOptions,
  avro,
  type Codec,
  codec,
  json,
  jsonSchema,
  protobuf,
  type SubjectOptions,
  text,
} from './formats/messages/formats.js'
export { type SqlQueryOptions, type SqlTableOptions, sqlQuery, sqlTable } from './formats/sql/formats.js'
export type { CodeLogin } from './kafka/config.js'
export type { RebuildOptions, RebuildReport } from './maintenance/rebuild.js'
export type { RescaleOptions, RescaleReport } from './maintenance/rescale.js'
export type { SnapshotOptions, SnapshotReport } from './maintenance/snapshot.js'
export type {
  BlockTotals,
  RunContext,
  Schedule,
  Step,
  StepContext,
  StepOptions,
  Workflow,
  WorkflowOptions,
  WorkOptions,
} from './scheduler/builder/types.js'
export { type WorkflowBuilder, workflow } from './scheduler/builder/workflow.js'
export type { RunningJob, RunOptions } from './stream/run.js'
export type { StateProgress } from './stream/snapshots/progress.js'

/**
 * Starts a topology live on Kafka, as `tidemark run` does. It resolves once the job has been checked and is starting.
 *
 * @example
 * const job = await run('revenue', { kafka: { brokers: ['localhost:9092'] } })
 * await job.done
 */
export const run: typeof import('./stream/run.js').startJob = async (topology, options) =>
  (await import('./stream/run.js')).startJob(topology, options)

/**
 * Saves a live job's state and positions, as `tidemark snapshot` does. The job may be running.
 *
 * @example
 * await snapshot('revenue', { kafka: { brokers: ['localhost:9092'] }, out: 's3://backups/revenue' })
 */
export const snapshot: typeof import('./maintenance/snapshot.js').snapshot = async (topology, options) =>
  (await import('./maintenance/snapshot.js')).snapshot(topology, options)

/**
 * Gives a stopped job another number of tasks, as `tidemark rescale` does.
 *
 * @example
 * await rescale('revenue', { kafka: { brokers: ['localhost:9092'] }, tasks: 12 })
 */
export const rescale: typeof import('./maintenance/rescale.js').rescale = async (topology, options) =>
  (await import('./maintenance/rescale.js')).rescale(topology, options)

/**
 * Computes the state of a stopped job's new and incompatible steps, as `tidemark rebuild` does.
 *
 * @example
 * await rebuild('revenue', { kafka: { brokers: ['localhost:9092'] }, history: { orders: 'archive/*.avro' } })
 */
export const rebuild: typeof import('./maintenance/rebuild.js').rebuild = async (topology, options) =>
  (await import('./maintenance/rebuild.js')).rebuild(topology, options)
