/** The shapes of what the scheduler's routes answer. */
import { RUN_CAUSES, RUN_STATUSES } from '../../engine/reports/workflows.js'
import { boolean, integer, type JsonSchema, list, nullable, object, oneOf, text, time } from '../json.js'

export const mapOf = (values: JsonSchema): JsonSchema => ({ type: 'object', additionalProperties: values })
const STATUS = oneOf(...RUN_STATUSES)
const STEP_STATUS = oneOf('pending', ...RUN_STATUSES)
const times = { startedAt: nullable(time), endedAt: nullable(time) }

const RUN_FIELDS = {
  id: text,
  workflow: text,
  status: STATUS,
  cause: oneOf(...RUN_CAUSES),
  origin: nullable(text),
  rerun: nullable(text),
  params: mapOf(text),
  givenParams: mapOf(text),
  scheduledAt: time,
  zone: text,
  interval: nullable(object({ from: time, until: time })),
  file: nullable(text),
  queuedAt: time,
  ...times,
  interruptions: integer,
  interruptedAt: nullable(time),
  downtime: integer,
  overdue: boolean,
  error: nullable(text),
}
export const RUN = object(RUN_FIELDS)

const STEP = object({
  name: text,
  kind: text,
  after: list(text),
  onError: list(text),
  item: nullable(text),
  status: STEP_STATUS,
  waitsFor: nullable(text),
  attempts: integer,
  ...times,
  counts: mapOf({ type: 'number' }),
  output: {},
  log: text,
  error: nullable(text),
  keptFrom: nullable(text),
})

export const RUN_DETAIL = object({
  ...RUN_FIELDS,
  waitsFor: nullable(text),
  reruns: list(object({ id: text, status: STATUS })),
  steps: list(STEP),
  failedBlocks: list(object({ step: text, attempt: integer, firstRow: integer, rows: integer, error: text })),
})

export const GRID = list(object({ ...RUN_FIELDS, steps: list(object({ name: text, status: STEP_STATUS })) }))

export const WORKFLOW = object({
  name: text,
  description: nullable(text),
  group: nullable(text),
  cron: nullable(text),
  zone: nullable(text),
  after: nullable(text),
  onFile: nullable(text),
  paused: boolean,
  nextRun: nullable(time),
  lastRun: nullable(RUN),
  failures: integer,
  params: list(object({ name: text, expects: text, locked: boolean, default: nullable(text) })),
})
