import type { ComponentChildren, VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { FailedBlock, RunDetail, StepRecord, WorkflowSummary } from '../../../engine/reports/workflows.js'
import { instant, span } from '../../job/figures.js'
import { usePoll } from '../api.js'
import { Card, type Column, Notice, Table } from '../parts/basics.js'
import { Graph, type GraphNode } from '../parts/graph.js'
import { useAction } from './actions.js'
import { addressOf } from './address.js'
import { RerunForm } from './forms.js'
import { Cause, pairs, RunLink, Status, Text, TONES, took } from './parts.js'
import { Timeline } from './timeline.js'

const BLOCK_COLUMNS: Column<FailedBlock>[] = [
  { title: 'Step', cell: ({ step }) => step },
  { title: 'Attempt', kind: 'figure', cell: ({ attempt }) => attempt },
  { title: 'Rows', kind: 'figure', cell: ({ firstRow, rows }) => `${firstRow} to ${firstRow + rows - 1}` },
  { title: 'Error', kind: 'data', cell: ({ error }) => error },
]

function nodeOf(step: StepRecord): GraphNode {
  const inputs = [...step.after, ...step.onError]
  const outer = step.name.slice(0, Math.max(0, step.name.lastIndexOf('/')))
  return {
    id: step.name,
    // A sub-workflow's first steps hang from the step that runs it.
    inputs: inputs.length === 0 && outer ? [outer] : inputs,
    kind: step.kind,
    title: step.name,
    detail: step.onError.length > 0 ? `on error of ${step.onError.join(', ')}` : pairs(step.counts),
    footer: (
      <>
        <Status of={step} />
        <span>{took(step)}</span>
      </>
    ),
    tone: TONES[step.status],
    dashed: step.onError.length > 0,
  }
}

function Facts({ run }: { run: RunDetail }): VNode {
  const { interval, startedAt, endedAt, interruptions, downtime } = run
  const facts: [string, ComponentChildren][] = [
    ['Cause', <Cause key="cause" run={run} />],
    ['Scheduled', instant(run.scheduledAt)],
    ['Started', startedAt && instant(startedAt)],
    ['Ended', endedAt && instant(endedAt)],
    ['Took', took(run)],
    [
      'Interrupted',
      interruptions > 0 && `${interruptions} ×${downtime > 0 ? `, down for ${span(downtime / 1000)}` : ''}`,
    ],
    ['Interval', interval && `${instant(interval.from)} to ${instant(interval.until)}`],
    ['File', run.file],
    ...Object.entries(run.params).map(([name, value]): [string, VNode] => [name, <code key={name}>{value}</code>]),
  ]
  return (
    <dl class="facts">
      {facts
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt class="muted">{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  )
}

function Rerun({ run, close }: { run: RunDetail; close(): void }): VNode | null {
  const { data, error } = usePoll<WorkflowSummary[]>('workflows')
  const workflow = data?.find(({ name }) => name === run.workflow)
  if (workflow) return <RerunForm workflow={workflow} run={run} close={close} />
  return data || error ? <Notice error={error ?? `This scheduler does not serve ${run.workflow}.`} /> : null
}

export function Run({ id }: { id: string }): VNode {
  const { data: run, error, refresh } = usePoll<RunDetail>(`runs/${id}?logs=false`, 1000)
  const { busy, failure, post } = useAction()
  const [isStopping, setStopping] = useState(false)
  const [isRerunning, setRerunning] = useState(false)
  if (!run) return <Notice error={error}>Loading…</Notice>
  const lastRerun = run.reruns.at(-1)
  function cancel(): void {
    post(`runs/${id}/cancel`, () => {
      setStopping(true)
      refresh()
    })
  }
  return (
    <>
      <div class={`banner acts ${TONES[run.status]}`}>
        <p role="status">
          Run {run.id} of <a href={addressOf({ workflow: run.workflow })}>{run.workflow}</a>:{' '}
          <strong>{run.status}</strong>
          {run.overdue && ', overdue'}
          {run.waitsFor && <small>It waits for {run.waitsFor}.</small>}
          {lastRerun && (
            <small>
              Rerun as{' '}
              {run.reruns.map((rerun) => (
                <span key={rerun.id}>
                  <RunLink id={rerun.id} /> <Status of={rerun} />{' '}
                </span>
              ))}
            </small>
          )}
        </p>
        {run.endedAt === null && (
          <button type="button" disabled={busy || isStopping} onClick={cancel}>
            {isStopping ? 'Stopping…' : 'Cancel'}
          </button>
        )}
        {run.endedAt !== null && !lastRerun && (
          <button type="button" class="primary" onClick={() => setRerunning(true)}>
            Rerun…
          </button>
        )}
      </div>
      {failure && <Notice error={failure} />}
      {isRerunning && <Rerun run={run} close={() => setRerunning(false)} />}
      <Card title="Run" note="times in UTC">
        <Facts run={run} />
        {run.error && <Text>{run.error}</Text>}
      </Card>
      <Card title="Timeline">
        {run.steps.length > 0 ? <Timeline run={run} /> : <Notice>No step has started.</Notice>}
      </Card>
      {run.failedBlocks.length > 0 && (
        <Card title="Failed blocks" note="the first hundred">
          <Table columns={BLOCK_COLUMNS} rows={run.failedBlocks} empty="" />
        </Card>
      )}
      {run.steps.length > 1 && (
        <Card title="Dependencies">
          <Graph nodes={run.steps.filter(({ item }) => item === null).map(nodeOf)} />
        </Card>
      )}
    </>
  )
}
