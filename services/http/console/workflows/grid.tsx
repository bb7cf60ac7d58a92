import type { VNode } from 'preact'
import type { RunStatus, RunWithSteps, StepStatus } from '../../../engine/reports/workflows.js'
import { instant } from '../../job/figures.js'
import { usePoll } from '../api.js'
import { Notice } from '../parts/basics.js'
import { TONES } from './parts.js'

/** So that colour is not the only sign. */
const SIGNS: Partial<Record<RunStatus | StepStatus, string>> = {
  succeeded: '✓',
  failed: '✕',
  interrupted: '✕',
  partial: '!',
  missed: '!',
  running: '▸',
  waiting: '…',
  cancelled: '■',
  skipped: '–',
}

function Cell({ run, name, status }: { run: RunWithSteps; name: string; status: RunStatus | StepStatus }): VNode {
  const label = `${name} ${status} in run ${run.id}`
  return (
    <a
      class={`cell ${TONES[status]}`}
      href={`#/runs/${run.id}`}
      aria-label={label}
      title={`${label}, scheduled ${instant(run.scheduledAt)} UTC`}
    >
      {SIGNS[status]}
    </a>
  )
}

/** A workflow's last runs from left to right, with a row for each step. */
export function Grid({ workflow }: { workflow: string }): VNode {
  const { data, error } = usePoll<RunWithSteps[]>(`workflows/${encodeURIComponent(workflow)}/grid`, 1000)
  if (!data?.length) return <Notice error={error}>{data ? 'No run has started.' : 'Loading…'}</Notice>
  const names = [...new Set(data.flatMap(({ steps }) => steps.map(({ name }) => name)))]
  const runs = data.toReversed()
  return (
    <div class="scroll">
      <table class="grid" aria-label="Steps by run">
        <thead>
          <tr>
            <td />
            {runs.map(({ id, scheduledAt }) => (
              <th key={id} scope="col">
                <span>{instant(scheduledAt).slice(5, 16)}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          <tr class="whole">
            <th scope="row">whole run</th>
            {runs.map((run) => (
              <td key={run.id}>
                <Cell run={run} name={workflow} status={run.status} />
              </td>
            ))}
          </tr>
          {names.map((name) => (
            <tr key={name}>
              <th scope="row" title={name}>
                {name}
              </th>
              {runs.map((run) => {
                const status = run.steps.find((step) => step.name === name)?.status
                return <td key={run.id}>{status && <Cell run={run} name={name} status={status} />}</td>
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  )
}
