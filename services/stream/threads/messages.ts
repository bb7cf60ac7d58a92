/** What the main thread and a worker thread tell each other. */

import type { Log } from '../../engine/diagnostics/log.js'
import type { TaskReport, WorkerReport } from '../../engine/reports/job.js'
import type { Program } from '../../program.js'
import type { ThreadFailure } from '../../threads/failure.js'
import type { JobView } from '../group/job-view.js'
import type { PartitionStatus } from '../group/partition-status.js'
import type { PreparedJob } from '../job/prepared-job.js'
import type { LookupRequest } from '../lookups/answer.js'
import type { LiveSettings } from '../settings.js'

export interface StreamThreadSetup {
  readonly program: Program
  readonly settings: LiveSettings
  /** One double, shared with the main thread: when work last advanced. */
  readonly pulse: SharedArrayBuffer
}

export type ToThread =
  | { readonly type: 'job'; readonly job: PreparedJob; readonly folder: string }
  | { readonly type: 'start' | 'follow'; readonly task: number }
  | { readonly type: 'ask'; readonly id: number; readonly question: LookupRequest }
  | { readonly type: 'stop'; readonly task: number; readonly checkpoint: boolean }
  | { readonly type: 'confirmed'; readonly task: number }
  | { readonly type: 'view'; readonly view: JobView }
  | { readonly type: 'ends'; readonly ends: ReadonlyMap<string, number> }
  | { readonly type: 'pause'; readonly paused: boolean }
  | { readonly type: 'close' }

export type ThreadReport = Pick<WorkerReport, 'connected' | 'eventLoopDelaySeconds' | 'tasks'>

export type FromThread =
  | { readonly type: 'prepared' }
  /** A standby task has no report. */
  | { readonly type: 'stopped'; readonly task: number; readonly report?: TaskReport }
  | { readonly type: 'warm'; readonly task: number }
  | { readonly type: 'answer'; readonly id: number; readonly answer: Uint8Array | undefined }
  | { readonly type: 'confirm'; readonly task: number }
  | { readonly type: 'statuses'; readonly statuses: readonly PartitionStatus[] }
  | { readonly type: 'report'; readonly report: ThreadReport }
  | { readonly type: 'log'; readonly level: keyof Log; readonly fields: object; readonly message: string }
  | { readonly type: 'failed'; readonly failure: ThreadFailure }
