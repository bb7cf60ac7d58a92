import type { VNode } from 'preact'
import type { KeptRecord } from '../../../engine/report.js'
import { instant } from '../../job/words.js'
import { usePoll } from '../api.js'
import { Card, type Column, Notice, Table } from '../parts/basics.js'

const COLUMNS: Column<KeptRecord>[] = [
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
  { title: 'Value', kind: 'data', cell: (record) => <code>{record.value}</code> },
]

/** It does not refresh by itself, so that a record stays put while it is being read. */
function Kept({ kind, title }: { kind: KeptRecord['kind']; title: string }): VNode {
  const { data, error, refresh } = usePoll<KeptRecord[]>(`${kind}?limit=50`)
  const button = (
    <button type="button" onClick={refresh}>
      Refresh
    </button>
  )
  return (
    <Card title={title} note={button}>
      {data && !error ? (
        <Table columns={COLUMNS} rows={data} empty={`The job has kept no ${kind} record.`} />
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
