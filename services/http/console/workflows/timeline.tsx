/** A run's steps as bars on one axis of time. Each opens to show its log. */
import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { RunDetail, StepRecord } from '../../../engine/reports/workflows.js'
import { instant, span } from '../../job/figures.js'
import { Log } from './log.js'
import { pairs, RunLink, Status, Text, TONES, took } from './parts.js'

interface Axis {
  readonly start: number
  readonly end: number
}

/** Each open step asks for its log every second, and a list may have a thousand. */
const MOST_OPENED = 4

function Bar({ step, axis: { start, end } }: { step: StepRecord; axis: Axis }): VNode {
  const { startedAt, endedAt, keptFrom, status } = step
  const percent = (millis: number): string => `${(100 * millis) / Math.max(1, end - start)}%`
  return (
    <span class="track">
      {keptFrom && (
        <span class="muted">
          kept from <RunLink id={keptFrom} />
        </span>
      )}
      {!keptFrom && startedAt !== null && (
        <span
          class={`span ${TONES[status]} ${step.kind.startsWith('wait') ? 'hollow' : ''}`}
          style={{ left: percent(startedAt - start), width: percent((endedAt ?? end) - startedAt) }}
        />
      )}
    </span>
  )
}

function Step(props: { run: RunDetail; step: StepRecord; axis: Axis; isNotable: boolean }): VNode {
  const { run, step, axis, isNotable } = props
  const { name, item, startedAt, endedAt } = step
  // It opens by itself, and only the reader closes it: a log must not vanish as its step ends.
  const [isOpen, setOpen] = useState(isNotable)
  const [wasNotable, setWasNotable] = useState(isNotable)
  if (isNotable && !wasNotable) {
    setWasNotable(true)
    setOpen(true)
  }
  const facts = [
    startedAt !== null && `started ${instant(startedAt)}`,
    endedAt !== null && `ended ${instant(endedAt)}`,
    step.attempts > 1 && `${step.attempts} attempts`,
    step.waitsFor && `waits for ${step.waitsFor}`,
    pairs(step.counts),
  ].filter(Boolean)
  return (
    <details
      class="step"
      aria-label={`Step ${name}`}
      open={isOpen}
      onToggle={({ currentTarget }) => setOpen(currentTarget.open)}
    >
      <summary>
        <span class={name.includes('/') ? 'name inner' : 'name'} title={`${name} ${item ?? ''}`}>
          <strong>{name}</strong> <span class="muted">{item?.slice(0, 200)}</span>
        </span>
        <span>
          <Status of={step} />
        </span>
        <Bar step={step} axis={axis} />
        <span class="muted figure">{took(step)}</span>
      </summary>
      {isOpen && (
        <>
          {facts.length > 0 && <p class="muted">{facts.join(' · ')}</p>}
          {step.error && <p class="problem">{step.error}</p>}
          <Log run={run.id} step={name} isLive={run.endedAt === null && endedAt === null} />
          {step.output !== null && <Text>Output: {JSON.stringify(step.output)}</Text>}
        </>
      )}
    </details>
  )
}

export function Timeline({ run }: { run: RunDetail }): VNode {
  const start = run.startedAt ?? run.queuedAt
  const lastEnd = run.steps.reduce((last, { endedAt }) => Math.max(last, endedAt ?? 0), start)
  const axis = { start, end: Math.max(lastEnd, run.interruptedAt ?? run.endedAt ?? Date.now()) }
  const notable = run.steps
    .filter(({ kind }) => kind !== 'workflow' && kind !== 'forEach')
    .filter(({ status }) => ['running', 'waiting', 'failed', 'partial', 'interrupted'].includes(status))
    .slice(0, MOST_OPENED)
  return (
    <div class="timeline">
      <div class="axis muted">
        <span class="ticks">
          {[0, 1, 2, 3, 4].map((quarter) => (
            <span key={quarter}>{span(((axis.end - start) * quarter) / 4000)}</span>
          ))}
        </span>
      </div>
      {run.steps.map((step) => (
        <Step key={step.name} run={run} step={step} axis={axis} isNotable={notable.includes(step)} />
      ))}
    </div>
  )
}
