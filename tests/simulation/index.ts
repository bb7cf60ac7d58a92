/** What `load.ts` bundles. Tests take the product from here too, as this copy of it is the one on the simulated clock and disk. */

// Loaded within a run, its modules would draw on that run's seed.
import '../../services/stream/threads/worker.js'

export { Monitor } from '../../services/http/job/monitor.js'
export * from '../../services/index.js'
export { BulkWriter } from '../../services/kafka/bulk-writer.js'
export { Admin } from '../../services/kafka/index.js'
export { deployedJob } from '../../services/stream/job/deployed.js'
export { applySkips, findSkips } from '../../services/stream/job/skip.js'
export { Process } from './clock.js'
export { FAULT_NAMES } from './faults.js'
export { runSeed } from './run.js'
export { simulate } from './world.js'
