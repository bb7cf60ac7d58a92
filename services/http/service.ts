/**
 * The HTTP server knows neither the live worker nor the scheduler. Each is served as a `Service`, through the plain
 * reports and ports of `engine/reports/`.
 */

import type { FastifyInstance } from 'fastify'
import type { Log } from '../engine/diagnostics/log.js'
import type { Family } from './metrics/metric.js'

export const DEFAULT_PORT = 9464

export interface HttpOptions {
  readonly host: string
  /** Without one, the first free port from DEFAULT_PORT. */
  readonly port?: number
  readonly token?: string
  /** Milliseconds that work may stand still before /healthz fails. */
  readonly hangLimit: number
  readonly log: Log & { level: string }
}

export interface HttpServer {
  /** Where the console is, with no slash at the end. */
  readonly url: string
  close(): Promise<void>
}

/** What a server serves. The server adds the probes, access rules, log level, OpenAPI document and console. */
export interface Service {
  /** Chooses the console's pages, in console/main.tsx. */
  readonly kind: string
  readonly name: string
  /** When the slowest part of its work last advanced. */
  advancedAt(): number
  /** Why it is not ready, or nothing if it is. Anyone may read the reason. */
  unready(): string | undefined
  /** Labels on every series, the process's own too. */
  readonly labels: Readonly<Record<string, string>>
  metrics(): Family[] | Promise<Family[]>
  /** Adds routes under /api. A UsageError from one answers 400. */
  routes(api: FastifyInstance): void
  /** Called when its server closes. */
  close?(): void
}
