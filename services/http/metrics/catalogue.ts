import { JOB_METRICS } from './job.js'
import type { MetricDescription } from './metric.js'
import { PROCESS_METRICS } from './process.js'
import { REPLAY_METRICS } from './replay.js'
import { SCHEDULER_METRICS } from './scheduler.js'

/** Every metric, under its heading in docs/reference/metrics.md. Tests hold the docs, dashboards and alerts to it. */
export const CATALOGUE: Readonly<Record<string, readonly MetricDescription[]>> = {
  'A live job': JOB_METRICS,
  'Every server': PROCESS_METRICS,
  'A replay': REPLAY_METRICS,
  'A scheduler': SCHEDULER_METRICS,
}
