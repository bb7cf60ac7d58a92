/** A live job as a service: its probes, metrics, API and console. */

import type { Log } from '../../engine/diagnostics/log.js'
import type { JobControl, WorkerReport } from '../../engine/reports/job.js'
import { JOB_METRICS } from '../metrics/job.js'
import { readMetrics } from '../metrics/metric.js'
import { serve } from '../server.js'
import type { HttpOptions, HttpServer, Service } from '../service.js'
import { Monitor } from './monitor.js'
import { SAMPLE_MILLIS } from './rate-history.js'
import { addJobRoutes } from './routes.js'

function whyUnready(workers: readonly WorkerReport[]): string | undefined {
  if (workers.length === 0) return 'No worker has started yet.'
  const waiting = workers.find((worker) => !worker.ready)
  if (!waiting) return undefined
  const restoring = waiting.tasks.some((task) => task.phase === 'restoring' || task.phase === 'recovering')
  return `Thread ${waiting.thread} ${restoring ? 'is restoring its tasks' : 'has not joined the group yet'}.`
}

export function jobService(job: JobControl, log: Log): Service {
  const monitor = new Monitor(job)
  const sampling = setInterval(() => monitor.sample(), SAMPLE_MILLIS).unref()
  return {
    kind: 'job',
    name: job.appId,
    labels: { app_id: job.appId },
    // With no worker yet the job is waiting for Kafka, which a restart would not cure.
    advancedAt: () => Math.min(Date.now(), ...job.workers().map((worker) => worker.advancedAt)),
    unready: () => whyUnready(job.workers()),
    metrics: () => readMetrics(JOB_METRICS, job.workers()),
    routes: (api) => addJobRoutes(api, job, monitor, log),
    close: () => clearInterval(sampling),
  }
}

/** Serves a live job's probes, metrics, API and console. The job need not have connected yet. */
export function serveJob(job: JobControl, options: HttpOptions): Promise<HttpServer> {
  return serve(jobService(job, options.log), options)
}
