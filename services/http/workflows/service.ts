/** A scheduler as a service: its probes, metrics, API and console. */

import type { SchedulerControl } from '../../engine/reports/workflows.js'
import { withDeadline } from '../deadline.js'
import { readMetrics } from '../metrics/metric.js'
import { SCHEDULER_METRICS } from '../metrics/scheduler.js'
import type { Service } from '../service.js'
import { addSchedulerRoutes } from './routes.js'

const SCRAPE_WAIT_MILLIS = 5000

export function schedulerService(scheduler: SchedulerControl): Service {
  return {
    kind: 'scheduler',
    name: 'Scheduler',
    labels: {},
    advancedAt: () => scheduler.health().triedAt,
    // It stays ready through an outage of the history, so that its console can say what is wrong.
    unready: () => (scheduler.health().tickedAt === null ? 'It has not reached the history yet.' : undefined),
    async metrics() {
      // Without the history a scrape must still bring the time of the last tick, which is what alerts on it.
      const reading = Promise.all([scheduler.workflows(), scheduler.tallies()])
      const [workflows, tallies] = await withDeadline(SCRAPE_WAIT_MILLIS, reading).catch((): [[], []] => [[], []])
      return readMetrics(SCHEDULER_METRICS, { ...scheduler.health(), workflows, tallies })
    },
    routes: (api) => addSchedulerRoutes(api, scheduler),
  }
}
