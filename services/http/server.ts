import { once } from 'node:events'
import { createServer, type Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import type { FastifyInstance } from 'fastify'
import { messageOf, UsageError } from '../engine/diagnostics/errors.js'
import { isLoopback } from './access.js'
import { DEFAULT_PORT, type HttpOptions, type HttpServer, type Service } from './service.js'

/** Neighbours first, so that a few workers on one machine have ports that can be listed for Prometheus. */
const DEFAULT_PORTS = [...Array.from({ length: 8 }, (_, step) => DEFAULT_PORT + step), 0]
/** A connection outlasts the usual minute between two scrapes. */
const TIMEOUTS = { requestTimeout: 30_000, keepAliveTimeout: 72_000 }

async function listen(server: Server, { host, port: asked }: HttpOptions): Promise<number> {
  for (const port of asked === undefined ? DEFAULT_PORTS : [asked]) {
    try {
      await once(server.listen({ host, port }), 'listening')
      return (server.address() as AddressInfo).port
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') continue
      throw new UsageError(`Cannot listen on ${host}, port ${port}: ${messageOf(error)}. Check --host and --port.`)
    }
  }
  throw new UsageError(`Port ${asked} on ${host} is in use. Give another --port, or --port 0 for any that is free.`)
}

/** Starts listening, and logs where. The routes are loaded at the first request: that takes as long as a job's whole start. */
export async function serve(service: Service, options: HttpOptions): Promise<HttpServer> {
  const { host, token, log } = options
  let app: Promise<FastifyInstance> | undefined
  const load = async (): Promise<FastifyInstance> => {
    const { createApp } = await import('./app.js')
    const loaded = await createApp(service, options)
    await loaded.ready()
    return loaded
  }
  const server = createServer(TIMEOUTS, (request, response) => {
    app ??= load()
    app.then(
      (loaded) => loaded.routing(request, response),
      (error) => {
        log.error({ error }, 'The routes cannot be loaded')
        response.writeHead(500).end()
      },
    )
  })
  const url = `http://${host.includes(':') ? `[${host}]` : host}:${await listen(server, options)}`
  if (isLoopback(host) || token !== undefined) log.info({ url }, `The console is at ${url}`)
  else log.warn({ url }, 'Serving only probes and metrics. Set TIDEMARK_HTTP_TOKEN for the console and API')
  return {
    url,
    async close() {
      service.close?.()
      const closed = new Promise((resolve) => server.close(resolve))
      server.closeAllConnections()
      await closed
      await app?.then(
        (loaded) => loaded.close(),
        () => {},
      )
    },
  }
}
