import type { VNode } from 'preact'
import { amount, instant, span } from '../../job/figures.js'
import type { Status } from '../../job/monitor.js'
import { partitionReportsOf, secondsBehind } from '../../job/reports.js'
import { Badge, Card, type Column, Table } from '../parts/basics.js'

type Partition = Status['partitions'][number]

export function Partitions({ status: { now, partitions, workers, verdict } }: { status: Status }): VNode {
  const own = new Map(partitionReportsOf(workers).map((each) => [`${each.partition} ${each.topic}`, each]))
  const reportOf = ({ topic, partition }: Partition): ReturnType<typeof own.get> => own.get(`${partition} ${topic}`)
  // Some partition always has the least watermark.
  const isHeldBack = verdict.headline === 'Results are held back'
  const count = (title: string, field: keyof Partition['totals']): Column<Partition> => ({
    title,
    kind: 'figure',
    cell: (row) => amount(row.totals[field]),
  })
  const columns: Column<Partition>[] = [
    {
      title: 'Partition',
      cell: ({ source, topic, partition }) => (
        <>
          <b>{topic}</b> {partition} {source !== topic && <span class="muted">as {source}</span>}
        </>
      ),
    },
    { title: 'Task', cell: (row) => row.task },
    {
      title: 'Watermark (UTC)',
      cell: (row) => (
        <>
          <time>{row.watermark === null ? '–' : instant(row.watermark)}</time>
          {row.holdsTimeBack && <Badge tone={isHeldBack ? 'warning' : 'neutral'}>holds time back</Badge>}
          {row.loading && <Badge tone="neutral">loading</Badge>}
          {row.quiet && <Badge tone="neutral">quiet</Badge>}
          {reportOf(row)?.paused && <Badge tone="neutral">waits for the others</Badge>}
        </>
      ),
    },
    {
      title: 'Behind',
      kind: 'figure',
      cell: ({ watermark }) => (watermark === null ? '–' : span(secondsBehind(watermark, now) ?? 0)),
    },
    { title: 'Position', kind: 'figure', cell: (row) => row.position.toLocaleString('en') },
    { title: 'Waiting', kind: 'figure', cell: (row) => amount(row.lag) },
    count('Read', 'read'),
    count('Late', 'late'),
    count('Bad', 'bad'),
    count('Null', 'null'),
    ...(partitions.some(({ totals }) => totals.otherType > 0) ? [count('Other types', 'otherType')] : []),
  ]
  return (
    <Card title="Partitions" note="results wait for the least watermark">
      <Table columns={columns} rows={partitions} empty="No partition is assigned yet." />
    </Card>
  )
}
