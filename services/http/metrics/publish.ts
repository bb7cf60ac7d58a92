/** A replay ends before anything could scrape it, so it leaves its metrics where Prometheus will find them. */
import { rename, writeFile } from 'node:fs/promises'
import type { Registry } from 'prom-client'
import { messageOf, TidemarkError } from '../../engine/diagnostics/errors.js'
import type { ReplayReport } from '../../engine/reports/job.js'
import { readMetrics } from './metric.js'
import { registryOf } from './registry.js'
import { REPLAY_METRICS } from './replay.js'

export interface MetricsTargets {
  readonly file?: string
  readonly pushgateway?: string
  /** `USER:PASSWORD` for the Pushgateway. */
  readonly auth?: string
}

const PUSH_WAIT_MILLIS = 10_000

/** Aside and renamed, so that node_exporter never reads half of it. */
async function write(registry: Registry, file: string): Promise<void> {
  const aside = `${file}.${process.pid}.tmp`
  await writeFile(aside, await registry.metrics())
  await rename(aside, file)
}

async function push(registry: Registry, topology: string, url: string, auth: string | undefined): Promise<void> {
  const headers = new Headers({ 'content-type': registry.contentType })
  if (auth) headers.set('authorization', `Basic ${Buffer.from(auth).toString('base64')}`)
  // The group's name is a part of the path, where only base64 can hold any text.
  const group = `job/tidemark/topology@base64/${Buffer.from(topology).toString('base64url')}`
  const response = await fetch(`${url.replace(/\/$/, '')}/metrics/${group}`, {
    method: 'PUT',
    headers,
    body: await registry.metrics(),
    signal: AbortSignal.timeout(PUSH_WAIT_MILLIS),
  })
  const answer = await response.text()
  if (!response.ok) throw new Error(`it answered ${response.status} ${answer.slice(0, 200).trim()}`)
}

export async function publishReplayMetrics(report: ReplayReport, targets: MetricsTargets): Promise<void> {
  const { file, pushgateway, auth } = targets
  const registry = registryOf(readMetrics(REPLAY_METRICS, report), { topology: report.topology })
  const failedAt = (target: string) => (error: Error) => {
    const reason = messageOf(error.cause ?? error)
    throw new TidemarkError(`The replay's results are whole, but its metrics did not reach ${target}: ${reason}`)
  }
  if (file) await write(registry, file).catch(failedAt(file))
  if (pushgateway) await push(registry, report.topology, pushgateway, auth).catch(failedAt(pushgateway))
}
