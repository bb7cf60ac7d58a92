import type { Topology } from '../engine/builder/topology.js'
import { UsageError } from '../engine/diagnostics/errors.js'
import { refuseOtherPlan } from '../stream/job/deployed-job.js'
import { MOST_TASKS } from '../stream/settings.js'
import { capture } from '../stream/snapshots/capture.js'
import { deleteOtherTopics, holdingStill, moveState } from '../stream/snapshots/move-state.js'
import { maintaining } from './job.js'
import type { MaintenanceOptions } from './options.js'

/**
 * What `rescale()` takes.
 *
 * @example
 * const options: RescaleOptions = { kafka: { brokers: ['localhost:9092'] }, tasks: 12 }
 */
export interface RescaleOptions extends MaintenanceOptions {
  readonly tasks: number
}

/**
 * What `rescale()` did.
 *
 * @example
 * const { tasksBefore, tasks }: RescaleReport = await rescale('revenue', { kafka, tasks: 12 })
 */
export interface RescaleReport {
  readonly appId: string
  readonly tasksBefore: number
  readonly tasks: number
  readonly seconds: number
}

export async function rescale(topology: string | Topology, options: RescaleOptions): Promise<RescaleReport> {
  const { tasks } = options
  if (!(Number.isInteger(tasks) && tasks >= 1 && tasks <= MOST_TASKS))
    throw new UsageError(`A job has from 1 to ${MOST_TASKS} tasks, not ${tasks}.`)
  return maintaining(topology, options, async (job, workspace) => {
    const { appId, plan, messages, record } = job
    await refuseOtherPlan(job, plan, messages)
    // The same command may have been killed just after its move.
    if (tasks === record.taskCount) await deleteOtherTopics(job)
    else {
      await holdingStill(job, async (held) => {
        const { description, ...captured } = await capture(held, plan, workspace)
        const generation = held.record.generation + 1
        const move = { ...captured, plan, description: { ...description, generation }, isListed: () => false }
        await moveState(held, { ...move, record: { ...held.record, generation, taskCount: tasks } }, workspace)
      })
    }
    return { appId, tasksBefore: record.taskCount, tasks, seconds: workspace.meter.seconds }
  })
}
