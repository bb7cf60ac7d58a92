/** What `npm run monitoring` writes, and a test compares with the files. */
import { CATALOGUE } from '../metrics/catalogue.js'
import { ALL_JOBS } from './all-jobs.js'
import { dashboardJson } from './grafana.js'
import { ONE_JOB } from './one-job.js'

export const DASHBOARDS_FOLDER = 'helm/tidemark/dashboards'
export const METRICS_PAGE = 'docs/reference/metrics.md'

/** By file name. */
export const DASHBOARDS: Readonly<Record<string, object>> = Object.fromEntries(
  [ONE_JOB, ALL_JOBS].map((dashboard) => [`${dashboard.uid}.json`, dashboardJson(dashboard)]),
)

const TABLES_START = '<!-- Written by `npm run monitoring`, from here to the end. -->'

/** The page with its tables of metrics made afresh. */
export function withMetricTables(page: string): string {
  const tables = Object.entries(CATALOGUE).map(([heading, metrics]) => {
    const rows = metrics.map(
      ({ name, type, labels, help }) => `| \`${name}\` | ${type} | ${labels.join(', ')} | ${help} |`,
    )
    return [`### ${heading}`, '', '| metric | type | labels | meaning |', '|---|---|---|---|', ...rows].join('\n')
  })
  return `${[page.split(TABLES_START)[0] + TABLES_START, ...tables].join('\n\n')}\n`
}
