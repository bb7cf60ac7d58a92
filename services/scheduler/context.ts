/** What a step's functions are handed. */
import { mkdirSync } from 'node:fs'
import { resolve } from 'node:path'
import { TidemarkError } from '../engine/errors.js'
import type { StepRecord } from '../engine/workflows.js'
import { connectionUrl } from '../formats/sql/connection.js'
import { ancestorsOf, hasOutput } from './graph.js'
import type { Journal } from './journal.js'
import type { RunSetting } from './runner.js'
import type { AnyParams, Step, StepContext, StepNode, Workflow } from './types.js'

/** The run's own workflow, or a sub-workflow whose steps are recorded under `prefix`. */
export interface Scope {
  readonly workflow: Workflow
  readonly params: AnyParams
  readonly prefix: string
  readonly journal: Journal
  readonly setting: RunSetting
  readonly signal: AbortSignal
}

export function stepContext(
  scope: Scope,
  step: StepNode,
  attempt: number,
  signal: AbortSignal,
): StepContext<AnyParams> {
  const { workflow, journal, prefix, setting } = scope
  const name = prefix + step.name

  // Reading a step that merely happens to have ended would work on one day and fail on another.
  function earlier(other: Step): StepRecord {
    if (ancestorsOf(workflow, step).has(other.name)) return journal.get(prefix + other.name)
    throw new TidemarkError(`It reads step ${other.name}, which it does not wait for. Add that step to its "after".`)
  }

  return {
    id: setting.run.id,
    params: scope.params,
    scheduledAt: new Date(setting.run.scheduledAt),
    get date(): string {
      // Sweden writes dates as ISO 8601 does.
      return new Date(setting.run.scheduledAt).toLocaleDateString('sv', { timeZone: setting.run.zone })
    },
    get folder(): string {
      const folder = resolve(setting.stateDir, 'workflows', workflow.name)
      mkdirSync(folder, { recursive: true })
      return folder
    },
    output<T>(other: Step<T>): T {
      const { status, output } = earlier(other)
      if (hasOutput(status)) return structuredClone(output) as T
      throw new TidemarkError(`It reads the output of step ${other.name} (${status}). Check run.succeeded() first.`)
    },
    succeeded: (other) => hasOutput(earlier(other).status),
    error: (other) => earlier(other).error,
    hasConnection: (connection) => connectionUrl(connection) !== undefined,
    attempt,
    signal,
    log: (line) => journal.append(name, `${line}\n`),
    count: (counter, amount = 1) => journal.count(name, counter, amount),
    query: (connection, sql, values = []) => setting.databases.query(connection, sql, values),
  }
}
