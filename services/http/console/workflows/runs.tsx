import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { RUN_STATUSES, type RunRecord } from '../../../engine/workflows.js'
import { instant } from '../../job/words.js'
import { usePoll } from '../api.js'
import { Card, type Column, Notice, Table } from '../parts/basics.js'
import { Cause, RunLink, Status, took } from './parts.js'

const PAGE = 50
const ERROR_SHOWN = 120

const COLUMNS: Column<RunRecord>[] = [
  { title: 'Run', cell: ({ id }) => <RunLink id={id} /> },
  { title: 'Workflow', cell: ({ workflow }) => workflow },
  { title: 'Status', cell: (run) => <Status of={run} /> },
  { title: 'Cause', cell: (run) => <Cause run={run} /> },
  { title: 'Scheduled (UTC)', cell: ({ scheduledAt }) => instant(scheduledAt) },
  { title: 'Took', kind: 'figure', cell: took },
  { title: 'Error', kind: 'data', cell: ({ error }) => error?.split('\n')[0].slice(0, ERROR_SHOWN) },
]

/** Of one workflow, or of all when its name is empty. */
export function Runs({ workflow }: { workflow: string }): VNode {
  const [{ status, before }, setFilter] = useState({ status: '', before: '' })
  const query = Object.entries({ workflow, status, before, limit: String(PAGE) }).filter(([, value]) => value !== '')
  const { data, error } = usePoll<RunRecord[]>(`runs?${new URLSearchParams(query)}`, 1000)
  const controls = (
    <span class="actions">
      <select
        aria-label="Status"
        onChange={({ currentTarget }) => setFilter({ status: currentTarget.value, before: '' })}
      >
        <option value="">any status</option>
        {RUN_STATUSES.map((each) => (
          <option key={each}>{each}</option>
        ))}
      </select>
      <button type="button" disabled={before === ''} onClick={() => setFilter({ status, before: '' })}>
        Newest
      </button>
      <button
        type="button"
        disabled={data?.length !== PAGE}
        onClick={() => setFilter({ status, before: data?.at(-1)?.id ?? '' })}
      >
        Older
      </button>
    </span>
  )
  return (
    <Card title={workflow ? `Runs of ${workflow}` : 'Runs'} note={controls}>
      {data ? <Table columns={COLUMNS} rows={data} empty="No runs." /> : <Notice error={error}>Loading…</Notice>}
    </Card>
  )
}
