import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { PermissionError, type Resource } from '../errors.js'
import { Retry } from '../retry.js'
import { errorCodes } from './kafkajs.js'

export const ErrorCode = {
  none: 0,
  offsetOutOfRange: 1,
  corruptMessage: 2,
  unknownTopicOrPartition: 3,
  messageTooLarge: 10,
  invalidTopic: 17,
  recordListTooLarge: 18,
  illegalGeneration: 22,
  inconsistentGroupProtocol: 23,
  unknownMemberId: 25,
  rebalanceInProgress: 27,
  topicAuthorizationFailed: 29,
  groupAuthorizationFailed: 30,
  clusterAuthorizationFailed: 31,
  invalidTimestamp: 32,
  topicAlreadyExists: 36,
  outOfOrderSequence: 45,
  duplicateSequence: 46,
  invalidProducerEpoch: 47,
  invalidTxnState: 48,
  invalidProducerIdMapping: 49,
  concurrentTransactions: 51,
  transactionalIdAuthorizationFailed: 53,
  operationNotAttempted: 55,
  unknownProducerId: 59,
  nonEmptyGroup: 68,
  groupIdNotFound: 69,
  memberIdRequired: 79,
  fencedInstanceId: 82,
  invalidRecord: 87,
  producerFenced: 90,
  inconsistentTopicId: 103,
  transactionAbortable: 120,
} as const

/**
 * Leaders, coordinators and controllers that are moving or loading, timeouts, too few replicas, stale topic ids, and -1,
 * which a broker gives for any exception that it did not expect, as while it shuts down.
 */
const TRANSIENT = new Set([-1, 3, 5, 6, 7, 8, 9, 13, 14, 15, 16, 19, 20, 41, 56, 72, 74, 75, 78, 88, 89, 100, 103])

const DENIED: Record<number, Resource | undefined> = {
  [ErrorCode.topicAuthorizationFailed]: 'topic',
  [ErrorCode.groupAuthorizationFailed]: 'group',
  [ErrorCode.clusterAuthorizationFailed]: 'cluster',
  [ErrorCode.transactionalIdAuthorizationFailed]: 'transactional id',
}

/** What a request was for: enough to word its failure. */
export interface Purpose extends Partial<Record<Resource, string>> {
  /** Completes "Kafka refused to ...". */
  readonly action: string
  /** The ACL operation that it needs. */
  readonly operation: string
}

export function nameOfCode(code: number): string {
  return errorCodes.find((known) => known.code === code)?.type ?? `error ${code}`
}

/** The error for a code that the caller has no rule of its own for. */
export function errorOf(code: number, purpose: Purpose, detail?: string | null): Error {
  const denied = DENIED[code]
  if (denied) return new PermissionError(purpose.operation, denied, purpose[denied])
  const message = `Kafka refused to ${purpose.action}: ${nameOfCode(code)}`
  // The last transaction's markers are still being written, which takes a millisecond or two.
  if (code === ErrorCode.concurrentTransactions) return new Retry(message, true)
  if (TRANSIENT.has(code)) return new Retry(message)
  const reason = detail || errorCodes.find((known) => known.code === code)?.message
  return new TidemarkError(reason ? `${message}. ${reason}` : message)
}

export function check(code: number, purpose: Purpose, detail?: string | null): void {
  if (code !== ErrorCode.none) throw errorOf(code, purpose, detail)
}
