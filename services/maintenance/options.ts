/** What users pass to the commands on a live job's state. Their type checker reads this, so it reaches no other package's types. */
import type { Log } from '../engine/diagnostics/log.js'
import type { ParamTexts } from '../engine/plan/params.js'
import type { JobOptions } from '../stream/options.js'
import type { StateProgress } from '../stream/snapshots/progress.js'

export interface MaintenanceOptions extends Pick<JobOptions, 'kafka' | 'registry' | 'appId'> {
  readonly params?: ParamTexts
  /** In bytes. The state itself is kept in temporary files. */
  readonly memory?: number
  readonly onProgress?: (progress: StateProgress) => void
  /** A pino logger fits. By default nothing is logged. */
  readonly log?: Log
  /** Cancels it, which leaves the job as it was. */
  readonly signal?: AbortSignal
}

export type History = Readonly<Record<string, string | readonly string[]>>
