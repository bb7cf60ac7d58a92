import { type AddressInfo, isIPv6 } from 'node:net'
import type { FastifyInstance } from 'fastify'
import { messageOf, UsageError } from '../engine/errors.js'
import { isLoopback } from './access.js'
import { createApp } from './app.js'
import { DEFAULT_PORT, type HttpOptions, type HttpServer, type Service } from './service.js'

/** Neighbours first, so that a few workers on one machine have ports that can be listed for Prometheus. */
const DEFAULT_PORTS = [...Array.from({ length: 8 }, (_, step) => DEFAULT_PORT + step), 0]

async function listen(app: FastifyInstance, { host, port: asked }: HttpOptions): Promise<number> {
  for (const port of asked === undefined ? DEFAULT_PORTS : [asked]) {
    try {
      await app.listen({ host, port })
      return (app.server.address() as AddressInfo).port
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') continue
      throw new UsageError(`Cannot listen on ${host}, port ${port}: ${messageOf(error)}. Check --host and --port.`)
    }
  }
  throw new UsageError(`Port ${asked} on ${host} is in use. Give another --port, or --port 0 for any that is free.`)
}

/** Starts listening, and logs where. */
export async function serve(service: Service, options: HttpOptions): Promise<HttpServer> {
  const { host, token, log } = options
  const app = await createApp(service, options)
  const port = await listen(app, options).catch(async (error: unknown) => {
    await app.close()
    throw error
  })
  const url = `http://${isIPv6(host) ? `[${host}]` : host}:${port}`
  if (isLoopback(host) || token !== undefined) log.info({ url }, `The console is at ${url}`)
  else log.warn({ url }, 'Serving only probes and metrics. Set TIDEMARK_HTTP_TOKEN for the console and API')
  return { url, close: () => app.close() }
}
