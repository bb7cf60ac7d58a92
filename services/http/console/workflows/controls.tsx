import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { WorkflowSummary } from '../../../engine/reports/workflows.js'
import { useAction } from './actions.js'
import { BackfillForm, StartForm } from './forms.js'

/** What can be done with a workflow. */
export function Controls({ workflow, refresh }: { workflow: WorkflowSummary; refresh(): void }): VNode {
  const { name, paused, cron, after, onFile } = workflow
  const [form, setForm] = useState<'start' | 'backfill'>()
  const { busy, failure, post } = useAction()
  const close = (): void => setForm(undefined)
  return (
    <>
      <span class="acts">
        {(cron || after || onFile) && (
          <button
            type="button"
            disabled={busy}
            onClick={() => post(`workflows/${name}/${paused ? 'resume' : 'pause'}`, refresh)}
          >
            {paused ? 'Resume' : 'Pause'}
          </button>
        )}
        {cron && (
          <button type="button" onClick={() => setForm('backfill')}>
            Backfill…
          </button>
        )}
        <button type="button" onClick={() => setForm('start')}>
          Start…
        </button>
      </span>
      {failure && (
        <p class="failure problem" role="alert">
          {failure}
        </p>
      )}
      {form === 'start' && <StartForm workflow={workflow} close={close} />}
      {form === 'backfill' && <BackfillForm workflow={workflow} close={close} />}
    </>
  )
}
