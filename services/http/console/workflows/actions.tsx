/** Buttons and forms that change something, each of them once however it is clicked. */
import type { ComponentChildren, VNode } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { messageOf } from '../../../engine/diagnostics/errors.js'
import { request } from '../api.js'
import { Notice } from '../parts/basics.js'

/** By the second click of a double click, the button under the pointer may be one that undoes the first. */
const DOUBLE_CLICK_MILLIS = 600

let lastClick = { at: Number.NEGATIVE_INFINITY, x: 0, y: 0 }

/** For the capture phase. It goes by the place, so that a quick click on another button still counts. */
export function dropSecondClick(event: MouseEvent): void {
  const { timeStamp, clientX: x, clientY: y, detail } = event
  const isNear = Math.hypot(x - lastClick.x, y - lastClick.y) < 8
  if (detail > 0 && isNear && (detail > 1 || timeStamp - lastClick.at < DOUBLE_CLICK_MILLIS)) {
    event.preventDefault()
    event.stopPropagation()
    return
  }
  const acts = detail > 0 && (event.target as Element).closest('.acts button')
  lastClick = acts ? { at: timeStamp, x, y } : { at: 0, x: Number.NaN, y: Number.NaN }
}

export interface Action {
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

interface DialogProps {
  readonly title: string
  readonly verb: string
  readonly action: Action
  readonly children: ComponentChildren
  submit(form: FormData): void
  close(): void
}

/** A form over the page, so that it is in view wherever the page is scrolled to. */
export function FormDialog({ title, verb, action, children, submit, close }: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null)
  useLayoutEffect(() => dialog.current?.showModal(), [])
  function onSubmit(event: Event): void {
    event.preventDefault()
    if (!action.busy) submit(new FormData(event.target as HTMLFormElement))
  }
  return (
    <dialog ref={dialog} aria-label={title} onClose={close}>
      <form onSubmit={onSubmit}>
        <h2>{title}</h2>
        {children}
        {action.failure && <Notice error={action.failure} />}
        <footer class="acts">
          <button type="button" onClick={close}>
            Close
          </button>
          <button type="submit" class="primary" disabled={action.busy}>
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  )
}
