/** What `load.ts` bundles. Tests take the product from here too, as this copy of it is the one on the simulated clock and disk. */

// Loaded within a run, its modules would draw on that run's seed.
import '../../services/stream/threads/stream-thread.js'

export { planOf } from '../../services/engine/builder/topology.js'
export { Monitor } from '../../services/http/job/monitor.js'
export * from '../../services/index.js'
export { BulkWriter } from '../../services/kafka/bulk-writer.js'
export { Admin } from '../../services/kafka/index.js'
export { deployedJob } from '../../services/stream/job/deployed-job.js'
export { applySkips, findSkips } from '../../services/stream/job/skip.js'
export { retryDeadLetters, unretriedDeadLetters } from '../../services/stream/side-outputs/dead-letters.js'
export { verify } from '../../services/verify/verify.js'
export { Process } from './clock.js'
export { runCuts } from './cuts.js'
export { FAULT_NAMES } from './faults.js'
export { runSeed } from './run.js'
export { simulate } from './world.js'
