import type { Plan } from '../engine/plan/plan.js'
import type { MessageSettings } from '../formats/messages/settings.js'
import type { Program } from '../program.js'
import type { DeployedJob } from '../stream/job/deployed-job.js'

export interface Audit extends DeployedJob {
  readonly program: Program
  readonly plan: Plan
  readonly messages: MessageSettings
  /** Results before this event time are not compared. */
  readonly from?: number
  /** Where the snapshot that the job began from is now, if it has been moved. */
  readonly fromState?: string
  /** In bytes. */
  readonly memory: number
}
