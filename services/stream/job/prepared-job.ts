import type { OutputTopic } from '../../kafka/index.js'
import type { ExternalTopics } from './desired-job.js'
import type { MadeTopics } from './internal-topics.js'
import type { JobRecord } from './job-record.js'

/** A job as a worker runs it. Plain data. */
export interface PreparedJob extends MadeTopics {
  readonly record: JobRecord
  /** By the name of the source or sink. A `PartitionDiscovery` follows the sources' partitions from there. */
  readonly sources: ExternalTopics['sources']
  readonly sinks: Readonly<Record<string, OutputTopic>>
}
