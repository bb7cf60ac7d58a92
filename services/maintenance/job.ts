/**
 * What `snapshot`, `rescale` and `rebuild` begin with. They work on a job from outside, through its topics, and only
 * with the topology that fits it. `stream/snapshots/move-state.ts` says why one that is killed leaves a whole job.
 */

import type { Topology } from '../engine/builder/topology.js'
import { TidemarkError, UsageError } from '../engine/diagnostics/errors.js'
import { silentLog } from '../engine/diagnostics/log.js'
import { checkPlan } from '../engine/plan/checks.js'
import type { Plan } from '../engine/plan/plan.js'
import type { MessageSettings } from '../formats/messages/settings.js'
import { Cluster } from '../kafka/index.js'
import { loadPlan, type Program, programOf } from '../program.js'
import { defaultMemory, LEAST_MEMORY } from '../store/memory.js'
import { type DeployedJob, deployedJob } from '../stream/job/deployed-job.js'
import { checkAppId } from '../stream/job/internal-topics.js'
import { JOB_FORMAT } from '../stream/job/job-record.js'
import { inWorkspace, StateMeter, type StateWorkspace } from '../stream/snapshots/progress.js'
import type { MaintenanceOptions } from './options.js'

export interface Maintained extends DeployedJob {
  readonly program: Program
  readonly plan: Plan
  readonly messages: MessageSettings
}

export async function maintaining<T>(
  topology: string | Topology,
  options: MaintenanceOptions,
  work: (job: Maintained, workspace: StateWorkspace) => Promise<T>,
): Promise<T> {
  const { kafka, registry, memory = defaultMemory(), log = silentLog, signal = new AbortController().signal } = options
  if (memory < LEAST_MEMORY) throw new UsageError(`--memory must be at least ${LEAST_MEMORY / 2 ** 20}m.`)
  const meter = new StateMeter(signal, options.onProgress)
  const program = await programOf(topology, options.params)
  const plan = await loadPlan(program)
  const appId = checkAppId(options.appId ?? plan.name)
  const cluster = await Cluster.connect(kafka, { log, signal })
  try {
    const record = await deployedJob(cluster, appId, signal)
    if (record.mode === 'bounded') throw new TidemarkError(`Job "${appId}" is a bounded run, whose state cannot go on.`)
    if (record.format < JOB_FORMAT)
      throw new TidemarkError(`Job "${appId}" is of an earlier release. Run it with this one first.`)
    checkPlan(plan, 'live')
    const job = { cluster, appId, record, signal, program, plan, messages: { registry } }
    return await inWorkspace(memory, meter, (workspace) => work(job, workspace))
  } finally {
    cluster.close()
  }
}
