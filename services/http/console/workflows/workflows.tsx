import type { VNode } from 'preact'
import type { WorkflowSummary } from '../../../engine/reports/workflows.js'
import { instant } from '../../job/figures.js'
import { usePoll } from '../api.js'
import { Badge, Card, Notice } from '../parts/basics.js'
import { addressOf } from './address.js'
import { Controls } from './controls.js'
import { RunLink, Status } from './parts.js'

function Starts({ workflow: { cron, zone, after, onFile } }: { workflow: WorkflowSummary }): VNode {
  return (
    <>
      {cron && (
        <div>
          <code>{cron}</code> {zone}
        </div>
      )}
      {after && <div>after {after}</div>}
      {onFile && (
        <div>
          on <code>{onFile}</code>
        </div>
      )}
      {!cron && !after && !onFile && <span class="muted">on request</span>}
    </>
  )
}

function Row({ workflow, refresh }: { workflow: WorkflowSummary; refresh(): void }): VNode {
  const { name, description, group, paused, nextRun, lastRun, failures } = workflow
  return (
    <tr>
      <td>
        <a href={addressOf({ workflow: name })}>{name}</a>
        <div class="muted">{description}</div>
      </td>
      <td>{group}</td>
      <td>
        <Starts workflow={workflow} />
      </td>
      <td>{paused ? <Badge tone="warning">paused</Badge> : nextRun && instant(nextRun)}</td>
      <td>
        {lastRun && (
          <div>
            <RunLink id={lastRun.id} /> <Status of={lastRun} />
          </div>
        )}
        {failures > 0 && (
          <a class="failure problem" href={addressOf({ workflow: name, status: 'unmended' })}>
            {failures} failed, not made good
          </a>
        )}
      </td>
      <td class="figure">
        <Controls workflow={workflow} refresh={refresh} />
      </td>
    </tr>
  )
}

export function Workflows(): VNode {
  const { data, error, refresh } = usePoll<WorkflowSummary[]>('workflows', 1000)
  if (!data) return <Notice error={error}>Loading…</Notice>
  return (
    <Card title="Workflows">
      {data.length === 0 ? (
        <Notice>No workflow is served. Add one under topologies/.</Notice>
      ) : (
        <table class="workflows">
          <thead>
            <tr>
              {['Workflow', 'Group', 'Starts', 'Next run (UTC)', 'Last run', ''].map((title) => (
                <th key={title}>{title}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {data.map((workflow) => (
              <Row key={workflow.name} workflow={workflow} refresh={refresh} />
            ))}
          </tbody>
        </table>
      )}
    </Card>
  )
}
