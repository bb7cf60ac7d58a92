import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { JobControl, PlanOutline } from '../../../engine/report.js'
import { amount } from '../../job/words.js'
import { usePoll } from '../api.js'
import { Card, Notice } from '../parts/basics.js'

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
        <pre key={index}>{JSON.stringify(entry, null, 2)}</pre>
      ))}
    </div>
  )
}

export function StateLookup({ plan }: { plan: PlanOutline }): VNode {
  const steps = plan.steps.filter((step) => step.stateful)
  const [fields, setFields] = useState(1)
  const [asked, setAsked] = useState<{ path: string; at: number }>()
  function submit(event: Event): void {
    event.preventDefault()
    const form = new FormData(event.target as HTMLFormElement)
    const query = new URLSearchParams(form.getAll('key').map((value) => ['key', String(value)]))
    setAsked({ path: `state/${encodeURIComponent(String(form.get('step')))}?${query}`, at: event.timeStamp })
  }
  return (
    <Card title="Look up a key" note="as of the last checkpoint, whichever worker has it">
      {steps.length === 0 ? (
        <Notice>This topology keeps no state.</Notice>
      ) : (
        <form class="inline" onSubmit={submit}>
          <label>
            Step
            <select name="step">
              {steps.map(({ id, detail }) => (
                <option key={id} value={id}>
                  {id} ({detail})
                </option>
              ))}
            </select>
          </label>
          {Array.from({ length: fields }, (_, index) => (
            <label key={index}>
              {fields === 1 ? 'Key' : `Key field ${index + 1}`}
              <input name="key" autocomplete="off" spellcheck={false} />
            </label>
          ))}
          <button type="button" onClick={() => setFields(fields + 1)}>
            Add a field
          </button>
          <button type="button" disabled={fields === 0} onClick={() => setFields(fields - 1)}>
            Remove one
          </button>
          <button type="submit" class="primary">
            Look up
          </button>
        </form>
      )}
      {asked && <Entries key={asked.at} path={asked.path} />}
    </Card>
  )
}
