/** The catalogue, the docs, the dashboards, the alerts and their tests must all tell one story. */
import { readFileSync } from 'node:fs'
import { basename } from 'node:path'
import { describe, expect, it } from 'vitest'
import { parse } from 'yaml'
import {
  DASHBOARDS,
  DASHBOARDS_FOLDER,
  METRICS_PAGE,
  withMetricTables,
} from '../../services/http/dashboards/generated.js'
import { CATALOGUE } from '../../services/http/metrics/catalogue.js'
import { describeWith } from '../support/programs.js'
import { appOf, FakeJob } from './fixture.js'
import { dashboardQueries, filesIn, promtool, RULES_FOLDER } from './prometheus.js'

const RULE_TESTS = filesIn('tests/http/rules')
/** Tidemark adds the first two to every series, and Prometheus the rest. */
const SHARED_LABELS = ['app_id', 'topology', 'namespace', 'job', 'instance']

const read = (file: string) => readFileSync(file, 'utf8')
const captures = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map((match) => match[1])
const rulesIn = (file: string): any[] => parse(read(file)).groups.flatMap((group: any) => group.rules)
const alerts = filesIn(RULES_FOLDER).flatMap(rulesIn)

const labelsBySeries = new Map(
  Object.values(CATALOGUE)
    .flat()
    .flatMap(({ name, type, labels }): [string, readonly string[]][] =>
      type === 'histogram'
        ? [
            [`${name}_bucket`, [...labels, 'le']],
            [`${name}_sum`, labels],
            [`${name}_count`, labels],
          ]
        : [[name, labels]],
    ),
)

/** The metrics and labels that a query, and the text made from its result, use but the catalogue lacks. */
function unknownIn(query: string, template = ''): string[] {
  const series = captures(query, /\b(tidemark_\w+)/g)
  const known = [...SHARED_LABELS, ...series.flatMap((name) => labelsBySeries.get(name) ?? [])]
  const used = [
    ...captures(query, /\b(?:by|on|without|ignoring) \(([^)]*)\)/g).flatMap((list) => list.match(/\w+/g) ?? []),
    ...captures(query, /(\w+)(?:=~?|![=~])"/g),
    ...captures(template, /\{\{ ?(?:\$labels\.)?(\w+) ?\}\}/g),
  ]
  return [...series.filter((name) => !labelsBySeries.has(name)), ...used.filter((label) => !known.includes(label))]
}

describe('the catalogue', () => {
  it('names each metric once', () => {
    const names = Object.values(CATALOGUE).flatMap((metrics) => metrics.map(({ name }) => name))
    expect(names).toEqual([...new Set(names)])
  })

  it('is what the docs and dashboards were last written from (npm run monitoring)', () => {
    const unpadded = (page: string) => page.replace(/ *\|[ -]*/g, '|')
    expect(unpadded(read(METRICS_PAGE))).toBe(unpadded(withMetricTables(read(METRICS_PAGE))))
    const files = filesIn(DASHBOARDS_FOLDER).map((file) => [basename(file), JSON.parse(read(file))])
    expect(Object.fromEntries(files)).toEqual(DASHBOARDS)
  })

  it('has every metric and label that a dashboard or an alert uses', () => {
    expect(unknownIn('sum by (tsk) (tidemark_worker_ready{sink="a"} + tidemark_gone)', '{{step}}')).toEqual([
      'tidemark_gone',
      'tsk',
      'sink',
      'step',
    ])
    for (const { expr, legend } of dashboardQueries()) expect(unknownIn(expr, legend), expr).toEqual([])
    for (const { expr, annotations } of alerts) expect(unknownIn(expr, annotations.summary), expr).toEqual([])
  })

  it("has every metric that a page or a dashboard's variable names", () => {
    for (const file of [
      METRICS_PAGE,
      'docs/operating/monitoring.md',
      'docs/operating/runbook.md',
      'docs/reference/http.md',
      ...filesIn(DASHBOARDS_FOLDER),
    ]) {
      const named = captures(read(file), /\b(tidemark_\w+)/g)
      const unknown = named.filter((name) => !labelsBySeries.has(name) && !labelsBySeries.has(`${name}_sum`))
      expect(unknown, file).toEqual([])
    }
  })
})

describe('the alerts', () => {
  it('each link to their own runbook entry, and the runbook has no other', () => {
    expect(captures(read('docs/operating/runbook.md'), /^### (\w+)$/gm).sort()).toEqual(
      alerts.map(({ alert }) => alert).sort(),
    )
    for (const { alert, annotations } of alerts)
      expect(annotations.runbook).toBe(`docs/operating/runbook.md#${alert.toLowerCase()}`)
  })

  it('each have a test for silence and one for firing', () => {
    const cases = RULE_TESTS.flatMap((file) => parse(read(file)).tests).flatMap((test) => test.alert_rule_test)
    for (const { alert } of alerts) {
      const fires = cases.filter(({ alertname }) => alertname === alert).map((each) => each.exp_alerts.length > 0)
      expect(new Set(fires), alert).toEqual(new Set([true, false]))
    }
  })

  it('of a job can be narrowed to one job', () => {
    for (const { expr } of rulesIn(`${RULES_FOLDER}/job.yaml`))
      expect(expr).not.toMatch(/tidemark_\w+\b(?!\{app_id!=""\})/)
  })
})

describeWith(['promtool'], 'promtool', () => {
  it('accepts the rules, and their tests pass', () => {
    expect(promtool(['check', 'rules', '--lint-fatal', ...filesIn(RULES_FOLDER)])).toBe('')
    expect(promtool(['test', 'rules', ...RULE_TESTS])).toBe('')
  })
})

it("lists a job's routes in the docs", async () => {
  const { paths } = (await (await appOf(new FakeJob())).inject('/api/openapi.json')).json()
  const routes = Object.keys(paths).flatMap((path) =>
    Object.keys(paths[path]).map((verb) => `${verb.toUpperCase()} ${path}`),
  )
  const [, table] = read('docs/reference/http.md').split(/^## Routes$|^## Access$/m)
  expect(captures(table, /^\| `(\w+ \/\S+)`/gm).sort()).toEqual(routes.sort())
})
