/** The main module of a workflow run's process. */
import { replay } from '../../batch/api.js'
import type { FileOptions } from '../../formats/files/formats.js'
import { textsOf } from '../../scheduler/builder/params.js'
import { DEFAULT_MAX_RUNS } from '../../scheduler/catalogue/settings.js'
import { serveRun } from '../../scheduler/processes/run-process.js'
import { defaultMemory, LEAST_MEMORY } from '../../store/memory.js'

// Several runs may be replaying on this machine at once.
const share = Math.max(LEAST_MEMORY, Math.floor(defaultMemory() / DEFAULT_MAX_RUNS))

serveRun({
  run: (topology, settings) => replay(topology, { ...settings, memory: settings.memory ?? share }),
  async appends(topology, { ifExists, params }) {
    if (ifExists !== undefined) return ifExists === 'append'
    const { loadPlan, programOf } = await import('../../program.js')
    const { sinks } = await loadPlan(await programOf(topology, textsOf(params)))
    return sinks.some(({ formats }) => formats.some((format) => (format as FileOptions).ifExists === 'append'))
  },
})
