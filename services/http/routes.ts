/** The routes that every server has, whatever it serves. */
import type { FastifyInstance, FastifyReply } from 'fastify'
import { LOG_LEVELS, type LogLevel } from '../engine/diagnostics/log.js'
import { answers, object, oneOf, text } from './json.js'
import { readMetrics } from './metrics/metric.js'
import { PROCESS_METRICS } from './metrics/process.js'
import { VERSION } from './page.js'
import type { HttpOptions, Service } from './service.js'

function answerProbe(reply: FastifyReply, problem: string | undefined): FastifyReply {
  return problem === undefined ? reply.send({ status: 'ok' }) : reply.code(503).send({ error: problem })
}

export function addOpenRoutes(app: FastifyInstance, service: Service, { hangLimit }: HttpOptions): void {
  const open = (summary: string, response: object): object => ({
    config: { exposure: 'open' },
    schema: { summary, security: [], response },
  })
  const passed = answers('It holds', object({ status: oneOf('ok') }))

  app.get('/healthz', open('Whether work advances; a restore or an outage is no hang', passed), (_, reply) => {
    const still = Date.now() - service.advancedAt()
    return answerProbe(reply, still > hangLimit ? `Work has stood still for ${Math.round(still / 1000)} s.` : undefined)
  })

  app.get('/readyz', open('Whether it has joined and restored', passed), (_, reply) =>
    answerProbe(reply, service.unready()),
  )

  const exposition = { 200: { description: 'The metrics', content: { 'text/plain': { schema: text } } } }
  app.get('/metrics', open("Metrics in Prometheus's text format", exposition), async (_, reply) => {
    const { registryOf } = await import('./metrics/registry.js')
    const families = [...(await service.metrics()), ...readMetrics(PROCESS_METRICS, service.kind)]
    const registry = registryOf(families, service.labels)
    return reply.type(registry.contentType).send(await registry.metrics())
  })
}

export function addCommonApi(api: FastifyInstance, { kind, name }: Service, { log }: HttpOptions): void {
  const about = answers('Its kind and name', object({ kind: text, name: text, version: text }))
  api.get('/about', { schema: { summary: 'What this process runs', response: about } }, () => ({
    kind,
    name,
    version: VERSION,
  }))

  const body = object({ level: oneOf(...LOG_LEVELS) })
  const response = answers('The level now', body)
  api.get('/log-level', { schema: { summary: "This process's log level", response } }, () => ({ level: log.level }))
  api.put<{ Body: { level: LogLevel } }>(
    '/log-level',
    { schema: { summary: "Change this process's log level until it restarts", body, response } },
    (request) => {
      log.level = request.body.level
      log.info({ logLevel: log.level }, 'The log level was changed through the API')
      return { level: log.level }
    },
  )

  const document = answers('OpenAPI 3.1', { type: 'object' })
  api.get('/openapi.json', { schema: { summary: 'This document', response: document } }, () => api.swagger())
}
