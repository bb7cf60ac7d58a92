import type { PlanOutline } from '../reports/job.js'
import { formatDuration } from '../time/duration.js'
import { describeWindow } from '../time/windows.js'
import type { Plan } from './plan.js'
import { describeOrder } from './state-shape.js'
import { isKeyed } from './step-queries.js'
import type { JoinReach, Step } from './steps.js'

export function outlineOf(plan: Plan): PlanOutline {
  return {
    topology: plan.name,
    steps: plan.steps.map((step) => ({
      id: step.id,
      operator: step.operator,
      detail: detailsOf(step).filter(Boolean).join(', '),
      inputs: step.inputs,
      stateful: isKeyed(step),
      waitsForTime: plan.stages.some((stage) => stage.step === step && stage.timeDependent),
      keyFields: isKeyed(step) ? step.keys[0] : [],
    })),
  }
}

const lasting = (label: string, millis: number | undefined): string | undefined =>
  millis === undefined || millis === Infinity ? undefined : `${label} ${formatDuration(millis)}`

function detailsOf(step: Step): (string | undefined)[] {
  const by = isKeyed(step) && step.keys[0].length > 0 ? `by ${step.keys[0].join(' and ')}` : undefined
  if ('traits' in step) return [by, ...step.traits.details]
  switch (step.kind) {
    case 'source':
      return [
        step.schema?.avro.name,
        typeof step.time === 'string' ? `time ${step.time}` : '',
        lasting('grace', step.grace),
      ]
    case 'sink':
      return [step.schema?.avro.name]
    case 'aggregate':
    case 'groups':
      return [by, step.window && describeWindow(step.window)]
    case 'join':
      return [by, ...detailsOfReach(step.reach)]
    case 'latest':
    case 'tableAggregate':
    case 'tableJoin':
    case 'rekey':
      return [by]
    case 'top':
      return [by, `first ${step.count} by ${describeOrder(step.by)}`]
    case 'sort':
      return [describeOrder(step.by), step.limit < Infinity ? `first ${step.limit}` : '']
    case 'call':
      return [`${step.concurrency} at a time`]
    case 'convert':
      return Object.keys(step.types)
    default:
      return []
  }
}

function detailsOfReach(reach: JoinReach): (string | undefined)[] {
  switch (reach.kind) {
    case 'interval':
      return [`within ${formatDuration(reach.lower)} to ${formatDuration(reach.upper)}`]
    case 'asOf':
      return ['as of its time', lasting('max age', reach.maxAge)]
    case 'reference':
      return [reach.final ? 'final rows' : 'reference table']
    case 'window':
      return [reach.window ? describeWindow(reach.window) : 'whole input']
  }
}
