/** Steps with steps inside them: another workflow, or a few steps for each item of a list. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { checkWhole } from '../builder/checks.js'
import { resolveParams } from '../builder/params.js'
import type { Action, ActionOf, AnyParams, StepContext, StepNode } from '../builder/types.js'
import { Deferred } from '../run/deferral.js'
import type { StoredStep } from '../run/journal.js'
import { CutOffError, type Result, type RunOutcome, type RunScope } from '../run/scope.js'
import { given } from '../run/step-context.js'
import { byName, continueSteps, planSteps, type StepsByName, stepsUnder } from '../run/step-plan.js'
import { storable } from './output.js'
import { deadlineOf, withSignal } from './timeout.js'

type Nesting = ActionOf<'workflow' | 'forEach'>
type RunSteps = (scope: RunScope) => Promise<RunOutcome>

interface Attempt {
  /** With the attempt's signal and deadline. */
  readonly scope: RunScope
  readonly step: StepNode
  readonly name: string
  readonly context: StepContext<AnyParams>
  /** It starts at the inner steps that failed. */
  readonly isRetry: boolean
  readonly runSteps: RunSteps
}

const MOST_ITEMS = 1000
const MOST_ERRORS_NAMED = 10

export function isNesting(action: Action): action is Nesting {
  return action.kind === 'workflow' || action.kind === 'forEach'
}

export function runNested(
  outer: RunScope,
  step: StepNode,
  action: Nesting,
  isNew: boolean,
  runSteps: RunSteps,
): Promise<Result> {
  const deadline = deadlineOf(outer, step)
  const left = step.timeout === undefined ? undefined : deadline - outer.setting.clock.now()
  return withSignal(outer, step, left, (context) => {
    const scope = { ...outer, signal: context.signal, deadline: Math.min(outer.deadline, deadline) }
    const isRetry = isNew && context.attempt > 1
    const attempt = { scope, step, name: outer.prefix + step.name, context, isRetry, runSteps }
    return action.kind === 'workflow' ? runInner(attempt, action) : runItems(attempt, action)
  })
}

async function runInner(attempt: Attempt, { workflow, params }: ActionOf<'workflow'>): Promise<Result> {
  const { scope, name, context } = attempt
  const { journal } = scope
  const prefix = `${name}/`
  if (attempt.isRetry) for (const step of planSteps(workflow, prefix, journal.steps)) journal.put(step)
  const values = resolveParams(workflow, {}, given(params, context))
  const outcome = await attempt.runSteps({ ...scope, workflow, prefix, params: values, list: undefined })
  const outputs = workflow.steps.map((step) => [step.name, journal.get(prefix + step.name).output])
  return { ...resultOf(attempt, [outcome]), output: Object.fromEntries(outputs) }
}

async function runItems(attempt: Attempt, action: ActionOf<'forEach'>): Promise<Result> {
  const { scope, step, name, context } = attempt
  const { journal } = scope
  const parallel = checkWhole('parallel', given(action.parallel, context) ?? 4, 1, MOST_ITEMS)
  // Once the items are recorded they are the list, whatever the function would give now.
  const own = groupsUnder(journal.steps, name)
  const texts = own.length > 0 ? own.map(({ item }) => item) : itemsOf(attempt, action)
  const inherited = journal.get(name).progress.keepsItems ? groupsUnder(scope.earlier, name) : []

  const items = texts.map((item, index) => {
    const prefix = `${name}/${index + 1}/`
    const { steps, result } = action.stepsFor(JSON.parse(item))
    const workflow = { ...scope.workflow, steps }
    const earlier = takeGroup(inherited, item, prefix)
    const before = own[index]?.steps ?? earlier
    const goesOn = own.length > 0 && !attempt.isRetry
    const records = goesOn ? continueSteps(workflow, prefix, before) : planSteps(workflow, prefix, byName(before))
    return {
      item,
      result,
      records,
      scope: { ...scope, workflow, prefix, earlier: byName(earlier), list: { scope, step } },
    }
  })
  for (const { item, records } of items) {
    for (const record of records) journal.put({ ...record, item: record.item ?? item })
  }
  journal.change(name, { counts: { items: items.length } })

  const outcomes: RunOutcome[] = []
  const queue = items.entries()
  async function lane(): Promise<void> {
    for (const [index, item] of queue) {
      outcomes[index] = await attempt.runSteps(item.scope)
      // An item that waits keeps its lane.
      if (outcomes[index].status === 'waiting') return
    }
  }
  await Promise.all(Array.from({ length: parallel }, lane))
  const output = items.map(({ result, scope: { prefix } }) => journal.steps.get(prefix + result)?.output ?? null)
  return { ...resultOf(attempt, outcomes), output }
}

/** As JSON. */
function itemsOf({ scope, context }: Attempt, action: ActionOf<'forEach'>): string[] {
  const items = given(action.items, context)
  if (!Array.isArray(items)) throw new TidemarkError('Its "items" must give a list. Have an earlier step return one.')
  if (items.length > MOST_ITEMS) {
    throw new TidemarkError(`Its list has ${items.length} items, and may have ${MOST_ITEMS}. Make each item a batch.`)
  }
  return (storable(items, scope.setting.secrets, 'list') as unknown[]).map((item) => JSON.stringify(item))
}

/** One item's records. */
interface Group {
  readonly item: string
  readonly prefix: string
  readonly steps: StoredStep[]
}

function groupsUnder(steps: StepsByName, list: string): Group[] {
  const groups: Group[] = []
  for (const step of stepsUnder(steps, list)) {
    const number = Number.parseInt(step.name.slice(list.length + 1), 10)
    groups[number - 1] ??= { item: step.item as string, prefix: `${list}/${number}/`, steps: [] }
    groups[number - 1].steps.push(step)
  }
  return groups
}

/** Takes what an earlier run did for `item`, which may have had another place in the list. */
function takeGroup(groups: Group[], item: string, prefix: string): StoredStep[] {
  const index = groups.findIndex((group) => group.item === item)
  if (index < 0) return []
  const [group] = groups.splice(index, 1)
  const moved = (name: string): string => prefix + name.slice(group.prefix.length)
  return group.steps.map((step) => ({
    ...step,
    name: moved(step.name),
    after: step.after.map(moved),
    onError: step.onError.map(moved),
  }))
}

function resultOf({ scope, name }: Attempt, outcomes: readonly RunOutcome[]): Result {
  scope.signal.throwIfAborted()
  const errors: string[] = []
  for (const outcome of outcomes) {
    if (outcome.status === 'waiting') throw new Deferred()
    if (outcome.error) errors.push(outcome.error)
  }
  const unnamed = errors.splice(MOST_ERRORS_NAMED).length
  const error = [...errors, ...(unnamed > 0 ? [`And ${unnamed} more items.`] : [])].join('\n') || null
  if (outcomes.every(({ status }) => status === 'succeeded' || status === 'partial')) {
    return { status: error ? 'partial' : 'succeeded', error }
  }
  const cutOff = stepsUnder(scope.journal.steps, name).some(({ status }) => status === 'interrupted')
  throw new (cutOff ? CutOffError : TidemarkError)(error ?? 'A step inside it was cancelled.')
}
