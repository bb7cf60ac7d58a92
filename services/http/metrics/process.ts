import { VERSION } from '../page.js'
import { type Metric, metricsOf } from './metric.js'

const ofBuild = metricsOf(['kind', 'version'], (kind: string) => [[{ kind, version: VERSION }, 1]])
const ofProcess = metricsOf([], () => [[{}, process]])

/** Read from the kind of service that the process runs. */
export const PROCESS_METRICS: readonly Metric<string>[] = [
  ofBuild('tidemark_process_info', 'Always 1. Its labels say what the process runs.', (one) => one),
  ofProcess('tidemark_process_start_time_seconds', 'When the process started.', () => performance.timeOrigin / 1000),
  ofProcess('tidemark_process_cpu_seconds_total', 'CPU time of all its threads.', ({ cpuUsage }) => {
    const { user, system } = cpuUsage()
    return (user + system) / 1e6
  }),
  ofProcess('tidemark_process_resident_memory_bytes', 'Resident memory, with mapped state files.', ({ memoryUsage }) =>
    memoryUsage.rss(),
  ),
]
