/**
 * Turns the tables that a user wrote into the steps that run them. A table step needs the row that each change replaces, so a
 * `latest` step goes between it and an input that has only new rows. A table that is wanted both as it is now and in event
 * time runs twice, and the copy in event time is named `NAME#versions`.
 */
import { isKeyed, isTableStep, merges, tableKeyOf } from './step-queries.js'
import type { KeyedStep, SourceStep, Step, TableStep } from './steps.js'

/** How a table is wanted. */
interface Demand {
  readonly inEventTime: boolean
  /** With the change that each record makes, where the table's rows are records. */
  readonly eachRecord: boolean
  /** With all of a key's changes in one task, as anything but a table step needs them. */
  readonly byKey: boolean
}

const KEEPS_TABLE: readonly Step['kind'][] = ['map', 'filter', 'convert', 'reshape']
const KEEPS_ROWS: readonly Step['kind'][] = [...KEEPS_TABLE, 'flatMap', 'merge']
const SIDES = ['left', 'right']

/** Each step comes after its inputs, in what it takes and in what it gives. */
export function withTableSteps(written: readonly Step[]): Step[] {
  const byId = new Map(written.map((step) => [step.id, step]))
  const planned = new Map<string, Step>()
  const copies = new Map<string, string>()
  const stepOf = (id: string): Step => byId.get(id) ?? (planned.get(id) as Step)

  /** The source or keyed step whose table a step's rows still are. */
  const rootOf = (id: string, among = stepOf): SourceStep | KeyedStep | undefined => {
    const step = among(id)
    if (KEEPS_TABLE.includes(step.kind)) return rootOf(step.inputs[0], among)
    return tableKeyOf(step) && (step as SourceStep | KeyedStep)
  }
  const plannedRootOf = (id: string) => rootOf(id, (each) => planned.get(each) as Step) as SourceStep | KeyedStep

  const isTimed = (id: string): boolean => {
    const step = stepOf(id)
    if (step.kind === 'source') return step.time !== undefined
    const looksUp = step.kind === 'join' && step.reach.kind === 'reference'
    return step.inputs.slice(0, looksUp ? 1 : undefined).every(isTimed)
  }

  const add = (step: Step): string => {
    planned.set(step.id, step)
    return step.id
  }
  const freeId = (id: string, count = 1): string => {
    const numbered = count === 1 ? id : `${id}#${count}`
    return planned.has(numbered) ? freeId(id, count + 1) : numbered
  }
  const once = (id: string, make: () => Step): string => (planned.has(id) ? id : add(make()))

  function table(id: string, demand: Demand): string {
    const step = stepOf(id)
    if (rootOf(id) === undefined || step.kind === 'source') return id
    if (!isKeyed(step)) {
      const input = table(step.inputs[0], demand)
      const copy = copies.get(`${id} ${input}`) ?? add({ ...step, id: freeId(id), inputs: [input] })
      copies.set(`${id} ${input}`, copy)
      return copy
    }
    const { inEventTime } = demand
    const eachRecord = demand.eachRecord && step.kind === 'latest'
    const own = id + (eachRecord ? '#changes' : inEventTime ? '#versions' : '')
    if (step.kind === 'aggregate' || (step.kind === 'top' && !step.ofTable))
      return once(own, () => ({ ...step, id: own, inEventTime }))
    if (step.kind === 'latest') return once(own, () => ({ ...step, id: own, inEventTime, eachRecord }))
    const needs = { inEventTime, eachRecord: false, byKey: false }
    const nameOf = (side: number): string => `${own}#${step.inputs.length > 1 ? SIDES[side] : 'rows'}`
    once(own, () => {
      const inputs = step.inputs.map((input, side) => changes(input, needs, nameOf(side)))
      return { ...(step as TableStep), id: own, inEventTime, inputs }
    })
    if (step.kind !== 'tableJoin' || !demand.byKey) return own
    return once(`${own}#result`, () => ({ kind: 'rekey', ...after(own, `${own}#result`, 'rekey', inEventTime) }))
  }

  function after(input: string, id: string, operator: string, inEventTime: boolean) {
    const tableKey = tableKeyOf(plannedRootOf(input)) as readonly string[]
    return { id, operator, inputs: [input], keys: [tableKey], tableKey, inEventTime }
  }

  /** The table with the old row of each change. */
  function changes(id: string, demand: Demand, name: string): string {
    const input = table(id, demand)
    const root = plannedRootOf(input)
    if (isTableStep(root) || (root.kind === 'aggregate' && merges(root) && !root.inEventTime)) return input
    const { inEventTime, eachRecord } = demand
    return add({ kind: 'latest', ...after(input, freeId(name), 'latest', inEventTime), ofTable: true, eachRecord })
  }

  /** The step itself if it sorts, or else one that sorts its rows while they are still a table's. */
  function sortOf(step: Step): Step | undefined {
    if (step.kind === 'sort') return step
    if (!KEEPS_ROWS.includes(step.kind)) return undefined
    return written
      .filter(({ inputs }) => inputs.includes(step.id))
      .map(sortOf)
      .find(Boolean)
  }

  function inputOf(step: Step, input: string): string {
    const root = rootOf(input)
    if (root === undefined) return input
    // A source's table has every version of a row, and only the last is to be sorted.
    const sort = root.kind === 'source' ? sortOf(step) : undefined
    if (sort) return changes(input, { inEventTime: false, eachRecord: false, byKey: true }, `${sort.id}#rows`)
    if (step.kind === 'changes')
      return changes(input, { inEventTime: isTimed(input), eachRecord: true, byKey: true }, `${root.id}#changes`)
    if (step.kind === 'versions')
      return table(input, { inEventTime: root.kind === 'aggregate' || isTimed(input), eachRecord: true, byKey: true })
    const isByTime = step.kind === 'join' && step.reach.kind !== 'reference'
    return table(input, { inEventTime: isByTime, eachRecord: isByTime, byKey: true })
  }

  for (const step of written) {
    if (step.kind === 'source') add(step)
    else if (rootOf(step.id) === undefined) {
      const inputs = step.inputs.map((input) => inputOf(step, input))
      add(inputs.every((input, at) => input === step.inputs[at]) ? step : { ...step, inputs })
    }
  }
  // Stages run in this order, and a replay's rows of equal time come out in it.
  const places = new Map(written.map(({ id }, place) => [id, place]))
  const placeOf = (id: string): number => places.get(id) ?? 0
  for (const { id, inputs } of planned.values()) places.set(id, Math.max(placeOf(id), ...inputs.map(placeOf)))
  return [...planned.values()].sort((a, b) => placeOf(a.id) - placeOf(b.id))
}
