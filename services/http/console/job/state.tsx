import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { JobControl, PlanOutline, StepOutline } from '../../../engine/reports/job.js'
import { amount } from '../../job/figures.js'
import { usePoll } from '../api.js'
import { Card, Notice } from '../parts/basics.js'
import { JsonText } from './json-text.js'

function Entries({ path }: { path: string }): VNode {
  const { data, error } = usePoll<Awaited<ReturnType<JobControl['state']>>>(path)
  if (!data) return <Notice error={error}>Reading from Kafka…</Notice>
  if (data.entries.length === 0)
    return <Notice>This key has no committed state. It belongs to task {data.task}.</Notice>
  return (
    <div class="entries">
      <p class="muted">
        {amount(data.entries.length)} {data.entries.length === 1 ? 'entry' : 'entries'} in task {data.task}
      </p>
      {data.entries.map((entry, index) => (
        <pre key={index}>
          <JsonText text={JSON.stringify(entry, null, 2)} />
        </pre>
      ))}
    </div>
  )
}

function Form({ steps }: { steps: readonly StepOutline[] }): VNode {
  const [chosen, setChosen] = useState<string>()
  const [asked, setAsked] = useState<{ path: string; at: number }>()
  const step = steps.find(({ id }) => id === chosen) ?? steps[0]
  function choose(id: string): void {
    setChosen(id)
    setAsked(undefined)
  }
  function submit(event: Event): void {
    event.preventDefault()
    const values = new FormData(event.target as HTMLFormElement).getAll('key')
    const query = new URLSearchParams(values.map((value) => ['key', String(value)]))
    setAsked({ path: `state/${encodeURIComponent(step.id)}?${query}`, at: event.timeStamp })
  }
  return (
    <>
      <form class="inline" onSubmit={submit}>
        <label>
          Step
          <select value={step.id} onChange={(event) => choose(event.currentTarget.value)}>
            {steps.map(({ id, operator }) => (
              <option key={id} value={id}>
                {id} ({operator})
              </option>
            ))}
          </select>
        </label>
        {step.keyFields.map((field) => (
          <label key={field}>
            {field}
            <input name="key" autocomplete="off" spellcheck={false} />
          </label>
        ))}
        <button type="submit" class="primary">
          Look up
        </button>
      </form>
      {asked && <Entries key={asked.at} path={asked.path} />}
    </>
  )
}

export function StateLookup({ plan }: { plan: PlanOutline }): VNode {
  const steps = plan.steps.filter((step) => step.stateful)
  return (
    <Card title="Look up a key" note="as of the last checkpoint, whichever worker has it">
      {steps.length === 0 ? <Notice>This topology keeps no state.</Notice> : <Form steps={steps} />}
    </Card>
  )
}
