/** Errors that stop a job because records or a position are lost, and the advice that says how to go on from each. */

import { TidemarkError } from '../../engine/diagnostics/errors.js'
import {
  LogTruncatedError,
  OffsetOutOfRangeError,
  TopicReplacedError,
  UnreadableBatchError,
} from '../../kafka/index.js'
import { selects } from '../../kafka/topic-selection.js'
import type { PreparedJob } from './prepared-job.js'

export const DELETE_JOB = 'Delete the job with tidemark reset --delete, or start a new one with another --app-id.'

/** Something that the job committed to its own topics is not there. Going on would lose or double results. */
export class LostRecordsError extends TidemarkError {
  override name = 'LostRecordsError'

  constructor(what: string) {
    super(`${what} The job's state is no longer whole. ${DELETE_JOB}`)
  }
}

/** A partition cannot be read on from its position. All that was read before is sound. */
export type PositionError = OffsetOutOfRangeError | LogTruncatedError | UnreadableBatchError

export function isPositionError(error: unknown): error is PositionError {
  return [OffsetOutOfRangeError, LogTruncatedError, UnreadableBatchError].some((kind) => error instanceof kind)
}

export function sourceOfTopic({ sources, topics }: PreparedJob, topic: string): string | undefined {
  if (Object.values(topics).some(({ name }) => name === topic)) return undefined
  return Object.keys(sources).find((name) => selects(sources[name].name, topic))
}

/** A position that is lost stops every worker that meets it, so the error says what mends it. */
export function withRecoveryAdvice(error: unknown, job: PreparedJob): unknown {
  if (!(isPositionError(error) || error instanceof TopicReplacedError)) return error
  const topic = error instanceof TopicReplacedError ? error.topic : error.place.topic
  const source = sourceOfTopic(job, topic)
  if (source === undefined) {
    const isOwn = Object.values(job.topics).some(({ name }) => name === topic)
    return isOwn ? new TidemarkError(`${error.message} ${DELETE_JOB}`) : error
  }
  const named = `--app-id ${job.topics.job.name.slice(0, -'-job'.length)}`
  return new TidemarkError(
    error instanceof TopicReplacedError
      ? `${error.message} To start the job over, stop its workers and run tidemark reset --to earliest ${named}.`
      : `${error.message} To go on past that with the job's state, stop its workers and run ` +
          `tidemark skip --source ${source} --partition ${error.place.partition} ${named}.`,
  )
}
