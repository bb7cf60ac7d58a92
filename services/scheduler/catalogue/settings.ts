/** The settings file: what an operator changes without touching a workflow's code. */
import { readFileSync } from 'node:fs'
import { messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import { checkKeys, checkWhole } from '../builder/checks.js'
import type { ParamValues, Timing } from '../builder/types.js'

export interface SchedulerSettings {
  /** Across all schedulers on one history. */
  readonly maxRuns?: number
  readonly groups?: Readonly<Record<string, { readonly maxRuns: number }>>
  readonly workflows?: Readonly<Record<string, Timing & { readonly params?: ParamValues }>>
}

export const DEFAULT_MAX_RUNS = 4
const MOST_RUNS = 1000

export function readSettings(path: string | undefined): SchedulerSettings {
  if (path === undefined) return {}
  let settings: SchedulerSettings
  try {
    settings = JSON.parse(readFileSync(path, 'utf8'))
  } catch (error) {
    throw new UsageError(`Cannot read the settings in ${path}, which must be JSON: ${messageOf(error)}`)
  }
  checkKeys(path, settings, ['maxRuns', 'groups', 'workflows'])
  const { maxRuns = DEFAULT_MAX_RUNS, groups = {}, workflows = {} } = settings
  checkWhole(`${path}: maxRuns`, maxRuns, 0, MOST_RUNS)
  checkKeys(`${path}: groups`, groups)
  for (const [name, group] of Object.entries(groups)) {
    checkKeys(`${path}: group ${name}`, group, ['maxRuns'])
    checkWhole(`${path}: group ${name}: maxRuns`, group.maxRuns, 0, MOST_RUNS)
  }
  checkKeys(`${path}: workflows`, workflows)
  for (const [name, own] of Object.entries(workflows)) {
    checkKeys(`${path}: workflow ${name}`, own, ['schedule', 'overlap', 'overdueAfter', 'params'])
    checkKeys(`${path}: workflow ${name}: schedule`, own.schedule ?? {})
    checkKeys(`${path}: workflow ${name}: params`, own.params ?? {})
    const nested = Object.entries(own.params ?? {}).find(([, value]) => typeof value === 'object')
    if (nested) throw new UsageError(`${path}: workflow ${name}: ${nested[0]} must be text, a number, true or false.`)
  }
  return settings
}
