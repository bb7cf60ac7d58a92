/** The shapes of engine/reports/job.ts and of the status, for the OpenAPI document. */
import { boolean, integer, type JsonSchema, list, nullable, number, object, oneOf, text, time } from '../json.js'

const place = { source: text, topic: text, partition: integer }
const progress = {
  ...place,
  position: integer,
  lag: integer,
  watermark: nullable(time),
  quiet: boolean,
  holdsTimeBack: boolean,
}
const totals = { read: integer, late: integer, bad: integer }
const partitions = list(
  object({
    ...progress,
    task: integer,
    timed: boolean,
    loading: boolean,
    totals: object({ ...totals, null: integer, otherType: integer }),
  }),
)
const condition = {
  paused: boolean,
  throttled: boolean,
  blocked: nullable(text),
  slowStep: nullable(object({ id: text, share: number, secondsEach: number })),
}

const rates = { read: number, written: number, late: number, bad: number }

const task = object({
  task: integer,
  ...condition,
  phase: oneOf('restoring', 'running', 'recovering', 'finished'),
  restore: object({ done: integer, total: integer }),
  partitions: list(
    object({
      ...progress,
      read: integer,
      admitted: integer,
      late: integer,
      bad: integer,
      null: integer,
      otherType: integer,
      paused: boolean,
    }),
  ),
  steps: list(
    object({
      id: text,
      recordsIn: integer,
      recordsOut: integer,
      deadLetters: integer,
      busySeconds: number,
      watermark: nullable(time),
    }),
  ),
  counters: { type: 'object', additionalProperties: number },
  checkpoints: object({
    count: integer,
    failures: integer,
    bytes: integer,
    lastAt: nullable(time),
    durations: list(integer),
    seconds: number,
  }),
  state: object({
    collections: list(object({ step: text, name: text, bytes: number })),
    diskBytes: number,
    cacheBytes: number,
    cacheHits: integer,
    cacheMisses: integer,
  }),
})

const worker = object({
  thread: integer,
  memberId: nullable(text),
  ready: boolean,
  paused: boolean,
  connected: boolean,
  advancedAt: time,
  rebalances: integer,
  eventLoopDelaySeconds: number,
  tasks: list(task),
})

export const STATUS: JsonSchema = object({
  appId: text,
  now: time,
  verdict: object({ level: oneOf('ok', 'warning', 'problem'), headline: text, reason: text }),
  job: nullable(
    object({
      appId: text,
      taskCount: integer,
      workers: list(object({ id: text, host: text, name: text, tasks: list(integer) })),
      tasks: list(object({ task: integer, written: integer, ...condition })),
      partitions,
    }),
  ),
  partitions,
  totals: nullable(object({ ...totals, written: integer })),
  reading: nullable(number),
  workers: list(worker),
  rates: object(rates),
  steps: list(object({ id: text, in: number, out: number })),
})

export const HISTORY: JsonSchema = list(object({ at: time, ...rates, lag: integer, lagSeconds: nullable(number) }))

export const PLAN: JsonSchema = object({
  topology: text,
  steps: list(
    object({
      id: text,
      operator: text,
      detail: text,
      inputs: list(text),
      stateful: boolean,
      waitsForTime: boolean,
      keyFields: list(text),
    }),
  ),
})

export const SIDE_OUTPUT_RECORDS: JsonSchema = list(
  object({
    kind: oneOf('late', 'bad'),
    ...place,
    offset: integer,
    keptAt: time,
    reason: text,
    key: nullable(text),
    value: text,
    valueBytes: integer,
  }),
)

export const STATE: JsonSchema = object({ task: integer, entries: list({}) })

export const STATE_PAGE: JsonSchema = object({
  rows: list(object({ key: {}, task: integer, entries: list({}) })),
  next: nullable(text),
})
