/** Whether a snapshot can be loaded into a topology, which may have been edited since. The rules are those of an upgrade. */
import { TidemarkError } from '../engine/diagnostics/errors.js'
import { isReference, type Plan } from '../engine/plan/plan.js'
import { UNPUBLISHED } from '../engine/task/unpublished-rows.js'
import { compareParts, lostState, type PlanComparison } from '../upgrade/compare.js'
import { knownSource, named, storedStages } from '../upgrade/stored-parts.js'
import type { SavedSource, SavedState, SnapshotDescription } from './snapshot.js'

export interface ApprovedChanges {
  /** The steps, and sources as `source:NAME`, whose state is left behind if it cannot be kept. */
  readonly dropState?: readonly string[]
  /** The table steps, and sources as `source:NAME`, whose functions have been edited and give what they gave. */
  readonly keepState?: readonly string[]
}

/** What a topology is before it has read anything. */
export function blankDescription(plan: Plan, generation = 1): SnapshotDescription {
  const sources = Object.fromEntries(plan.sources.map((step) => [step.name, knownSource(plan, step, generation)]))
  return { topology: plan.name, generation, sources, stages: storedStages(plan, generation), round: 0, missed: {} }
}

/** Describes the snapshot as the plan takes it over. What begins anew has the new description's generation as its `since`. */
export function fitted(
  plan: Plan,
  saved: SnapshotDescription,
  location: string,
  permitted: ApprovedChanges,
): SnapshotDescription {
  if (saved.topology !== plan.name)
    throw new TidemarkError(
      `The snapshot in ${location} is of topology "${saved.topology}", and this is "${plan.name}".`,
    )
  const { changes, problems, description } = compared(plan, saved, permitted)
  const { sentences, steps } = lostState(changes, (flag, step) => `--${flag} ${step}`)
  const flags = steps.map((step) => `--drop-state ${step}`).join(' ')
  if (steps.length > 0) sentences.push(`To go on without it, add ${flags}. Or replay the history into a new snapshot.`)
  if (problems.length + sentences.length > 0)
    throw new TidemarkError(
      `The snapshot in ${location} does not fit this topology. ${[...problems, ...sentences].join(' ')}`,
    )
  return description
}

/** The same for an audit, whose job has been through the upgrades already. */
export function takenOver(plan: Plan, saved: SnapshotDescription): SnapshotDescription {
  const keepState = [...Object.values(saved.stages).map(({ step }) => step), ...plan.sources.map(({ id }) => id)]
  return compared(plan, saved, { keepState }).description
}

function compared(
  plan: Plan,
  saved: SnapshotDescription,
  { dropState = [], keepState = [] }: ApprovedChanges,
): Omit<PlanComparison<SavedSource>, 'merged'> & { readonly description: SnapshotDescription } {
  const { merged, ...found } = compareParts<SavedSource>(plan, saved, blankDescription(plan, saved.generation + 1), {
    ...{ dropState, keepState, remedy: 'Replay the history into a new snapshot.' },
    // Its cut, and its records' order, went by the earlier time.
    faultsOf: (was, is, ofTimeFunction) =>
      was.shape.time === is.shape.time
        ? ofTimeFunction
        : [`its time was "${was.shape.time}" and is "${is.shape.time}"`],
    editsOf: () => ({}),
    startOf: () => 'it is read from its start',
  })
  const missed = plan.stages.flatMap(({ id, sources }) => {
    const isKept = merged.stages[id].since < merged.generation
    const hasRead = sources.some(
      (source) => !isReference(source) && merged.sources[source.name].since < merged.generation,
    )
    const time = isKept ? named(saved.missed, id) : hasRead && saved.cut !== undefined ? saved.cut - 1 : undefined
    return time === undefined ? [] : [[id, time]]
  })
  const { topology, cut, round, job } = saved
  return { ...found, description: { topology, cut, round, job, ...merged, missed: Object.fromEntries(missed) } }
}

/** Leaves out the state of what has begun anew, or is gone. */
export function keptState(state: SavedState, { generation, sources, stages }: SnapshotDescription): SavedState {
  const sinceOf = (id: string): number | undefined =>
    (named(stages, id) ?? named(sources, id.replace(/^source:/, '')))?.since
  return new Map([...state].filter(([id]) => id === UNPUBLISHED.id || (sinceOf(id) ?? generation) < generation))
}
