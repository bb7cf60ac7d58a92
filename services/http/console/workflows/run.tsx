import type { VNode } from 'preact'
import type { FailedBlock, RunDetail, StepRecord } from '../../../engine/workflows.js'
import { instant } from '../../job/words.js'
import { usePoll } from '../api.js'
import { Card, type Column, Notice, Table } from '../parts/basics.js'
import { Graph, type GraphNode } from '../parts/graph.js'
import { Cause, openRun, pairs, RunLink, Status, Text, TONES, took, useAction } from './parts.js'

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

function StepDetail({ step }: { step: StepRecord }): VNode {
  const facts = [took(step), step.attempts > 1 && `${step.attempts} attempts`, pairs(step.counts)].filter(Boolean)
  return (
    <details
      class="step"
      aria-label={`Step ${step.name}`}
      open={['running', 'failed', 'partial'].includes(step.status)}
    >
      <summary>
        <strong>{step.name}</strong>
        <Status of={step} />
        <span class="muted">{facts.join(' · ')}</span>
        {step.keptFrom && (
          <span class="muted">
            kept from <RunLink id={step.keptFrom} />
          </span>
        )}
      </summary>
      {step.error && <p class="problem">{step.error}</p>}
      {step.log ? <Text>{step.log}</Text> : <p class="muted">It logged nothing.</p>}
      {step.output !== null && <Text>Output: {JSON.stringify(step.output)}</Text>}
    </details>
  )
}

export function Run({ id }: { id: string }): VNode {
  const path = `runs/${encodeURIComponent(id)}`
  const { data: run, error, refresh } = usePoll<RunDetail>(path, 1000)
  const { busy, failure, post } = useAction()
  if (!run) return <Notice error={error}>Loading…</Notice>
  return (
    <>
      <div class={`banner ${TONES[run.status]}`}>
        <p role="status">
          Run {run.id} of <a href={`#/runs/of/${run.workflow}`}>{run.workflow}</a>: <strong>{run.status}</strong>
          {run.overdue && ', overdue'}
        </p>
        {run.endedAt === null ? (
          <button type="button" disabled={busy} onClick={() => post(`${path}/cancel`, refresh)}>
            Cancel
          </button>
        ) : (
          <button type="button" class="primary" disabled={busy} onClick={() => post(`${path}/rerun`, openRun)}>
            {run.error === null ? 'Rerun' : 'Rerun from the failed step'}
          </button>
        )}
      </div>
      {failure && <Notice error={failure} />}
      <Card
        title="Steps"
        note={
          <>
            <Cause run={run} /> · scheduled {instant(run.scheduledAt)} UTC{took(run) && ` · ${took(run)}`}
          </>
        }
      >
        {run.steps.length > 0 ? <Graph nodes={run.steps.map(nodeOf)} /> : <Notice>No step has started.</Notice>}
        {run.steps.map((step) => (
          <StepDetail key={step.name} step={step} />
        ))}
      </Card>
      {run.error && (
        <Card title="Error">
          <Text>{run.error}</Text>
        </Card>
      )}
      {run.failedBlocks.length > 0 && (
        <Card title="Failed blocks" note="the first hundred">
          <Table columns={BLOCK_COLUMNS} rows={run.failedBlocks} empty="" />
        </Card>
      )}
      {Object.keys(run.params).length > 0 && (
        <Card title="Parameters">
          <Text>{Object.entries(run.params).map(([name, value]) => `${name}=${value}\n`)}</Text>
        </Card>
      )}
    </>
  )
}
