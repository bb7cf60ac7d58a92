/** The list of runs keeps its view in the address: `#/runs/of/NAME/?status=failed&before=120`. */

export interface RunsView {
  readonly workflow?: string
  readonly status?: string
  /** Days in UTC, both included. */
  readonly from?: string
  readonly to?: string
  /** The id that the page lies before or after. */
  readonly before?: string
  readonly after?: string
}

export function addressOf({ workflow, ...filter }: RunsView): string {
  const query = String(new URLSearchParams(Object.entries(filter).filter(([, value]) => value)))
  return `#/runs${workflow ? `/of/${encodeURIComponent(workflow)}` : ''}${query && `/?${query}`}`
}

/** `rest` is what follows `#/runs/`. */
export function viewOf(rest: string): RunsView {
  const [, workflow, query] = /^(?:of\/([^/]*))?\/?(?:\?(.*))?/.exec(rest) ?? []
  const { status, from, to, before, after } = Object.fromEntries(new URLSearchParams(query))
  return { workflow, status, from, to, before, after }
}

export function openRun({ id }: { id: string }): void {
  location.hash = `#/runs/${id}`
}
