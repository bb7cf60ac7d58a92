import type { VNode } from 'preact'
import type { PlanOutline, StepOutline } from '../../../engine/reports/job.js'
import { amount, countedRoughly, instant, span } from '../../job/figures.js'
import type { Status } from '../../job/monitor.js'
import type { Point } from '../../job/rate-history.js'
import { isOwn, secondsBehind, sum, tasksOf } from '../../job/reports.js'
import { usePoll } from '../api.js'
import { Card, Stat, type Tone } from '../parts/basics.js'
import { Chart, type Line } from '../parts/chart.js'
import { Graph, type GraphNode } from '../parts/graph.js'
import { Partitions } from './partitions.js'
import { Tasks, Workers } from './tasks.js'

const THROUGHPUT: Line<Point>[] = [
  { label: 'Read', value: (point) => point.read },
  { label: 'Written', value: (point) => point.written },
]
const LAG: Line<Point>[] = [{ label: 'Waiting', value: (point) => point.lag }]
const TIME_LAG: Line<Point>[] = [{ label: 'Behind', value: (point) => point.lagSeconds }]

function countOf({ workers }: Status, field: 'recordsIn' | 'recordsOut', counts: (id: string) => boolean): number {
  return sum(
    tasksOf(workers).flatMap((task) => task.steps),
    (step) => (counts(step.id) ? step[field] : 0),
  )
}

function nodeOf(step: StepOutline, status: Status): GraphNode {
  const rates = status.steps.find(({ id }) => id === step.id) ?? { in: 0, out: 0 }
  const end = /^(source|sink):/.exec(step.id)?.[1]
  // A window gives its results in bursts, and between them a rate of zero would look like a fault.
  const rate = (side: 'in' | 'out'): VNode =>
    rates[side] > 0 ? (
      <span>
        <b>{amount(rates[side])}</b>/s {side}
      </span>
    ) : (
      <span>
        {amount(countOf(status, side === 'in' ? 'recordsIn' : 'recordsOut', (id) => id === step.id))} {side} so far
      </span>
    )
  return {
    id: step.id,
    inputs: step.inputs,
    kind: step.operator,
    title: end ? step.id.slice(end.length + 1) : step.id,
    detail: step.detail,
    tone: step.stateful ? 'accent' : 'neutral',
    dashed: step.stateful,
    footer: [end !== 'source' && rate('in'), end !== 'sink' && rate('out')],
  }
}

/** The whole job's, whichever worker is asked. */
function Figures({ status: { now, partitions, totals, reading } }: { status: Status }): VNode {
  const watermark = partitions.find((partition) => partition.holdsTimeBack)?.watermark ?? null
  const behind = secondsBehind(watermark, now)
  const total = (label: string, count: 'written' | 'late' | 'bad', tone?: Tone): VNode => (
    <Stat
      label={label}
      value={totals ? amount(totals[count]) : '–'}
      note="since the job began"
      tone={totals?.[count] ? tone : undefined}
    />
  )
  return (
    <div class="figures">
      <Stat label="Reading" value={reading === null ? '–' : amount(reading)} note="records a second" />
      {total('Written', 'written')}
      <Stat
        label="Waiting"
        value={amount(sum(partitions, (partition) => partition.lag))}
        note={`records in ${countedRoughly(partitions.length, 'partition')}`}
      />
      <Stat
        label="Event time behind"
        value={behind === null ? '–' : span(behind)}
        note={watermark === null ? 'no watermark' : instant(watermark)}
      />
      {total('Late', 'late', 'warning')}
      {total('Bad', 'bad', 'problem')}
    </div>
  )
}

export function Overview({ plan, status }: { plan: PlanOutline; status: Status }): VNode {
  const points = usePoll<Point[]>('history', 2000).data ?? []
  // Rates are this process's, which needs saying only when there are others.
  const scope = status.job?.workers.some((member) => !isOwn(member, status.workers)) ? ', this process' : ''
  return (
    <>
      <Figures status={status} />
      <Card title="Topology" note={`records${scope}; dashed lines group by key`}>
        <Graph nodes={plan.steps.map((step) => nodeOf(step, status))} />
      </Card>
      <div class="columns">
        <Card title="Throughput" note={`records a second${scope}`}>
          <Chart samples={points} lines={THROUGHPUT} format={amount} />
        </Card>
        <Card title="Lag" note={`records${scope}`}>
          <Chart samples={points} lines={LAG} format={amount} />
        </Card>
        <Card title="Lag in event time" note={`clock less watermark${scope}`}>
          <Chart samples={points} lines={TIME_LAG} format={span} />
        </Card>
      </div>
      <Partitions status={status} />
      <Tasks status={status} />
      <Workers status={status} />
    </>
  )
}
