import { END_OF_INPUT, endsHolding, justBefore, type WindowMath } from '../time/window-math.js'
import type { KeyScope } from './ordered.js'

/** A key's open fixed windows in an ordered step, earliest first, each with what it has gathered. */
export type OpenWindows<W> = { readonly end: number; readonly gathered: W }[]

/** The windows of the current record. New windows are opened, with a timer to close them. */
export function openWindows<W>(scope: KeyScope<OpenWindows<W>>, math: WindowMath, create: () => W): OpenWindows<W> {
  const open = scope.load() ?? []
  // Records come in order, so the windows still open are the first of those that hold this one.
  for (const end of endsHolding(math, scope.time).slice(open.length)) {
    open.push({ end, gathered: create() })
    scope.setTimer(end === END_OF_INPUT ? end : justBefore(end))
  }
  scope.keep(open)
  return open
}

export interface ClosedWindow<W> {
  readonly start: number
  readonly end: number
  /** Of its results. */
  readonly time: number
  readonly gathered: W
}

/** The window whose timer is running. */
export function closingWindow<W>(scope: KeyScope<OpenWindows<W>>, math: WindowMath): ClosedWindow<W> {
  const open = scope.load() as OpenWindows<W>
  const [{ end, gathered }] = open
  scope.keep(open)
  return { start: math.startOf(end), end, time: end === END_OF_INPUT ? scope.greatest : end - 1, gathered }
}

export function removeClosed<W>(scope: KeyScope<OpenWindows<W>>): void {
  const open = scope.load() as OpenWindows<W>
  open.shift()
  if (open.length === 0) scope.clear()
}
