/** The main module of a workflow run's thread. */
import { replay } from '../batch/api.js'
import { DEFAULT_MAX_RUNS } from '../scheduler/settings.js'
import { serveRun } from '../scheduler/thread.js'
import { defaultMemory, LEAST_MEMORY } from '../store/memory.js'

// Several runs may be replaying in this process at once.
const share = Math.max(LEAST_MEMORY, Math.floor(defaultMemory() / DEFAULT_MAX_RUNS))

await serveRun((topology, settings) => replay(topology, { ...settings, memory: settings.memory ?? share }))
