import type { FastifyInstance } from 'fastify'
import type { Log } from '../../engine/diagnostics/log.js'
import type { JobControl, StateQuery } from '../../engine/reports/job.js'
import { withDeadline } from '../deadline.js'
import { answers, boolean, exactJson, integer, type JsonSchema, list, object, text } from '../json.js'
import type { Monitor } from './monitor.js'
import { HISTORY, PLAN, SIDE_OUTPUT_RECORDS, STATE, STATE_PAGE, STATUS } from './schemas.js'

const READ_WAIT_MILLIS = 30_000

function addStatusRoutes(api: FastifyInstance, job: JobControl, monitor: Monitor): void {
  const summary = 'Whether the job is keeping up, with its partitions, workers and tasks'
  api.get('/status', { schema: { summary, response: answers('The status', STATUS) } }, () => monitor.status())

  const history = {
    summary: "This process's rates and lag over the last 15 minutes",
    response: answers('Oldest first; rates are records a second', HISTORY),
  }
  api.get('/history', { schema: history }, () => monitor.points)

  api.get('/plan', { schema: { summary: "The topology's steps", response: answers('The plan', PLAN) } }, () => job.plan)
}

function addControlRoutes(api: FastifyInstance, job: JobControl, log: Log): void {
  const response = answers('Done', object({ paused: boolean }))
  api.post('/pause', { schema: { summary: 'Stop reading in this process, which keeps its tasks', response } }, () => {
    job.pause()
    log.warn({}, 'Paused through the API')
    return { paused: true }
  })
  api.post('/resume', { schema: { summary: 'Read again in this process', response } }, () => {
    job.resume()
    log.info({}, 'Resumed through the API')
    return { paused: false }
  })
}

function addDataRoutes(api: FastifyInstance, job: JobControl): void {
  const limit = { ...integer, minimum: 1, maximum: 200, default: 20 }
  const skip = {
    ...integer,
    minimum: 0,
    maximum: 10_000,
    default: 0,
    description: 'How many of the newest to pass over',
  }
  for (const kind of ['late', 'bad'] as const) {
    api.get<{ Querystring: { limit: number; skip: number } }>(
      `/${kind}`,
      {
        schema: {
          summary: `The whole job's latest ${kind} records`,
          querystring: { type: 'object', properties: { limit, skip } },
          response: answers('Newest first', SIDE_OUTPUT_RECORDS),
        },
      },
      (request) => withDeadline(READ_WAIT_MILLIS, job.recent(kind, request.query.limit, request.query.skip)),
    )
  }

  const key = { ...list(text), default: [], description: "The key: one value for each of the step's key fields" }
  api.get<{ Params: { step: string }; Querystring: { key: string[] } }>(
    '/state/:step',
    {
      schema: {
        summary: "A key's committed state, whichever worker has it",
        params: object({ step: text }),
        querystring: { type: 'object', properties: { key } },
        response: answers('The entries, with longs and decimals as text', STATE),
      },
    },
    async ({ params, query }) => exactJson(await withDeadline(READ_WAIT_MILLIS, job.state(params.step, query.key))),
  )

  const values = (description: string): JsonSchema => ({ ...list(text), description })
  const page = {
    prefix: values("The first key fields' values. If every field has one, the last may be the beginning of a text"),
    from: values('The least key, or its first fields'),
    until: values('The key that the range ends before, or its first fields'),
    after: { ...text, description: 'The `next` of the page before' },
    limit: { ...integer, minimum: 1, maximum: 1000, default: 100, description: 'How many keys' },
  }
  api.get<{ Params: { step: string }; Querystring: StateQuery }>(
    '/state/:step/keys',
    {
      schema: {
        summary: 'A page of committed state, in the order of the keys',
        params: object({ step: text }),
        querystring: { type: 'object', properties: page },
        response: answers('The keys with their entries, with longs and decimals as text', STATE_PAGE),
      },
    },
    async ({ params, query }) => exactJson(await withDeadline(READ_WAIT_MILLIS, job.scan(params.step, query))),
  )
}

export function addJobRoutes(api: FastifyInstance, job: JobControl, monitor: Monitor, log: Log): void {
  addStatusRoutes(api, job, monitor)
  addControlRoutes(api, job, log)
  addDataRoutes(api, job)
}
