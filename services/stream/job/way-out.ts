import { TidemarkError } from '../../engine/errors.js'
import { OffsetOutOfRangeError, TopicReplacedError } from '../../kafka/index.js'
import type { Job } from './prepare.js'

export const DELETE_JOB = 'Delete the job with tidemark reset --delete, or start a new one with another --app-id.'

/** A position that is lost stops every worker that meets it, so the error says what mends it. */
export function withWayOut(error: unknown, { sources, topics }: Job): unknown {
  if (!(error instanceof OffsetOutOfRangeError || error instanceof TopicReplacedError)) return error
  const topic = error instanceof TopicReplacedError ? error.topic : error.place.topic
  if (Object.values(sources).some(({ name }) => name === topic)) {
    const hasGap = error instanceof OffsetOutOfRangeError && error.offset < error.earliest
    const to = hasGap ? 'TIME, with a time after the gap' : 'earliest'
    return new TidemarkError(
      `${error.message} To start the job over, stop its workers and run tidemark reset --to ${to}.`,
    )
  }
  return Object.values(topics).some(({ name }) => name === topic)
    ? new TidemarkError(`${error.message} ${DELETE_JOB}`)
    : error
}
