import type { VNode } from 'preact'
import { RUN_STATUSES, type RunRecord, type WorkflowSummary } from '../../../engine/reports/workflows.js'
import { instant } from '../../job/figures.js'
import { usePoll } from '../api.js'
import { Card, type Column, Notice, Table } from '../parts/basics.js'
import { addressOf, type RunsView } from './address.js'
import { Controls } from './controls.js'
import { Grid } from './grid.js'
import { Cause, RunLink, Status, took } from './parts.js'

const PAGE = 50
const ERROR_SHOWN = 120
const DAY = 86_400_000

const COLUMNS: Column<RunRecord>[] = [
  { title: 'Run', cell: ({ id }) => <RunLink id={id} /> },
  { title: 'Workflow', kind: 'data', cell: ({ workflow }) => <a href={addressOf({ workflow })}>{workflow}</a> },
  {
    title: 'Status',
    cell: (run) => (
      <>
        <Status of={run} />
        {run.rerun && (
          <div class="muted">
            rerun as <RunLink id={run.rerun} />
          </div>
        )}
      </>
    ),
  },
  { title: 'Cause', cell: (run) => <Cause run={run} /> },
  { title: 'Scheduled (UTC)', cell: ({ scheduledAt }) => instant(scheduledAt) },
  { title: 'Started (UTC)', cell: ({ startedAt }) => startedAt && instant(startedAt) },
  { title: 'Took', kind: 'figure', cell: took },
  { title: 'Error', kind: 'data', cell: ({ error }) => error?.split('\n')[0].slice(0, ERROR_SHOWN) },
]

/** It asks for one more than a page, which tells whether there is another. */
function pathOf({ from, to, ...view }: RunsView): string {
  const times = { from: from && Date.parse(from), until: to && Date.parse(to) + DAY }
  const given = Object.entries({ ...view, ...times, limit: PAGE + 1 }).filter(([, value]) => (value ?? '') !== '')
  return `runs?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`
}

function Filters({ view, names }: { view: RunsView; names: readonly string[] }): VNode {
  const { before, after, ...filter } = view
  const field = (name: keyof RunsView): { value: string; onChange(event: Event): void } => ({
    value: view[name] ?? '',
    onChange({ currentTarget }) {
      location.hash = addressOf({ ...filter, [name]: (currentTarget as HTMLInputElement).value })
    },
  })
  return (
    <>
      <label>
        Workflow
        <select aria-label="Workflow" {...field('workflow')}>
          <option value="">any</option>
          {[...new Set([...names, view.workflow || []].flat())].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      <label>
        Status
        <select aria-label="Status" {...field('status')}>
          <option value="">any</option>
          <option value="unmended">failed, not made good</option>
          {RUN_STATUSES.map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
      </label>
      <label>
        Scheduled from
        <input type="date" max="9999-12-31" {...field('from')} />
      </label>
      <label>
        Scheduled to
        <input type="date" max="9999-12-31" {...field('to')} />
      </label>
    </>
  )
}

function PageButton({ to, children }: { to: RunsView | false; children: string }): VNode {
  return (
    <button type="button" disabled={!to} onClick={() => to && location.assign(addressOf(to))}>
      {children}
    </button>
  )
}

export function Runs({ view }: { view: RunsView }): VNode {
  const { before, after, ...filter } = view
  const { data, error } = usePoll<RunRecord[]>(pathOf(view), 1000)
  const workflows = usePoll<WorkflowSummary[]>('workflows', 2000)
  const workflow = workflows.data?.find(({ name }) => name === view.workflow)
  const hasMore = (data?.length ?? 0) > PAGE
  const runs = (after ? data?.slice(-PAGE) : data?.slice(0, PAGE)) ?? []
  const [hasNewer, hasOlder] = after ? [hasMore, true] : [Boolean(before), hasMore]
  return (
    <>
      {view.workflow && (
        <Card title={view.workflow} note={workflow && <Controls workflow={workflow} refresh={workflows.refresh} />}>
          <Grid workflow={view.workflow} />
        </Card>
      )}
      <Card title={view.workflow ? `Runs of ${view.workflow}` : 'Runs'}>
        <div class="inline filters">
          <Filters view={view} names={workflows.data?.map(({ name }) => name) ?? []} />
          <span class="pager">
            <PageButton to={Boolean(before || after) && filter}>Newest</PageButton>
            <PageButton to={hasNewer && runs.length > 0 && { ...filter, after: runs[0].id }}>Newer</PageButton>
            <PageButton to={hasOlder && runs.length > 0 && { ...filter, before: runs.at(-1)?.id }}>Older</PageButton>
          </span>
        </div>
        {data ? <Table columns={COLUMNS} rows={runs} empty="No runs." /> : <Notice error={error}>Loading…</Notice>}
      </Card>
    </>
  )
}
