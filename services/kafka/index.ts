/**
 * Tidemark's Kafka client. kafkajs provides the sockets, logins and most request codecs. Fetching, transactions and the
 * group are written here, since exactly-once results must hold while leaders move. Start at `cluster.ts`, on which all
 * the rest is made.
 */

export type { Header } from '../engine/records/envelope.js'
export { Admin, type NewTopic, partitionsOf, type TopicDescription } from './admin.js'
export type { Written } from './batch-sender.js'
export { Cluster, type ConnectOptions } from './cluster.js'
export { type Compression, type KafkaConfig, NO_EPOCH, type TopicPartition } from './config.js'
export {
  FencedError,
  InstanceFencedError,
  LogTruncatedError,
  OffsetOutOfRangeError,
  OutcomeUnknownError,
  PermissionError,
  RecordTooLargeError,
  TopicMissingError,
  TopicReplacedError,
  UnreadableBatchError,
} from './errors.js'
export type { BufferedPartition, FetchBuffer, FetchResult, ReadFrom } from './fetch-buffer.js'
export { Fetcher, readPartition } from './fetcher.js'
export type { GroupDescription, MemberDescription } from './group-admin.js'
export {
  type Assignment,
  GroupMember,
  type MemberOptions,
  SESSION_TIMEOUT_MS,
  type Share,
  type Subscriber,
} from './group-member.js'
export { IdempotentProducer } from './idempotent-producer.js'
export type { PartitionOf } from './leaders.js'
export type { OffsetKind } from './offsets.js'
export type { GroupOffset } from './protocol/group.js'
export type { RecordCursor } from './records/cursor.js'
export {
  acceptedTimestamp,
  encodeHeaders,
  maxRecordBytes,
  Outbox,
  type OutgoingRecord,
  type OutputTopic,
  type PartitionOutbox,
} from './records/outbox.js'
export { type CommitStep, type TransactionalOptions, TransactionalProducer } from './transactional-producer.js'
