import { TidemarkError } from '../../engine/errors.js'
import { OffsetOutOfRangeError, TopicReplacedError } from '../../kafka/index.js'
import type { Job } from './prepare.js'

export const START_OVER = 'To start the job over, stop its workers and run tidemark reset --to earliest.'
export const DELETE_JOB = 'Delete the job with tidemark reset --delete, or start a new one with another --app-id.'

/** A position that is lost stops every worker that meets it, so the error says what mends it. */
export function withWayOut(error: unknown, { sources, topics }: Job): unknown {
  if (!(error instanceof OffsetOutOfRangeError || error instanceof TopicReplacedError)) return error
  const topic = error instanceof TopicReplacedError ? error.topic : error.place.topic
  if (Object.values(sources).some(({ name }) => name === topic))
    return new TidemarkError(`${error.message} ${START_OVER}`)
  return Object.values(topics).some(({ name }) => name === topic)
    ? new TidemarkError(`${error.message} ${DELETE_JOB}`)
    : error
}
