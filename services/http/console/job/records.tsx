import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { SideOutputRecord } from '../../../engine/reports/job.js'
import { instant } from '../../job/figures.js'
import { usePoll } from '../api.js'
import { Card, type Column, Notice, Table } from '../parts/basics.js'
import { JsonText } from './json-text.js'

const PAGE = 50

const COLUMNS: Column<SideOutputRecord>[] = [
  { title: 'Kept at (UTC)', cell: (record) => instant(record.keptAt) },
  {
    title: 'Origin',
    cell: ({ topic, partition, offset }) => (
      <>
        <b>{topic}</b> {partition} <span class="muted">offset {offset}</span>
      </>
    ),
  },
  { title: 'Reason', kind: 'data', cell: (record) => record.reason },
  {
    title: 'Key',
    kind: 'data',
    cell: ({ key }) => (key === null ? <span class="muted">none</span> : <code>{key}</code>),
  },
  {
    title: 'Value',
    kind: 'data',
    cell: ({ value, valueBytes }) => (
      <>
        <code>
          <JsonText text={value} />
        </code>
        {value.endsWith('…') && <span class="muted"> cut from {valueBytes.toLocaleString('en')} bytes</span>}
      </>
    ),
  },
]

/** It does not refresh by itself, so that a record stays put while it is being read. */
function Kept({ kind, title }: { kind: SideOutputRecord['kind']; title: string }): VNode {
  const [skip, setSkip] = useState(0)
  // One more than a page tells whether there is another.
  const { data, error, refresh } = usePoll<SideOutputRecord[]>(`${kind}?limit=${PAGE + 1}&skip=${skip}`)
  const rows = data?.slice(0, PAGE) ?? []
  const hasOlder = (data?.length ?? 0) > PAGE
  const buttons = (
    <>
      {(skip > 0 || hasOlder) && (
        <>
          {rows.length > 0 && `${skip + 1} to ${skip + rows.length}, newest first `}
          <button type="button" disabled={skip === 0} onClick={() => setSkip(skip - PAGE)}>
            Newer
          </button>{' '}
          <button type="button" disabled={!hasOlder} onClick={() => setSkip(skip + PAGE)}>
            Older
          </button>{' '}
        </>
      )}
      <button type="button" onClick={refresh}>
        Refresh
      </button>
    </>
  )
  return (
    <Card title={title} note={buttons}>
      {data && !error ? (
        <Table columns={COLUMNS} rows={rows} empty={`The job has kept no ${kind} record.`} />
      ) : (
        <Notice error={error}>Reading from Kafka…</Notice>
      )}
    </Card>
  )
}

export function KeptRecords(): VNode {
  return (
    <>
      <Kept kind="late" title="Latest late records" />
      <Kept kind="bad" title="Latest bad records" />
    </>
  )
}
