import swagger from '@fastify/swagger'
import { type FastifyError, type FastifyInstance, type FastifyReply, fastify } from 'fastify'
import { TidemarkError, UsageError } from '../engine/diagnostics/errors.js'
import { type Exposure, refusalOf } from './access.js'
import { consolePage, VERSION } from './page.js'
import { addCommonApi, addOpenRoutes } from './routes.js'
import type { HttpOptions, Service } from './service.js'

declare module 'fastify' {
  interface FastifyContextConfig {
    /** A route that does not say is `api`, the most guarded. */
    exposure?: Exposure
  }
}

const HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
}

async function sendConsole(reply: FastifyReply): Promise<FastifyReply> {
  const { html, policy } = await consolePage()
  return reply.type('text/html; charset=utf-8').header('content-security-policy', policy).send(html)
}

function statusOf(error: FastifyError): number {
  if (error instanceof UsageError) return 400
  return error instanceof TidemarkError ? 503 : (error.statusCode ?? 500)
}

/** The routes and their guards, with no socket. */
export async function createApp(service: Service, options: HttpOptions): Promise<FastifyInstance> {
  const app = fastify({
    bodyLimit: 64 * 1024,
    routerOptions: { maxParamLength: 1024 },
    // Our schemas need no check against JSON Schema's own, which is slow to compile at every start.
    ajv: { customOptions: { meta: false, validateSchema: false } },
    // Generated serializers would be compiled at every start, and would drop or coerce what does not fit unseen.
    schemaController: { compilersFactory: { buildSerializer: () => () => JSON.stringify } },
  })

  app.addHook('onRequest', async (request, reply) => {
    reply.headers(HEADERS)
    const exposure = request.routeOptions.config.exposure ?? 'api'
    const refusal = refusalOf(exposure, request.headers, options)
    if (!refusal) return
    reply.code(refusal.status)
    if (refusal.status === 401) reply.header('www-authenticate', 'Bearer')
    // A browser cannot send the token with its first request, so the refusal is the page that asks for it.
    return refusal.status === 401 && exposure === 'page' ? sendConsole(reply) : reply.send({ error: refusal.error })
  })

  app.setNotFoundHandler((_, reply) => reply.code(404).send({ error: 'No such route. /api/openapi.json lists them.' }))
  app.setErrorHandler((error: FastifyError, request, reply) => {
    const status = statusOf(error)
    // The route, not the address, which may hold a key.
    if (status === 500) options.log.error({ route: request.routeOptions.url, error }, 'A request failed')
    return reply.code(status).send({ error: error.message })
  })

  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Tidemark', version: VERSION },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
      security: [{ token: [] }],
    },
  })
  app.get('/', { config: { exposure: 'page' }, schema: { hide: true } }, (_, reply) => sendConsole(reply))
  addOpenRoutes(app, service, options)
  await app.register(
    async (api) => {
      addCommonApi(api, service, options)
      service.routes(api)
    },
    { prefix: '/api' },
  )
  return app
}
