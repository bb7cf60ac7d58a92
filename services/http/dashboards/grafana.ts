/** The little of Grafana's dashboard format that ours use. */
const DATASOURCE = { type: 'prometheus', uid: '$datasource' }
const GRID_WIDTH = 24

export interface Panel {
  readonly type: 'stat' | 'timeseries' | 'table'
  readonly title: string
  readonly description: string
  /** One of Grafana's unit ids. */
  readonly unit: string
  /** By legend. A table has a column for each. */
  readonly queries: Readonly<Record<string, string>>
  /** The value from which a stat turns red. */
  readonly alarm?: number
  readonly overrides?: readonly object[]
}

export interface Variable {
  readonly name: string
  readonly label: string
  /** The series that its values come from. */
  readonly from: string
  /** Offers "All", which also matches series that lack the label. */
  readonly all?: boolean
}

export interface Dashboard {
  readonly uid: string
  readonly title: string
  readonly variables: readonly Variable[]
  /** A row's panels share its width. */
  readonly rows: readonly { readonly title?: string; readonly panels: readonly Panel[] }[]
}

const HEIGHTS = { stat: 4, timeseries: 8, table: 9 }

function looksOf({ type, unit, queries, alarm, overrides = [] }: Panel): object {
  if (type === 'timeseries') {
    return {
      fieldConfig: { defaults: { unit, min: 0, custom: { fillOpacity: 10, showPoints: 'never' } }, overrides },
      options: { legend: { showLegend: true, displayMode: 'list', placement: 'bottom' }, tooltip: { mode: 'multi' } },
    }
  }
  if (type === 'stat') {
    const steps = [{ color: 'text', value: null }, ...(alarm === undefined ? [] : [{ color: 'red', value: alarm }])]
    return {
      fieldConfig: { defaults: { unit, thresholds: { mode: 'absolute', steps } }, overrides },
      options: { reduceOptions: { calcs: ['lastNotNull'] }, graphMode: 'none' },
    }
  }
  const renameByName = Object.fromEntries(
    Object.keys(queries).map((title, index) => [`Value #${refIdOf(index)}`, title]),
  )
  return {
    fieldConfig: { defaults: { unit }, overrides },
    options: { showHeader: true },
    transformations: [
      { id: 'merge', options: {} },
      { id: 'organize', options: { excludeByName: { Time: true }, renameByName } },
    ],
  }
}

function refIdOf(index: number): string {
  return String.fromCharCode(65 + index)
}

function panelJson(panel: Panel): object {
  const { type, title, description, queries } = panel
  const targets = Object.entries(queries).map(([legendFormat, expr], index) => ({
    refId: refIdOf(index),
    expr,
    legendFormat,
    instant: type !== 'timeseries',
    format: type === 'table' ? 'table' : 'time_series',
  }))
  return { type, title, description, datasource: DATASOURCE, targets, ...looksOf(panel) }
}

function variableJson({ name, label, from, all }: Variable): object {
  const query = `label_values(${from}, ${name})`
  const choices = all && { includeAll: true, allValue: '.*', current: { text: 'All', value: '$__all' } }
  return { type: 'query', name, label, datasource: DATASOURCE, query, refresh: 2, sort: 1, ...choices }
}

export function dashboardJson({ uid, title, variables, rows }: Dashboard): object {
  const placed: object[] = []
  let y = 0
  for (const { title, panels } of rows) {
    if (title)
      placed.push({ type: 'row', title, collapsed: false, panels: [], gridPos: { x: 0, y: y++, w: GRID_WIDTH, h: 1 } })
    const [w, h] = [GRID_WIDTH / panels.length, HEIGHTS[panels[0].type]]
    placed.push(...panels.map((panel, index) => ({ ...panelJson(panel), gridPos: { x: index * w, y, w, h } })))
    y += h
  }
  const datasource = { type: 'datasource', name: 'datasource', label: 'Data source', query: 'prometheus' }
  return {
    uid,
    title,
    tags: ['tidemark'],
    schemaVersion: 39,
    graphTooltip: 1,
    refresh: '30s',
    time: { from: 'now-1h', to: 'now' },
    templating: { list: [datasource, ...variables.map(variableJson)] },
    panels: placed.map((panel, index) => ({ id: index + 1, ...panel })),
  }
}

export function stat(title: string, description: string, unit: string, query: string, alarm?: number): Panel {
  return { type: 'stat', title, description, unit, queries: { [title]: query }, alarm }
}

export function lines(title: string, description: string, unit: string, queries: Panel['queries']): Panel {
  return { type: 'timeseries', title, description, unit, queries }
}
