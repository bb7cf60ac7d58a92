/** The worker of release 0.1.0, which starts the jobs that are migrated. `load.ts` says where it is. */
import 'tidemark-0.1.0/stream/threads/worker.js'

export { planOf } from 'tidemark-0.1.0/engine/builder/topology.js'
export { LiveJob } from 'tidemark-0.1.0/stream/live-job.js'
export { liveSettingsOf } from 'tidemark-0.1.0/stream/options.js'
