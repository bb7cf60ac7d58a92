import type { ComponentChildren, VNode } from 'preact'

export type Tone = 'ok' | 'warning' | 'problem' | 'neutral'

interface Parent {
  readonly children?: ComponentChildren
}

export function Card({ title, note, children }: Parent & { title: string; note?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span class="muted">{note}</span>
      </header>
      {children}
    </section>
  )
}

/** The one sentence at the top of a page. Its children are buttons. */
export function Banner(props: Parent & { tone: Tone; headline: string; reason: string }): VNode {
  return (
    <div class={`banner ${props.tone}`}>
      <p role="status">
        <strong>{props.headline}:</strong> {props.reason}
      </p>
      {props.children}
    </div>
  )
}

export function Badge({ tone, children }: Parent & { tone: Tone }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>
}

export function Stat(props: { label: string; value: string; note: string; tone?: Tone }): VNode {
  return (
    <div class={`card stat ${props.tone ?? ''}`}>
      <span class="muted">{props.label}</span>
      <strong>{props.value}</strong>
      <span class="muted">{props.note}</span>
    </div>
  )
}

/** The error if there is one, and otherwise its children: why there is nothing to show. */
export function Notice({ error, children }: Parent & { error?: string }): VNode {
  return error ? (
    <p class="notice problem" role="alert">
      {error}
    </p>
  ) : (
    <p class="notice muted">{children}</p>
  )
}

export interface Column<Row> {
  readonly title: string
  /** `figure` aligns right, and `data` wraps text of any length. */
  readonly kind?: 'figure' | 'data'
  cell(row: Row): ComponentChildren
}

interface TableProps<Row> {
  readonly columns: readonly Column<Row>[]
  readonly rows: readonly Row[]
  readonly empty: string
}

export function Table<Row>({ columns, rows, empty }: TableProps<Row>): VNode {
  if (rows.length === 0) return <Notice>{empty}</Notice>
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} class={kind}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {columns.map(({ title, kind, cell }) => (
                <td key={title} class={kind}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  )
}
