/** One attempt at each kind of step that does work of its own. */

import { mailerFrom } from '../alerts/mail.js'
import { checkKeys } from '../builder/checks.js'
import type { ActionOf, AnyParams, ReplaySettings, StepContext, StepNode } from '../builder/types.js'
import { REPLAY_SETTINGS } from '../builder/workflow.js'
import type { Result, RunScope } from '../run/scope.js'
import { given } from '../run/step-context.js'
import { runProgram } from './program.js'
import { runQuery } from './sql.js'
import { withTimeout } from './timeout.js'

type Work = ActionOf<'call' | 'program' | 'replay' | 'sql' | 'mail'>
type Context = StepContext<AnyParams>

/** Whether a step that a crash cut off may be run again. */
export async function isRepeatable({ repeatable, action }: StepNode, step: Context, scope: RunScope): Promise<boolean> {
  if (repeatable !== undefined) return repeatable
  if (action.kind === 'replay') return !(await scope.setting.replay.appends(action.topology, settingsOf(action, step)))
  return action.kind === 'sql' && action.resumeBy !== undefined
}

export function perform(scope: RunScope, node: StepNode, action: Work): Promise<Result> {
  const name = scope.prefix + node.name
  const succeeded = (output: unknown): Result => ({ status: 'succeeded', output })
  return withTimeout(scope, node, async (step) => {
    switch (action.kind) {
      case 'call':
        return succeeded(await action.run(step))
      case 'program':
        return succeeded(await program(action, step, scope, name))
      case 'replay':
        return succeeded(await replay(action, step, scope))
      case 'mail':
        return succeeded(await mail(action, step))
      case 'sql':
        return runQuery(action, step, scope, name)
    }
  })
}

async function program(action: ActionOf<'program'>, step: Context, scope: RunScope, name: string): Promise<unknown> {
  const { secrets, clock } = scope.setting
  const named = (action.secrets ?? []).map((variable) => [variable, secrets.take(variable)])
  const output = await runProgram({
    command: given(action.command, step),
    env: { ...Object.fromEntries(named), ...given(action.env, step) },
    cwd: given(action.cwd, step),
    captureOutput: action.captureOutput ?? false,
    write: (text) => scope.journal.append(name, text),
    signal: step.signal,
    secrets,
    clock,
  })
  secrets.refuseIn(
    'output',
    output.stdout,
    named.map(([, value]) => value),
  )
  return output
}

function settingsOf(action: ActionOf<'replay'>, step: Context): ReplaySettings {
  return Object.fromEntries(REPLAY_SETTINGS.map((key) => [key, given<unknown>(action[key], step)]))
}

async function replay(action: ActionOf<'replay'>, step: Context, { setting }: RunScope): Promise<unknown> {
  const settings = settingsOf(action, step)
  const slice = given(action.slice, step) ?? {}
  checkKeys('Its slice', slice, ['from', 'until'])
  const [from, until] = [slice.from, slice.until].map((time) => (time === undefined ? undefined : Number(time)))
  const report = await setting.replay.run(action.topology, { ...settings, from, until, signal: step.signal })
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

async function mail(action: ActionOf<'mail'>, step: Context): Promise<unknown> {
  const to = [given(action.to, step)].flat()
  const message = {
    to,
    subject: given(action.subject, step),
    text: given(action.text, step) ?? '',
    attachments: given(action.attachments, step),
  }
  const messageId = await mailerFrom(given(action.from, step))(message, step.signal)
  step.log(`Sent to ${to.join(', ')}`)
  return { messageId }
}
