/** The workflow builder. It only describes steps, and imports nothing heavy; `run/run-workflow.ts` runs them. */

import { UsageError } from '../../engine/diagnostics/errors.js'
import { refuseUnknownParams } from '../../engine/plan/params.js'
import type { Row } from '../../engine/records/schema.js'
import type { ReplayReport } from '../../engine/reports/job.js'
import { toLength, toPositiveMillis } from '../../engine/time/duration.js'
import { checkKeys, checkWhole, checkWorkflowName } from './checks.js'
import { inOrder } from './graph.js'
import type {
  Action,
  ActionOf,
  AnyParams,
  BlockTotals,
  FileSensorOptions,
  FileSensorOutput,
  Given,
  MailOptions,
  ProgramOptions,
  ProgramOutput,
  QueryOptions,
  ReplaySettings,
  ReplayStepOptions,
  SensorOptions,
  SqlOptions,
  Step,
  StepContext,
  StepNode,
  StepOptions,
  Steps,
  Workflow,
  WorkflowOptions,
  WorkOptions,
} from './types.js'

/**
 * What a workflow's function is given, to declare its steps.
 *
 * @example
 * const addBackup = (w: WorkflowBuilder<unknown>) => w.program('backup', { command: ['./backup.sh'] })
 */
export interface WorkflowBuilder<P> {
  /**
   * Runs an outside program. Any exit status but 0 fails the step.
   *
   * @example
   * w.program('fetch', { command: (run) => ['./fetch.sh', run.date], secrets: ['SHOP_TOKEN'], retries: 3 })
   */
  program(name: string, options: ProgramOptions<P> & WorkOptions<P>): Step<ProgramOutput>
  /**
   * Replays a topology, and gives its report.
   *
   * @example
   * w.replay('sum', { topology: 'revenue', in: { orders: 'in/*.csv' }, out: (run) => ({ revenue: `out/${run.date}.csv` }) })
   */
  replay(name: string, options: ReplayStepOptions<P> & WorkOptions<P>): Step<ReplayReport>
  /**
   * Runs a function. What it returns is kept in the history, so it must be JSON.
   *
   * @example
   * w.call('count', { run: async (step) => (await step.query('shop', 'SELECT id FROM carts')).length })
   */
  call<T>(name: string, options: { run(step: StepContext<P>): T } & WorkOptions<P>): Step<Awaited<T>>
  /**
   * Runs a query, and hands its rows to `onBlock` a block at a time.
   *
   * @example
   * w.sql<{ id: number }>('invoice', {
   *   connection: 'shop',
   *   query: 'SELECT id FROM orders',
   *   resumeBy: 'id',
   *   onBlock: (rows, step) => step.count('invoiced', rows.length),
   * })
   */
  sql<R = Row>(name: string, options: SqlOptions<R, P> & WorkOptions<P>): Step<BlockTotals>
  /**
   * Sends one message through the server in TIDEMARK_SMTP_URL.
   *
   * @example
   * w.mail('send', { to: 'sales@example.com', subject: (run) => `Revenue of ${run.date}`, attachments: ['revenue.xlsx'] })
   */
  mail(name: string, options: MailOptions<P> & WorkOptions<P>): Step<{ readonly messageId: string }>
  /**
   * Waits until there are files, and they have stopped changing.
   *
   * @example
   * w.waitForFile('delivered', { path: (run) => `in/${run.date}/*.csv`, timeout: '6h' })
   */
  waitForFile(name: string, options: FileSensorOptions<P> & StepOptions<P>): Step<FileSensorOutput>
  /**
   * Waits until a query gives a row whose first value is not null, false or 0.
   *
   * @example
   * w.waitForSql('closed', { connection: 'shop', query: 'SELECT closed FROM days WHERE day = $1', values: (run) => [run.date] })
   */
  waitForSql(name: string, options: QueryOptions<P> & SensorOptions & StepOptions<P>): Step<null>
  /**
   * Waits until the named workflow has succeeded for the whole of this run's interval.
   *
   * @example
   * w.waitForWorkflow('loaded', { workflow: 'hourly-load', timeout: '2h' })
   */
  waitForWorkflow(name: string, options: { readonly workflow: string } & SensorOptions & StepOptions<P>): Step<null>
  /**
   * Waits until `check` gives something truthy, which is the step's output.
   *
   * @example
   * w.waitUntil('up', { check: async ({ signal }) => (await fetch('https://shop.example.com', { signal })).ok, every: '1m' })
   */
  waitUntil<T>(
    name: string,
    options: { check(step: StepContext<P>): T } & SensorOptions & StepOptions<P>,
  ): Step<Exclude<NonNullable<Awaited<T>>, false>>
  /**
   * Runs the steps that `each` declares for every item. It gives the outputs of the step that `each` returns.
   *
   * @example
   * w.forEach('shops', { items: ['paris', 'lyon'], each: (w, shop) => w.program('fetch', { command: ['./fetch.sh', shop] }) })
   */
  forEach<Item, T = null>(
    name: string,
    options: {
      /** JSON, up to 1,000 items. */
      readonly items: Given<readonly Item[], P>
      /** Items worked on at once, 4 by default. */
      readonly parallel?: Given<number, P>
      // biome-ignore lint/suspicious/noConfusingVoidType: a function that returns nothing is not one that returns undefined.
      each(w: WorkflowBuilder<P>, item: Item): Step<T> | void
    } & StepOptions<P>,
  ): Step<readonly T[]>
  /**
   * Runs another workflow's steps within this run. It gives their outputs, by step name.
   *
   * @example
   * const backup = workflow('backup', {}, (w) => w.program('dump', { command: ['./backup.sh'] }))
   * w.workflow('back-up-first', { workflow: backup })
   */
  workflow<Inner>(
    name: string,
    options: {
      readonly workflow: Workflow<Inner>
      readonly params?: Given<Partial<NoInfer<Inner>>, P>
    } & StepOptions<P>,
  ): Step<Readonly<Record<string, unknown>>>
}

const WORKFLOW_KEYS = [
  'description',
  'group',
  'params',
  'lockedParams',
  'after',
  'onFile',
  'schedule',
  'overlap',
  'overdueAfter',
]
const STEP_KEYS = ['after', 'afterAny', 'onError', 'recovers', 'when', 'retries', 'backoff', 'timeout']
export const REPLAY_SETTINGS: readonly (keyof ReplaySettings)[] = [
  'in',
  'out',
  'params',
  'fromState',
  'saveState',
  'newRows',
  'dropState',
  'keepState',
  'rejects',
  'ifExists',
  'inFormat',
  'outFormat',
  'threads',
  'memory',
]
const ACTION_KEYS: Record<Action['kind'], readonly [required: string[], optional: readonly string[]]> = {
  program: [['command'], ['env', 'secrets', 'cwd', 'captureOutput', 'repeatable']],
  replay: [['topology'], [...REPLAY_SETTINGS, 'slice', 'repeatable']],
  call: [['run'], ['repeatable']],
  sql: [
    ['connection', 'query', 'onBlock'],
    [
      'values',
      'blockSize',
      'parallel',
      'maxFailedBlocks',
      'resumeBy',
      'beforeBlocks',
      'afterBlocks',
      'onBlockError',
      'repeatable',
    ],
  ],
  mail: [
    ['to', 'subject'],
    ['from', 'text', 'attachments', 'repeatable'],
  ],
  waitForFile: [['path'], ['marker', 'stableFor', 'acceptOld', 'every']],
  waitForSql: [
    ['connection', 'query'],
    ['values', 'every'],
  ],
  waitForWorkflow: [['workflow'], ['every']],
  waitUntil: [['check'], ['every']],
  workflow: [['workflow'], ['params']],
  forEach: [['items', 'each'], ['parallel']],
}

/**
 * Declares a workflow. Steps with nothing between them run at the same time.
 *
 * @example
 * export default workflow('nightly', { schedule: { cron: '30 2 * * *' } }, (w) => {
 *   const fetched = w.program('fetch', { command: ['./fetch.sh'] })
 *   w.replay('sum', { after: fetched, topology: 'revenue', in: { orders: 'in' }, out: { revenue: 'revenue.csv' } })
 * })
 */
export function workflow<P = Record<never, never>>(
  name: string,
  options: WorkflowOptions<P>,
  declareSteps: (w: WorkflowBuilder<P>) => void,
): Workflow<P> {
  checkWorkflowName('A workflow', name)
  checkKeys(`The second argument of workflow ${name}`, options, WORKFLOW_KEYS)
  if (options.group !== undefined) checkWorkflowName(`The group of workflow ${name}`, options.group)
  const locked = Object.fromEntries((options.lockedParams ?? []).map((param) => [param, '']))
  refuseUnknownParams(`Workflow ${name}`, Object.keys(options.params ?? {}), locked)
  return { kind: 'workflow', name, options, steps: stepsOf(name, declareSteps).steps }
}

/** `owner` names the workflow in errors. */
function stepsOf<P>(
  owner: string,
  declare: (w: WorkflowBuilder<P>) => unknown,
): ReturnType<ActionOf<'forEach'>['stepsFor']> {
  const steps: StepNode[] = []
  const adder =
    (kind: Action['kind']) =>
    (step: string, given: object): Step<never> => {
      checkWorkflowName(`A step of workflow ${owner}`, step)
      if (steps.some((other) => other.name === step)) {
        throw new UsageError(`Workflow ${owner} has two steps named ${step}. Rename one.`)
      }
      steps.push(nodeOf(owner, step, kind, given))
      return { name: step }
    }
  const kinds = Object.keys(ACTION_KEYS) as Action['kind'][]
  const builder = Object.fromEntries(kinds.map((kind) => [kind, adder(kind)]))
  const result = declare(builder as Record<Action['kind'], ReturnType<typeof adder>>) as Step | undefined
  if (steps.length === 0) throw new UsageError(`Workflow ${owner} has no steps. Add one, such as w.call(...).`)
  return { steps: inOrder(owner, steps), result: result?.name }
}

export function isWorkflow(value: unknown): value is Workflow {
  return (value as Partial<Workflow> | undefined)?.kind === 'workflow'
}

function actionOf(what: string, path: string, kind: Action['kind'], given: Row): Action {
  const [required, optional] = ACTION_KEYS[kind]
  checkKeys(what, given, [...required, ...optional, ...STEP_KEYS])
  const missing = required.find((key) => given[key] === undefined)
  if (missing) throw new UsageError(`${what} needs the option "${missing}".`)
  const action = { ...given, kind } as Action
  if ('every' in action) toPositiveMillis(action.every ?? 1, `${what}: every`)
  if ('stableFor' in action) toLength(action.stableFor ?? 0, `${what}: stableFor`)
  if (action.kind === 'waitForWorkflow') checkWorkflowName(`${what}: the workflow to wait for`, action.workflow)
  if (action.kind === 'workflow' && !isWorkflow(action.workflow)) {
    throw new UsageError(`${what}: "workflow" must be a workflow. Import its module's default export.`)
  }
  if (action.kind === 'program' && !(Array.isArray(action.secrets ?? []) && (action.secrets ?? []).every(isVariable))) {
    throw new UsageError(`${what}: "secrets" must be a list of variables' names, such as ['TIDEMARK_CONNECTION_SHOP'].`)
  }
  if (action.kind !== 'forEach') return action
  const each = given.each as (w: WorkflowBuilder<AnyParams>, item: unknown) => unknown
  return { ...action, stepsFor: (item) => stepsOf<AnyParams>(path, (w) => each(w, item)) }
}

function isVariable(name: unknown): boolean {
  return typeof name === 'string' && /^[A-Za-z_]\w*$/.test(name)
}

function nodeOf(owner: string, name: string, kind: Action['kind'], given: object): StepNode {
  const what = `Step ${name} of workflow ${owner}`
  const action = actionOf(what, `${owner}/${name}`, kind, given as Row)
  const options: WorkOptions<AnyParams> = given
  if (typeof (options.repeatable ?? false) !== 'boolean') throw new UsageError(`${what}: repeatable is true or false.`)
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
    repeatable: options.repeatable,
  }
}

function namesOf(steps: Steps = []): string[] {
  return [steps].flat().map((step) => (typeof step === 'string' ? step : step?.name))
}
