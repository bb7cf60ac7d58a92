/** A workflow with the settings laid over it and every default filled in. */
import { toPositiveMillis } from '../engine/duration.js'
import { UsageError } from '../engine/errors.js'
import { type ParamTexts, refuseUnknownParams, resolveParam } from '../engine/params.js'
import type { ModuleRef } from '../loader.js'
import { Calendar } from './calendar.js'
import { checkChoice, checkKeys } from './checks.js'
import { textsOf } from './params.js'
import type { Settings } from './settings.js'
import type { Schedule, Timing, Workflow } from './types.js'

export interface Slots {
  readonly calendar: Calendar
  readonly missed: NonNullable<Schedule['missed']>
  readonly grace: number
}

export interface Entry {
  readonly workflow: Workflow
  readonly module: ModuleRef
  readonly group: string | null
  readonly slots: Slots | null
  readonly overlap: NonNullable<Timing['overlap']>
  readonly overdueAfter: number | null
  readonly params: ParamTexts
}

export function entryOf(workflow: Workflow, module: ModuleRef, settings: Settings): Entry {
  const { name, options } = workflow
  const what = `Workflow ${name}`
  const own = settings.workflows?.[name] ?? {}
  const { overlap, overdueAfter, schedule } = { ...options, ...own }
  const params = textsOf(own.params)
  const declared = options.params ?? {}
  refuseUnknownParams(what, Object.keys(declared), params)
  for (const param of Object.keys(params)) resolveParam(param, declared[param], params)
  if (options.schedule) checkKeys(`${what}: schedule`, options.schedule)
  return {
    workflow,
    module,
    group: options.group ?? null,
    slots: schedule ? slotsOf(`${what}: schedule`, { ...options.schedule, ...schedule }) : null,
    overlap: checkChoice(`${what}: overlap`, overlap, ['queue', 'skip', 'allow']),
    overdueAfter: overdueAfter === undefined ? null : toPositiveMillis(overdueAfter, `${what}: overdueAfter`),
    params,
  }
}

function slotsOf(what: string, schedule: Schedule): Slots {
  checkKeys(what, schedule, ['cron', 'zone', 'missed', 'grace'])
  if (typeof schedule.cron !== 'string') throw new UsageError(`${what} needs "cron", such as "30 2 * * *".`)
  return {
    calendar: new Calendar(schedule.cron, schedule.zone ?? 'UTC', what),
    missed: checkChoice(`${what}: missed`, schedule.missed, ['all', 'latest', 'skip']),
    grace: toPositiveMillis(schedule.grace ?? '30s', `${what}: grace`),
  }
}
