/** One attempt at each kind of step but a sub-workflow, which the runner unfolds itself. */
import { toPositiveMillis } from '../../engine/duration.js'
import { checkWhole } from '../checks.js'
import type { Scope } from '../context.js'
import type { Result } from '../runner.js'
import type { Action, AnyParams, Given, ReplaySettings, RunContext, StepContext } from '../types.js'
import { REPLAY_SETTINGS } from '../workflow.js'
import { workInBlocks } from './blocks.js'
import { waitForFile } from './file.js'
import { runProgram } from './program.js'

type Of<Kind> = Extract<Action, { kind: Kind }>
type Context = StepContext<AnyParams>

export function given<T>(value: Given<T, AnyParams>, run: RunContext<AnyParams>): T {
  return typeof value === 'function' ? (value as (run: RunContext<AnyParams>) => T)(run) : value
}

export async function perform(
  action: Exclude<Action, Of<'workflow'>>,
  step: Context,
  scope: Scope,
  name: string,
): Promise<Result> {
  const { signal } = step
  const { clock } = scope.setting
  const succeeded = (output: unknown): Result => ({ status: 'succeeded', output })
  switch (action.kind) {
    case 'call':
      return succeeded(await action.run(step))
    case 'program':
      return succeeded(
        await runProgram({
          command: given(action.command, step),
          env: given(action.env, step) ?? {},
          cwd: given(action.cwd, step),
          captureOutput: action.captureOutput ?? false,
          write: (text) => scope.journal.append(name, text),
          signal,
          clock,
        }),
      )
    case 'waitForFile': {
      const path = given(action.path, step)
      step.log(`Waiting for ${path}`)
      return succeeded(await waitForFile(path, toPositiveMillis(action.every ?? '1s', 'every'), clock, signal))
    }
    case 'replay':
      return succeeded(await replay(action, step, scope))
    case 'sql':
      return query(action, step, scope, name)
  }
}

async function replay(action: Of<'replay'>, step: Context, { setting }: Scope): Promise<unknown> {
  const settings: ReplaySettings = Object.fromEntries(
    REPLAY_SETTINGS.map((key) => [key, given<unknown>(action[key], step)]),
  )
  const report = await setting.replay(action.topology, { ...settings, signal: step.signal })
  for (const { read, rejected } of report.sources) {
    step.count('read', read)
    if (rejected > 0) step.count('rejected', rejected)
  }
  for (const { name, written } of report.sinks) {
    step.count('written', written)
    step.log(`Wrote ${written} rows to ${settings.out?.[name] ?? name}`)
  }
  return report
}

async function query(action: Of<'sql'>, step: Context, { setting, journal }: Scope, name: string): Promise<Result> {
  const size = checkWhole('blockSize', given(action.blockSize, step) ?? 100, 1, 1_000_000)
  const parallel = checkWhole('parallel', given(action.parallel, step) ?? 1, 1, 1000)
  const rows = setting.databases.stream(
    given(action.connection, step),
    action.query,
    given(action.values, step) ?? [],
    step.signal,
  )
  let firstError: string | undefined
  const totals = await workInBlocks(
    rows,
    {
      ...action,
      size,
      parallel,
      recordFailure(block) {
        firstError ??= block.error
        return journal.saveFailedBlock({ step: name, attempt: step.attempt, ...block })
      },
    },
    step,
  )
  if (totals.failedBlocks === 0) return { status: 'succeeded', output: totals }
  const error = `${totals.failedBlocks} of ${totals.blocks} blocks failed, the first with: ${firstError}`
  return { status: 'partial', output: totals, error }
}
