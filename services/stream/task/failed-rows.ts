import { textOfKey } from '../../engine/keys/keys.js'
import { describeOrigin } from '../../engine/task/failed-rows.js'
import type { FailedRow } from '../../engine/task/ports.js'
import { printJson } from '../../formats/json/print-any.js'
import type { Outbox } from '../../kafka/index.js'
import { NOT_A_RETRY, sideOutputRecord } from '../side-outputs/headers.js'
import type { ThreadContext } from './context.js'

/** Keeps a result as a dead letter, in JSON, in the transaction that would have held it. */
export function keepFailedRow(
  { step, row, key, time, origin, error }: FailedRow,
  task: number,
  outbox: Outbox,
  { job, warnings }: ThreadContext,
): void {
  const { deadLetters } = job.topics
  const what = `A result of step "${step}"${origin ? `, made from ${describeOrigin(origin)},` : ''}`
  const at = origin?.isFile === false ? origin : undefined
  const own = {
    key: key === undefined ? null : Buffer.from(textOfKey(key)),
    value: Buffer.from(printJson(row)),
    headers: [],
  }
  const kept = {
    ...{
      source: origin?.source ?? '',
      topic: origin ? (origin.place?.topic ?? job.sources[origin.source].name) : '',
      partition: at?.place?.partition ?? at?.number ?? -1,
      offset: at?.seq ?? -1,
    },
    ...{
      timestamp: Math.floor(time),
      reason: `${what} failed: ${error.message}`,
      generation: job.record.generation,
      retry: NOT_A_RETRY,
      step,
    },
  }
  outbox.partition(deadLetters, task % deadLetters.partitions).add(sideOutputRecord(deadLetters, own, kept))
  warnings.warn(`failed ${step}`, () => [
    { step },
    `${what} failed, and is kept in "${deadLetters.name}": ${error.redacted}`,
  ])
}
