import type { ComponentChildren, VNode } from 'preact'
import {
  durationOf,
  type RunRecord,
  type RunStatus,
  type StepRecord,
  type StepStatus,
} from '../../../engine/reports/workflows.js'
import { span } from '../../job/figures.js'
import { Badge, type Tone } from '../parts/basics.js'

export const TONES: Record<RunStatus | StepStatus, Tone | 'accent'> = {
  pending: 'neutral',
  queued: 'neutral',
  running: 'accent',
  waiting: 'accent',
  succeeded: 'ok',
  partial: 'warning',
  failed: 'problem',
  cancelled: 'neutral',
  interrupted: 'problem',
  missed: 'warning',
  skipped: 'neutral',
}

export function Status({ of }: { of: { status: RunStatus | StepStatus; overdue?: boolean } }): VNode {
  return (
    <>
      <span class={`badge ${TONES[of.status]}`}>{of.status}</span>
      {of.overdue && <Badge tone="warning">overdue</Badge>}
    </>
  )
}

export function RunLink({ id }: { id: string }): VNode {
  return <a href={`#/runs/${id}`}>Run {id}</a>
}

export function Cause({ run: { cause, origin } }: { run: RunRecord }): VNode {
  if (origin === null) return <span>{cause}</span>
  return (
    <span>
      {cause === 'rerun' ? 'rerun of' : 'after'} <RunLink id={origin} />
    </span>
  )
}

export function took(record: RunRecord | StepRecord): string {
  const millis = durationOf(record, Date.now())
  return millis === null ? '' : span(millis / 1000)
}

export function pairs(values: object): string {
  return Object.entries(values)
    .map(([name, value]) => `${name} ${value.toLocaleString('en')}`)
    .join(', ')
}

export function Text({ children }: { children: ComponentChildren }): VNode {
  return <pre class="text">{children}</pre>
}
