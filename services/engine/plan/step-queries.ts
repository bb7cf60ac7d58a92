/** What is asked of a step, whatever its kind. */
import type { Window } from '../time/windows.js'
import type { AggregateStep, KeyedStep, SourceStep, Step, TableStep } from './steps.js'

export function isKeyed(step: Step): step is KeyedStep {
  return 'keys' in step
}

/** Whether a step that gives a table makes it from a stream's rows. */
export function tabulatesStream(step: Step): boolean {
  return (step.kind === 'latest' || step.kind === 'top') && !step.ofTable
}

export function isTableStep(step: Step): step is TableStep {
  return isKeyed(step) && 'tableKey' in step
}

/** The key fields of a step whose rows replace one another by key. */
export function tableKeyOf(step: Step): readonly string[] | undefined {
  if (step.kind === 'source' || isTableStep(step)) return step.tableKey
  return step.kind === 'aggregate' && step.window === undefined ? step.keys[0] : undefined
}

/** The fields that a step's results are keyed by. */
export function resultKeyOf(step: SourceStep | KeyedStep): readonly string[] | undefined {
  return tableKeyOf(step) ?? (isKeyed(step) ? step.keys[0] : undefined)
}

/** The name that the user gave. A step that the plan adds for it has that name, `#` and its part. */
export function ownerOf(id: string): string {
  return id.split('#')[0]
}

/** The ids of these steps, and of all that they depend on. */
export function withAncestors({ steps }: { readonly steps: readonly Step[] }, ids: ReadonlySet<string>): Set<string> {
  const all = new Set(ids)
  for (const { id, inputs } of steps.toReversed()) if (all.has(id)) for (const input of inputs) all.add(input)
  return all
}

/** Whether an aggregate's records can be combined before the shuffle, in any order. */
export function merges({ aggregations }: AggregateStep): boolean {
  return aggregations.every(({ accumulator }) => accumulator.merge !== undefined)
}

export function joinsTable(step: KeyedStep): boolean {
  return step.kind === 'join' && (step.reach.kind === 'asOf' || step.reach.kind === 'reference')
}

/** Whether each result stands for one row of its first input, and so keeps that row's headers. */
export function passesHeaders(step: KeyedStep): boolean {
  return 'traits' in step ? step.traits.rowType === 'input' : joinsTable(step)
}

export function windowOf(step: KeyedStep): Window | undefined {
  if (step.kind === 'join') return step.reach.kind === 'window' ? step.reach.window : undefined
  return 'window' in step ? step.window : undefined
}

/** The fields of an input's rows that a step names. */
export function fieldsNamedBy(step: Step, input: number): readonly string[] {
  if (step.kind === 'convert') return Object.keys(step.types)
  if (step.kind === 'aggregate' || step.kind === 'tableAggregate')
    return [...step.keys[0], ...step.aggregations.flatMap(({ field, by }) => field ?? by ?? [])]
  if (step.kind === 'top' || step.kind === 'sort') return [...step.keys[0], ...step.by.map(({ field }) => field)]
  // A table's rows come with their key, also where a function has dropped its fields.
  if (step.kind === 'rekey' || (step.kind === 'latest' && step.ofTable)) return []
  if (step.kind === 'tableJoin') return step.keys[input].filter((field) => !step.inputKeys[input].includes(field))
  if (step.kind === 'groups')
    return [...step.keys[input], ...(step.inputs.length > 1 ? [] : step.sortBy.map(({ field }) => field))]
  return isKeyed(step) ? step.keys[input] : []
}
