import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { WorkflowSummary } from '../../../engine/workflows.js'
import { instant } from '../../job/words.js'
import { usePoll } from '../api.js'
import { Badge, Card, type Column, Notice, Table } from '../parts/basics.js'
import { openRun, RunLink, Status, useAction } from './parts.js'

function StartForm({ workflow: { name, params }, close }: { workflow: WorkflowSummary; close(): void }): VNode {
  const { busy, failure, post } = useAction()
  function submit(event: Event): void {
    event.preventDefault()
    const given = [...new FormData(event.target as HTMLFormElement)].filter(([, value]) => value !== '')
    post(`workflows/${name}/runs`, openRun, { params: Object.fromEntries(given) })
  }
  return (
    <Card
      title={`Start ${name}`}
      note={params.length > 0 ? 'an empty field takes its default' : 'it has no parameters'}
    >
      <form class="inline" onSubmit={submit}>
        {params.map((param) => (
          <label key={param.name} title={param.locked ? 'Set by a command or the settings file' : param.expects}>
            {param.name}
            <input
              name={param.name}
              placeholder={param.default ?? param.expects}
              required={param.default === null}
              disabled={param.locked}
              autocomplete="off"
            />
          </label>
        ))}
        <button type="submit" class="primary" disabled={busy}>
          Start the run
        </button>
        <button type="button" onClick={close}>
          Close
        </button>
      </form>
      {failure && <Notice error={failure} />}
    </Card>
  )
}

export function Workflows(): VNode {
  const { data, error, refresh } = usePoll<WorkflowSummary[]>('workflows', 1000)
  const [starting, setStarting] = useState<string>()
  const { failure, post } = useAction()
  if (!data) return <Notice error={error}>Loading…</Notice>
  const columns: Column<WorkflowSummary>[] = [
    {
      title: 'Workflow',
      kind: 'data',
      cell: ({ name, description }) => (
        <>
          <a href={`#/runs/of/${name}`}>{name}</a>
          <div class="muted">{description}</div>
        </>
      ),
    },
    { title: 'Group', cell: ({ group }) => group },
    {
      title: 'Starts',
      cell: ({ cron, zone, after }) => (
        <>
          {cron && (
            <div>
              <code>{cron}</code> {zone}
            </div>
          )}
          {after && <div>after {after}</div>}
          {!cron && !after && <span class="muted">on request</span>}
        </>
      ),
    },
    {
      title: 'Next run (UTC)',
      cell: ({ paused, nextRun }) => (paused ? <Badge tone="warning">paused</Badge> : nextRun && instant(nextRun)),
    },
    {
      title: 'Last run',
      cell: ({ lastRun }) =>
        lastRun && (
          <>
            <RunLink id={lastRun.id} />
            <Status of={lastRun} />
          </>
        ),
    },
    {
      title: '',
      kind: 'figure',
      cell: ({ name, paused, cron, after }) => (
        <span class="actions">
          {(cron || after) && (
            <button type="button" onClick={() => post(`workflows/${name}/${paused ? 'resume' : 'pause'}`, refresh)}>
              {paused ? 'Resume' : 'Pause'}
            </button>
          )}
          <button type="button" onClick={() => setStarting(name)}>
            Start…
          </button>
        </span>
      ),
    },
  ]
  const chosen = data.find(({ name }) => name === starting)
  return (
    <>
      {chosen && <StartForm key={chosen.name} workflow={chosen} close={() => setStarting(undefined)} />}
      {failure && <Notice error={failure} />}
      <Card title="Workflows">
        <Table columns={columns} rows={data} empty="No workflow is served. Add one under topologies/." />
      </Card>
    </>
  )
}
