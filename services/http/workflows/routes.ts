import type { FastifyInstance } from 'fastify'
import { RUN_STATUSES, type RunFilter, type SchedulerControl } from '../../engine/workflows.js'
import { answers, boolean, integer, type JsonSchema, list, nullable, object, oneOf, text, time } from '../json.js'

const mapOf = (values: JsonSchema): JsonSchema => ({ type: 'object', additionalProperties: values })
const status = oneOf(...RUN_STATUSES)
const times = { startedAt: nullable(time), endedAt: nullable(time) }

const RUN_FIELDS = {
  id: text,
  workflow: text,
  status,
  cause: oneOf('manual', 'schedule', 'backfill', 'after', 'rerun'),
  origin: nullable(text),
  params: mapOf(text),
  scheduledAt: time,
  zone: text,
  queuedAt: time,
  ...times,
  overdue: boolean,
  error: nullable(text),
}
const RUN = object(RUN_FIELDS)

const STEP = object({
  name: text,
  kind: text,
  after: list(text),
  onError: list(text),
  status: oneOf('pending', ...RUN_STATUSES),
  attempts: integer,
  ...times,
  counts: mapOf({ type: 'number' }),
  output: {},
  log: text,
  error: nullable(text),
  keptFrom: nullable(text),
})

const RUN_DETAIL = object({
  ...RUN_FIELDS,
  steps: list(STEP),
  failedBlocks: list(object({ step: text, attempt: integer, firstRow: integer, rows: integer, error: text })),
})

const WORKFLOW = object({
  name: text,
  description: nullable(text),
  group: nullable(text),
  cron: nullable(text),
  zone: nullable(text),
  after: nullable(text),
  paused: boolean,
  nextRun: nullable(time),
  lastRun: nullable(RUN),
  params: list(object({ name: text, expects: text, locked: boolean, default: nullable(text) })),
})

const FILTER = {
  type: 'object',
  properties: {
    workflow: text,
    status,
    before: { ...text, pattern: '^\\d{1,15}$', description: 'Only runs older than the one with this id' },
    limit: { ...integer, minimum: 1, maximum: 1000, default: 50 },
  },
}

export function addSchedulerRoutes(api: FastifyInstance, scheduler: SchedulerControl): void {
  const schema = (summary: string, answer: JsonSchema, request: object = {}): object => ({
    schema: { summary, response: answers(summary, answer), ...request },
  })
  const byName = { params: object({ name: text }) }
  const byId = { params: object({ id: text }) }
  type Named = { Params: { name: string } }
  type Numbered = { Params: { id: string } }

  const health = object({ tickedAt: nullable(time), triedAt: time, problems: list(text) })
  api.get('/status', schema('Whether it reaches the history, and what it cannot load', health), () =>
    scheduler.health(),
  )

  api.get('/workflows', schema('The workflows that are served', list(WORKFLOW)), () => scheduler.workflows())
  api.post<Named & { Body: { params: Record<string, string> } }>(
    '/workflows/:name/runs',
    schema('Queue a run', RUN, { ...byName, body: object({ params: mapOf(text) }) }),
    ({ params, body }) => scheduler.start(params.name, body.params),
  )
  for (const [verb, paused] of Object.entries({ pause: true, resume: false })) {
    const summary = paused ? 'Stop starting its scheduled runs' : 'Start its scheduled runs again'
    api.post<Named>(
      `/workflows/:name/${verb}`,
      schema(summary, object({ paused: boolean }), byName),
      async ({ params }) => {
        await scheduler.setPaused(params.name, paused)
        return { paused }
      },
    )
  }

  api.get<{ Querystring: RunFilter }>(
    '/runs',
    schema('Runs, newest first', list(RUN), { querystring: FILTER }),
    ({ query }) => scheduler.runs(query),
  )
  api.get<Numbered>('/runs/:id', schema('A run with its steps and logs', RUN_DETAIL, byId), ({ params }) =>
    scheduler.run(params.id),
  )
  api.post<Numbered>('/runs/:id/cancel', schema('Cancel a run', RUN, byId), ({ params }) => scheduler.cancel(params.id))
  api.post<Numbered>('/runs/:id/rerun', schema('Queue a rerun from the failed step', RUN, byId), ({ params }) =>
    scheduler.rerun(params.id),
  )
}
