import type { FastifyInstance } from 'fastify'
import type {
  BackfillRequest,
  RerunRequest,
  RunFilter,
  SchedulerControl,
  StartRequest,
} from '../../engine/reports/workflows.js'
import { RUN_STATUSES } from '../../engine/reports/workflows.js'
import { answers, boolean, integer, type JsonSchema, list, nullable, object, oneOf, text, time } from '../json.js'
import { GRID, mapOf, RUN, RUN_DETAIL, WORKFLOW } from './schemas.js'

const optional = (properties: Record<string, JsonSchema>): JsonSchema => ({ type: 'object', properties })
const id = { ...text, pattern: '^\\d{1,15}$' }
const millis = { ...time, type: 'integer', minimum: -1e15, maximum: 1e15 }

const FILTER = optional({
  workflow: text,
  status: oneOf(...RUN_STATUSES, 'unmended'),
  from: { ...millis, description: 'Only runs scheduled at or after this time, in epoch milliseconds' },
  until: { ...millis, description: 'Only runs scheduled before this time' },
  before: { ...id, description: 'Only runs older than the one with this id' },
  after: { ...id, description: 'Only the runs next newer than the one with this id' },
  limit: { ...integer, minimum: 1, maximum: 1000, default: 50 },
})

const BACKFILL = {
  ...optional({
    from: { ...text, description: "A date or a time, in the schedule's zone unless it has an offset" },
    until: text,
    params: mapOf(text),
    again: { ...boolean, description: 'Also the slots that have succeeded' },
    dryRun: { ...boolean, description: 'Only count them' },
  }),
  required: ['from'],
}

const RERUN = nullable(
  optional({
    params: { ...mapOf(text), description: 'In place of those that were given for the old run' },
    allSteps: boolean,
  }),
)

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
  api.post<Named & { Body: Partial<StartRequest> | null }>(
    '/workflows/:name/runs',
    schema('Queue a run', RUN, { ...byName, body: nullable(optional({ params: mapOf(text) })) }),
    ({ params, body }) => scheduler.start(params.name, { params: body?.params ?? {} }),
  )
  api.post<Named & { Body: BackfillRequest }>(
    '/workflows/:name/backfill',
    schema("Queue runs for a schedule's past slots", object({ slots: integer, queued: integer }), {
      ...byName,
      body: BACKFILL,
    }),
    ({ params, body }) => scheduler.backfill(params.name, body),
  )
  api.get<Named>(
    '/workflows/:name/grid',
    schema("Its last runs, with their steps' statuses", GRID, byName),
    ({ params }) => scheduler.grid(params.name),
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
  api.get<Numbered & { Querystring: { logs: boolean } }>(
    '/runs/:id',
    schema('A run with its steps and logs', RUN_DETAIL, {
      ...byId,
      querystring: optional({ logs: { ...boolean, default: true } }),
    }),
    ({ params, query }) => scheduler.run(params.id, query.logs),
  )
  api.get<Numbered & { Querystring: { step: string } }>(
    '/runs/:id/log',
    schema("One step's log", object({ log: text }), { ...byId, querystring: object({ step: text }) }),
    async ({ params, query }) => ({ log: await scheduler.log(params.id, query.step) }),
  )
  api.post<Numbered>('/runs/:id/cancel', schema('Cancel a run', RUN, byId), ({ params }) => scheduler.cancel(params.id))
  api.post<Numbered & { Body: RerunRequest | null }>(
    '/runs/:id/rerun',
    schema('Queue a rerun from the failed step', RUN, { ...byId, body: RERUN }),
    ({ params, body }) => scheduler.rerun(params.id, body ?? {}),
  )
}
