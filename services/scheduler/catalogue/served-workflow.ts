/** A workflow with the settings laid over it and every default filled in. */

import { UsageError } from '../../engine/diagnostics/errors.js'
import type { ParamTexts } from '../../engine/plan/params.js'
import { toLength, toPositiveMillis } from '../../engine/time/duration.js'
import type { ModuleRef } from '../../loader.js'
import { checkChoice, checkKeys } from '../builder/checks.js'
import type { WorkflowOutline } from '../builder/outline.js'
import { textsOf } from '../builder/params.js'
import type { Schedule, Timing } from '../builder/types.js'
import { DEFAULT_STABLE_FOR, type FileWatch } from '../steps/file.js'
import { CronSchedule } from '../time/cron.js'
import type { SchedulerSettings } from './settings.js'

export interface Slots {
  readonly calendar: CronSchedule
  readonly missed: NonNullable<Schedule['missed']>
  readonly grace: number
}

export interface ServedWorkflow extends Pick<WorkflowOutline, 'name' | 'params' | 'awaits'> {
  readonly module: ModuleRef
  readonly description: string | null
  readonly group: string | null
  readonly after: string | null
  readonly onFile: FileWatch | null
  readonly slots: Slots | null
  readonly overlap: NonNullable<Timing['overlap']>
  readonly overdueAfter: number | null
  /** Its parameters in the settings file. */
  readonly settings: ParamTexts
}

export function servedWorkflowOf(
  outline: WorkflowOutline,
  module: ModuleRef,
  settings: SchedulerSettings,
): ServedWorkflow {
  const { name, params, awaits, description = null, group = null, after = null, onFile } = outline
  const what = `Workflow ${name}`
  const own = settings.workflows?.[name] ?? {}
  const { overlap, overdueAfter, schedule } = { ...outline, ...own }
  if (outline.schedule) checkKeys(`${what}: schedule`, outline.schedule)
  return {
    name,
    params,
    awaits,
    module,
    description,
    group,
    after,
    onFile: onFile === undefined ? null : watchOf(`${what}: onFile`, onFile),
    slots: schedule ? slotsOf(`${what}: schedule`, { ...outline.schedule, ...schedule }) : null,
    overlap: checkChoice(`${what}: overlap`, overlap, ['queue', 'skip', 'allow']),
    overdueAfter: overdueAfter === undefined ? null : toPositiveMillis(overdueAfter, `${what}: overdueAfter`),
    settings: textsOf(own.params),
  }
}

function watchOf(what: string, onFile: NonNullable<WorkflowOutline['onFile']>): FileWatch {
  checkKeys(what, onFile, ['path', 'stableFor'])
  const { path, stableFor = DEFAULT_STABLE_FOR } = onFile
  if (typeof path !== 'string' || path === '') throw new UsageError(`${what} needs "path", such as "inbox/*.csv".`)
  return { path, stableFor: toLength(stableFor, `${what}: stableFor`) }
}

function slotsOf(what: string, schedule: Schedule): Slots {
  checkKeys(what, schedule, ['cron', 'zone', 'missed', 'grace'])
  if (typeof schedule.cron !== 'string') throw new UsageError(`${what} needs "cron", such as "30 2 * * *".`)
  return {
    calendar: new CronSchedule(schedule.cron, schedule.zone ?? 'UTC', what),
    missed: checkChoice(`${what}: missed`, schedule.missed, ['all', 'latest', 'skip']),
    grace: toPositiveMillis(schedule.grace ?? '30s', `${what}: grace`),
  }
}
