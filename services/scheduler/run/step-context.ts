/** What a step's functions are handed. */
import { mkdirSync } from 'node:fs'
import { resolve } from 'node:path'
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import type { StepRecord } from '../../engine/reports/workflows.js'
import { connectionUrl } from '../../formats/sql/connection.js'
import { ancestorsOf, hasOutput } from '../builder/graph.js'
import type { AnyParams, Given, RunContext, Step, StepContext, StepNode } from '../builder/types.js'
import type { RunScope } from './scope.js'

export function given<T>(value: Given<T, AnyParams>, run: RunContext<AnyParams>): T {
  return typeof value === 'function' ? (value as (run: RunContext<AnyParams>) => T)(run) : value
}

/** Reading a step that merely happens to have ended would work on one day and fail on another. */
function recordBefore({ workflow, journal, prefix, list }: RunScope, step: StepNode, other: Step): StepRecord {
  if (ancestorsOf(workflow, step).has(other.name)) return journal.get(prefix + other.name)
  if (list && !workflow.steps.some(({ name }) => name === other.name)) return recordBefore(list.scope, list.step, other)
  throw new TidemarkError(`It reads step ${other.name}, which it does not wait for. Add that step to its "after".`)
}

export function stepContext(
  scope: RunScope,
  step: StepNode,
  attempt: number,
  signal: AbortSignal,
): StepContext<AnyParams> {
  const { workflow, journal, prefix, setting } = scope
  const name = prefix + step.name
  const earlier = (other: Step): StepRecord => recordBefore(scope, step, other)

  const context: StepContext<AnyParams> = {
    id: setting.run.id,
    params: scope.params,
    scheduledAt: new Date(setting.run.scheduledAt),
    get date(): string {
      // Sweden writes dates as ISO 8601 does.
      return new Date(setting.run.scheduledAt).toLocaleDateString('sv', { timeZone: setting.run.zone })
    },
    get interval(): { from: Date; until: Date } {
      const { interval } = setting.run
      if (interval) return { from: new Date(interval.from), until: new Date(interval.until) }
      throw new TidemarkError('It reads run.interval, and this run belongs to no schedule. Give the workflow one.')
    },
    get file(): string {
      if (setting.run.file !== null) return setting.run.file
      throw new TidemarkError('It reads run.file, and no file started this run. By hand, give one with --file.')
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
  // So that spreading or printing the context does not throw.
  return Object.defineProperties(context, { interval: { enumerable: false }, file: { enumerable: false } })
}
