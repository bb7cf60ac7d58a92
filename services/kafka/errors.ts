import { TidemarkError } from '../engine/diagnostics/errors.js'
import { placeOf, type TopicPartition } from './config.js'

/** A newer producer took this transactional id, or the transaction timed out. Drop memory; fence again if still the owner. */
export class FencedError extends TidemarkError {
  override name = 'FencedError'
}

/** A commit may or may not have happened. After `fence()`, what can be read as committed settles it. */
export class OutcomeUnknownError extends TidemarkError {
  override name = 'OutcomeUnknownError'
}

// No retry mends the errors below.

/** Another process joined the group under this member's instance id. */
export class InstanceFencedError extends TidemarkError {
  override name = 'InstanceFencedError'
}

export type Resource = 'topic' | 'group' | 'transactional id' | 'cluster'

export class PermissionError extends TidemarkError {
  override name = 'PermissionError'

  constructor(
    readonly operation: string,
    readonly resource: Resource,
    readonly resourceName?: string,
  ) {
    const named = resourceName === undefined ? `the ${resource}` : `${resource} "${resourceName}"`
    super(`Kafka denies this login the operation ${operation} on ${named}. Add an ACL that allows it.`)
  }
}

export class RecordTooLargeError extends TidemarkError {
  override name = 'RecordTooLargeError'

  constructor(
    readonly topic: string,
    readonly size: number,
    readonly limit?: number,
  ) {
    super(
      `A message of ${size} bytes is more than topic "${topic}" takes${limit === undefined ? '' : ` (${limit})`}. ` +
        "Make the record smaller, or raise the topic's max.message.bytes.",
    )
  }
}

export class OffsetOutOfRangeError extends TidemarkError {
  override name = 'OffsetOutOfRangeError'

  constructor(
    readonly place: TopicPartition,
    readonly offset: number,
    readonly earliest: number,
    readonly end: number,
  ) {
    super(
      `Cannot read ${placeOf(place)} from offset ${offset}: its log runs from ${earliest} to ${end}. ` +
        (offset < earliest
          ? `Offsets ${offset} to ${earliest - 1} were deleted before they were read; check the topic's retention.`
          : 'The log was cut short, or the topic was made anew.'),
    )
  }
}

/** Kafka has lost records that were read, as in an unclean election. Other records may have their offsets by now. */
export class LogTruncatedError extends TidemarkError {
  override name = 'LogTruncatedError'

  constructor(
    readonly place: TopicPartition,
    readonly offset: number,
    readonly divergesAt: number,
  ) {
    super(
      `Kafka has lost offsets ${divergesAt} to ${offset - 1} of ${placeOf(place)}, and any that followed them, after they were read. ` +
        `Its log was cut short, as by an unclean leader election, and holds other records from offset ${divergesAt} on.`,
    )
  }
}

export class TopicMissingError extends TidemarkError {
  override name = 'TopicMissingError'

  constructor(
    readonly topic: string,
    partition?: number,
  ) {
    super(
      partition === undefined
        ? `Topic "${topic}" does not exist. Check its name, or create it.`
        : `Topic "${topic}" has no partition ${partition}.`,
    )
  }
}

export class TopicReplacedError extends TidemarkError {
  override name = 'TopicReplacedError'

  constructor(
    readonly topic: string,
    readonly expectedId: string,
    readonly actualId: string,
  ) {
    super(
      `Topic "${topic}" was deleted and made anew (its id was ${expectedId} and is ${actualId}), ` +
        'so earlier offsets in it mean nothing.',
    )
  }
}

/** A batch is damaged, past the size limit, or in a format older than Kafka 0.11's. */
export class UnreadableBatchError extends TidemarkError {
  override name = 'UnreadableBatchError'

  constructor(
    readonly place: TopicPartition,
    readonly offset: number,
    reason: string,
    /** The offset after the batch, if its header says. */
    readonly end?: number,
  ) {
    super(`Cannot read the batch at offset ${offset} of ${placeOf(place)}: ${reason}.`)
  }
}
