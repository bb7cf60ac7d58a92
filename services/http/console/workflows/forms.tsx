/** The forms that queue runs. */
import type { VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { messageOf } from '../../../engine/diagnostics/errors.js'
import type { ParamTexts } from '../../../engine/plan/params.js'
import type { BackfillAnswer, RunDetail, WorkflowSummary } from '../../../engine/reports/workflows.js'
import { request } from '../api.js'
import { FormDialog, useAction } from './actions.js'
import { addressOf, openRun } from './address.js'

interface FormProps {
  readonly workflow: WorkflowSummary
  close(): void
}

/** Sets a parameter's field apart from the form's own. */
const PARAM = 'param:'

function paramsIn(form: FormData): ParamTexts {
  const given = [...form].filter(([name, value]) => name.startsWith(PARAM) && value !== '')
  return Object.fromEntries(given.map(([name, value]) => [name.slice(PARAM.length), value as string]))
}

function ParamFields({ workflow: { params }, run }: { workflow: WorkflowSummary; run?: RunDetail }): VNode {
  return (
    <>
      {params.map((param) => {
        const was = run?.params[param.name]
        const given = run?.givenParams[param.name]
        return (
          <label key={param.name}>
            {param.name}
            <input
              name={PARAM + param.name}
              defaultValue={given}
              placeholder={param.default ?? ''}
              required={param.default === null}
              disabled={param.locked}
              autocomplete="off"
            />
            <small>
              {param.locked ? 'set by a command or the settings file' : param.expects}
              {was !== undefined && was !== (given ?? param.default) && `; run ${run?.id} had ${was}`}
            </small>
          </label>
        )
      })}
      <p class="muted">
        {params.length > 0 ? 'An empty field takes the value that it shows.' : 'It has no parameters.'}
      </p>
    </>
  )
}

export function StartForm({ workflow, close }: FormProps): VNode {
  const action = useAction()
  const submit = (form: FormData): void =>
    action.post(`workflows/${workflow.name}/runs`, openRun, { params: paramsIn(form) })
  return (
    <FormDialog title={`Start ${workflow.name}`} verb="Start the run" {...{ action, submit, close }}>
      <ParamFields workflow={workflow} />
    </FormDialog>
  )
}

export function RerunForm({ workflow, run, close }: FormProps & { run: RunDetail }): VNode {
  const action = useAction()
  const mayKeep = run.status !== 'succeeded' && run.steps.length > 0
  const submit = (form: FormData): void =>
    action.post(`runs/${run.id}/rerun`, openRun, { params: paramsIn(form), allSteps: form.has('allSteps') })
  return (
    <FormDialog title={`Rerun run ${run.id} of ${workflow.name}`} verb="Start the rerun" {...{ action, submit, close }}>
      <ParamFields workflow={workflow} run={run} />
      {mayKeep && (
        <label class="choice">
          <input type="checkbox" name="allSteps" /> Also repeat the steps that succeeded
        </label>
      )}
      {run.status === 'succeeded' && <p>This run succeeded, so every step will be done again.</p>}
    </FormDialog>
  )
}

export function BackfillForm({ workflow, close }: FormProps): VNode {
  const action = useAction()
  const [{ from, last, again }, setRange] = useState({ from: '', last: '', again: false })
  const [preview, setPreview] = useState('')
  const path = `workflows/${workflow.name}/backfill`
  const range = { from, until: last ? `${last}T23:59:59.999` : undefined, again }
  useEffect(() => {
    let current = true
    setPreview('')
    if (from === '') return
    void request<BackfillAnswer>(path, 'POST', { ...range, dryRun: true })
      .then(({ slots, queued }) => {
        const rest = queued < slots ? ' The others have succeeded or are under way.' : ''
        return `This queues ${queued} of the ${slots} slots in that range.${rest}`
      }, messageOf)
      .then((text) => current && setPreview(text))
    return () => {
      current = false
    }
  }, [from, last, again])
  function done(): void {
    close()
    location.hash = addressOf({ workflow: workflow.name })
  }
  const submit = (form: FormData): void => action.post(path, done, { ...range, params: paramsIn(form) })
  const set = (change: object): void => setRange((before) => ({ ...before, ...change }))
  return (
    <FormDialog title={`Backfill ${workflow.name}`} verb="Queue the runs" {...{ action, submit, close }}>
      <div class="pair">
        <label>
          First day
          <input type="date" required onInput={({ currentTarget }) => set({ from: currentTarget.value })} />
          <small>in {workflow.zone}</small>
        </label>
        <label>
          Last day
          <input type="date" onInput={({ currentTarget }) => set({ last: currentTarget.value })} />
          <small>if not today</small>
        </label>
      </div>
      <label class="choice">
        <input type="checkbox" onChange={({ currentTarget }) => set({ again: currentTarget.checked })} /> Also run the
        slots that have succeeded
      </label>
      {workflow.params.length > 0 && <ParamFields workflow={workflow} />}
      <output>{preview}</output>
    </FormDialog>
  )
}
