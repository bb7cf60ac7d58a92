/** The workflow builder. It only describes steps, and imports nothing heavy; `runner.ts` runs them. */
import { toPositiveMillis } from '../engine/duration.js'
import { UsageError } from '../engine/errors.js'
import { refuseUnknownParams } from '../engine/params.js'
import type { ReplayReport } from '../engine/report.js'
import type { Row } from '../engine/schema.js'
import { checkKeys, checkName, checkWhole } from './checks.js'
import { inOrder } from './graph.js'
import type {
  Action,
  AnyParams,
  BlockTotals,
  FileOptions,
  FileOutput,
  Given,
  ProgramOptions,
  ProgramOutput,
  ReplayOptions,
  ReplaySettings,
  SqlOptions,
  Step,
  StepContext,
  StepNode,
  StepOptions,
  Steps,
  Workflow,
  WorkflowOptions,
} from './types.js'

export interface WorkflowBuilder<P> {
  /** Runs an outside program. Any exit status but 0 fails the step. */
  program(name: string, options: ProgramOptions<P> & StepOptions<P>): Step<ProgramOutput>
  replay(name: string, options: ReplayOptions<P> & StepOptions<P>): Step<ReplayReport>
  /** Runs a function. What it returns is kept in the history, so it must be JSON. */
  call<T>(name: string, options: { run(step: StepContext<P>): T } & StepOptions<P>): Step<Awaited<T>>
  /** Hands a query's rows to `onBlock`. */
  sql<R = Row>(name: string, options: SqlOptions<R, P> & StepOptions<P>): Step<BlockTotals>
  waitForFile(name: string, options: FileOptions<P> & StepOptions<P>): Step<FileOutput>
  /** Runs another workflow's steps within this run. It gives their outputs, by step name. */
  workflow<Inner>(
    name: string,
    options: {
      readonly workflow: Workflow<Inner>
      readonly params?: Given<Partial<NoInfer<Inner>>, P>
    } & StepOptions<P>,
  ): Step<Readonly<Record<string, unknown>>>
}

const WORKFLOW_KEYS = ['description', 'group', 'params', 'lockedParams', 'after', 'schedule', 'overlap', 'overdueAfter']
const STEP_KEYS = ['after', 'afterAny', 'onError', 'recovers', 'when', 'retries', 'backoff', 'timeout']
export const REPLAY_SETTINGS: readonly (keyof ReplaySettings)[] = [
  'in',
  'out',
  'params',
  'rejects',
  'ifExists',
  'inFormat',
  'outFormat',
  'threads',
  'memory',
]
const ACTION_KEYS: Record<Action['kind'], readonly [required: string[], optional: readonly string[]]> = {
  program: [['command'], ['env', 'cwd', 'captureOutput']],
  replay: [['topology'], REPLAY_SETTINGS],
  call: [['run'], []],
  sql: [
    ['connection', 'query', 'onBlock'],
    ['values', 'blockSize', 'parallel', 'beforeBlocks', 'afterBlocks', 'onBlockError'],
  ],
  waitForFile: [['path'], ['every']],
  workflow: [['workflow'], ['params']],
}

/** Declares a workflow. Steps with nothing between them run at the same time. */
export function workflow<P = Record<never, never>>(
  name: string,
  options: WorkflowOptions<P>,
  declareSteps: (w: WorkflowBuilder<P>) => void,
): Workflow<P> {
  checkName('A workflow', name)
  checkKeys(`The second argument of workflow ${name}`, options, WORKFLOW_KEYS)
  if (options.group !== undefined) checkName(`The group of workflow ${name}`, options.group)
  const locked = Object.fromEntries((options.lockedParams ?? []).map((param) => [param, '']))
  refuseUnknownParams(`Workflow ${name}`, Object.keys(options.params ?? {}), locked)
  const steps: StepNode[] = []
  const adder =
    (kind: Action['kind']) =>
    (step: string, given: object): Step<never> => {
      checkName(`A step of workflow ${name}`, step)
      if (steps.some((other) => other.name === step)) {
        throw new UsageError(`Workflow ${name} has two steps named ${step}. Rename one.`)
      }
      steps.push(nodeOf(`Step ${step} of workflow ${name}`, step, kind, given))
      return { name: step }
    }
  declareSteps({
    program: adder('program'),
    replay: adder('replay'),
    call: adder('call'),
    sql: adder('sql'),
    waitForFile: adder('waitForFile'),
    workflow: adder('workflow'),
  })
  if (steps.length === 0) throw new UsageError(`Workflow ${name} has no steps. Add one, such as w.call(...).`)
  return { kind: 'workflow', name, options, steps: inOrder(name, steps) }
}

export function isWorkflow(value: unknown): value is Workflow {
  return (value as Partial<Workflow> | undefined)?.kind === 'workflow'
}

function nodeOf(what: string, name: string, kind: Action['kind'], given: object): StepNode {
  const [required, optional] = ACTION_KEYS[kind]
  checkKeys(what, given, [...required, ...optional, ...STEP_KEYS])
  const missing = required.find((key) => (given as Row)[key] === undefined)
  if (missing) throw new UsageError(`${what} needs the option "${missing}".`)
  const action = { ...given, kind } as Action
  if (action.kind === 'workflow' && !isWorkflow(action.workflow)) {
    throw new UsageError(`${what}: "workflow" must be a workflow. Import its module's default export.`)
  }
  const options: StepOptions<AnyParams> = given
  if (options.recovers && !options.onError) throw new UsageError(`${what} has "recovers", so it needs "onError".`)
  return {
    name,
    action,
    after: namesOf(options.after),
    afterAny: namesOf(options.afterAny),
    onError: namesOf(options.onError),
    recovers: options.recovers ?? false,
    when: options.when,
    retries: checkWhole(`${what}: retries`, options.retries ?? 0, 0, 1000),
    backoff: toPositiveMillis(options.backoff ?? '10s', `${what}: backoff`),
    timeout: options.timeout === undefined ? undefined : toPositiveMillis(options.timeout, `${what}: timeout`),
  }
}

function namesOf(steps: Steps = []): string[] {
  return [steps].flat().map((step) => (typeof step === 'string' ? step : step?.name))
}
