/** What a stage's stored state depends on. A plan can go on with the state only if all of it is the same. */
import { formatDuration } from '../time/duration.js'
import { describeWindow } from '../time/windows.js'
import type { Stage } from './plan.js'
import type { JoinReach, KeyedStep, SortField, SourceStep } from './steps.js'

/** Each entry is something that a user can recognise in their topology. The texts are stored: never reword them. */
export type StateShape = Readonly<Record<string, string>>

export function shapeOfSource({ operator, time, tableKey }: SourceStep): StateShape {
  const timeText = typeof time === 'function' ? 'a function' : time === undefined ? 'none' : `field ${time}`
  return { operator, time: timeText, key: tableKey?.join(', ') ?? 'none' }
}

export function shapeOfStage({ step, kind, origins }: Stage): StateShape {
  const key = step.keys.map((fields) => fields.join(', ')).join(' = ')
  const input = origins.map((ids) => ids.toSorted().join(' + ')).join(', ')
  return { operator: step.operator, 'way of running': kind, key, input, ...settingsOf(step) }
}

function settingsOf(step: KeyedStep): StateShape {
  if ('traits' in step) return step.traits.settings
  switch (step.kind) {
    case 'aggregate':
      return {
        window: step.window ? `${describeWindow(step.window)}${step.early ? ', early' : ''}` : 'none',
        aggregates: step.aggregations.map(({ kind, field }) => (field ? `${kind}(${field})` : kind)).join(', '),
      }
    case 'join':
      return { reach: describeReach(step.reach) }
    case 'sort':
      return { order: describeOrder(step.by), limit: String(step.limit) }
    case 'groups':
      return { window: step.window ? describeWindow(step.window) : 'none' }
    case 'tableJoin':
      return { 'keys of its tables': step.inputKeys.map((fields) => fields.join(', ')).join(' and ') }
    case 'top':
      return { count: step.ofTable ? String(step.count) : `${step.count} of a stream`, order: describeOrder(step.by) }
    default:
      return {}
  }
}

export function describeOrder(by: readonly SortField[]): string {
  return by.map(({ field, sign }) => (sign < 0 ? `-${field}` : field)).join(', ')
}

function describeReach(reach: JoinReach): string {
  switch (reach.kind) {
    case 'interval':
      return `${formatDuration(reach.lower)} to ${formatDuration(reach.upper)}`
    case 'asOf':
      return `as of its time, ties ${reach.ties}`
    case 'reference':
      return 'reference table'
    case 'window':
      return reach.window ? describeWindow(reach.window) : 'whole input'
  }
}

/** Says how two shapes differ, or nothing if they do not. */
export function shapeChanges(stored: StateShape, wanted: StateShape): string[] {
  const names = stored.operator === wanted.operator ? Object.keys(wanted) : ['operator']
  return names
    .filter((name) => stored[name] !== wanted[name])
    .map((name) => `its ${name} was "${stored[name]}" and is "${wanted[name]}"`)
}
