import { UsageError } from '../diagnostics/errors.js'
import { withFieldTypes } from '../plan/field-types.js'
import { withLimitsInSorts } from '../plan/limit-pushdown.js'
import { type CounterCell, consumersOf, makePlan, type OnError, type Plan } from '../plan/plan.js'
import type { Step } from '../plan/steps.js'
import { withTableSteps } from '../plan/tables.js'
import { checkJoinKeys } from '../types/join-keys.js'
import { refuseBareCounts } from '../types/raw-time-counts.js'
import { RowTypes } from '../types/row-types.js'

const NAME = /^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$/

/** Names become parts of topics, files and metrics. */
export function checkName(what: string, name: unknown): string {
  if (typeof name === 'string' && NAME.test(name)) return name
  const given = typeof name === 'string' ? JSON.stringify(name) : `a value of type ${typeof name}`
  throw new UsageError(
    `${what} takes a name first, of up to 100 letters, digits, "_", "." and "-". It was given ${given}.`,
  )
}

/** Collects the steps that the builder's calls make. */
export class Graph {
  readonly steps: Step[] = []
  readonly counters: CounterCell[] = []
  readonly rowTypes = new RowTypes(this.steps)
  private prefix = ''

  constructor(readonly handleOf: (flow: Flow) => object) {}

  add(step: Step): string {
    if (this.steps.some(({ id }) => id === step.id)) {
      const hint = step.kind === 'sink' ? 'Merge the streams before it.' : 'Give each its own name.'
      throw new UsageError(`Two steps are named "${step.id}". ${hint}`)
    }
    this.steps.push(step)
    return step.id
  }

  /** The id of a step that has a name, within the sub-assemblies that it is in. */
  named(operator: string, name: string): string {
    return this.prefix + checkName(operator, name)
  }

  numbered(operator: string): string {
    return `${operator}#${this.steps.filter((step) => step.operator === operator).length + 1}`
  }

  within<T>(name: string, build: () => T): T {
    const outer = this.prefix
    this.prefix = `${this.named('pipe', name)}/`
    try {
      return build()
    } finally {
      this.prefix = outer
    }
  }

  toPlan(name: string, onError: OnError, params: Plan['params']): Plan {
    const consumers = consumersOf(this.steps)
    const unused = this.steps.filter((step) => step.kind !== 'sink' && consumers.get(step.id)?.length === 0)
    const forgotten = unused.find((step) => step.operator !== 'branch')
    if (forgotten)
      throw new UsageError(`The rows of "${forgotten.id}" in topology "${name}" go nowhere. End them with .to(...).`)
    const steps = this.steps.filter((step) => !unused.includes(step))
    if (!steps.some((step) => step.kind === 'sink'))
      throw new UsageError(`Topology "${name}" has no sink. End it with .to(...).`)
    const planned = withTableSteps(withLimitsInSorts(steps))
    this.steps.splice(0, Infinity, ...planned.map((step) => withFieldTypes(step, this.rowTypes)))
    const plan = makePlan({
      name,
      steps: this.steps,
      counters: this.counters,
      onError,
      params,
      rowTypes: this.rowTypes,
    })
    checkJoinKeys(plan)
    refuseBareCounts(plan)
    return plan
  }
}

/** What the builder knows of a step's rows at run time. */
export interface Flow {
  readonly graph: Graph
  readonly id: string
  /** Set while rows replace one another by key. `reference` is for a table that comes of tables with no time alone. */
  readonly table: { readonly key: readonly string[]; readonly reference: boolean } | undefined
  /** It is no table, and some of its rows are a table's, so only a sink can take them. */
  readonly fromTable?: boolean
}
