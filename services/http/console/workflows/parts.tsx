import type { ComponentChildren, VNode } from 'preact'
import { useState } from 'preact/hooks'
import { messageOf } from '../../../engine/errors.js'
import type { RunRecord, RunStatus, StepRecord, StepStatus } from '../../../engine/workflows.js'
import { span } from '../../job/words.js'
import { request } from '../api.js'
import { Badge, type Tone } from '../parts/basics.js'

export const TONES: Record<RunStatus | StepStatus, Tone | 'accent'> = {
  pending: 'neutral',
  queued: 'neutral',
  running: 'accent',
  succeeded: 'ok',
  partial: 'warning',
  failed: 'problem',
  cancelled: 'neutral',
  interrupted: 'problem',
  missed: 'warning',
  skipped: 'neutral',
}

export function Status({ of }: { of: RunRecord | StepRecord }): VNode {
  return (
    <>
      <span class={`badge ${TONES[of.status]}`}>{of.status}</span>
      {'overdue' in of && of.overdue && <Badge tone="warning">overdue</Badge>}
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

export function took({ startedAt, endedAt }: RunRecord | StepRecord): string {
  return startedAt === null ? '' : span(Math.max(0, (endedAt ?? Date.now()) - startedAt) / 1000)
}

export function pairs(values: object): string {
  return Object.entries(values)
    .map(([name, value]) => `${name} ${value.toLocaleString('en')}`)
    .join(', ')
}

export function openRun({ id }: RunRecord): void {
  location.hash = `#/runs/${id}`
}

interface Action {
  /** While a request is out, so that a double click starts one run. */
  readonly busy: boolean
  readonly failure: string | undefined
  post<Answer>(path: string, then: (answer: Answer) => void, body?: object): void
}

export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; failure?: string }>({ busy: false })
  function post<Answer>(path: string, then: (answer: Answer) => void, body?: object): void {
    setState({ busy: true })
    request<Answer>(path, 'POST', body).then(
      (answer) => {
        setState({ busy: false })
        then(answer)
      },
      (error: unknown) => setState({ busy: false, failure: messageOf(error) }),
    )
  }
  return { busy: state.busy, failure: state.failure, post }
}

export function Text({ children }: { children: ComponentChildren }): VNode {
  return <pre class="text">{children}</pre>
}
