/** What can be said of a sink's rows. Whatever a healthy job may have written differently from a replay is left out here. */

import { gapOf } from '../engine/plan/missed-input.js'
import { isCurrentTable, type Plan, type Stage } from '../engine/plan/plan.js'
import { inputsOfSink, type SinkInput } from '../engine/plan/sink-inputs.js'
import type { SinkStep, SourceStep, Step } from '../engine/plan/steps.js'
import type { Audit } from './audit.js'
import type { AuditedInputs } from './inputs.js'
import type { CommittedProgress } from './job-progress.js'

/** `rows`: every row counts. `table`: each key's last row does. `early`: the last row of each key and window does. */
export type ComparisonMode = 'rows' | 'table' | 'early'

export interface AuditScope {
  /** Why no rows are compared. */
  readonly unchecked?: string
  /** The event times that are compared: from this one, and in full until that one. */
  readonly from: number
  readonly until: number
  /** Rows that the replay lacks may stem from input that is gone. */
  readonly excusesExtra: boolean
  readonly notes: readonly string[]
}

/** The steps whose rows reach this one, up to and including those at which `stops`. */
function upstreamOf(plan: Plan, step: Step, stops = (_step: Step): boolean => false): Step[] {
  const inputs = plan.steps.filter(({ id }) => step.inputs.includes(id))
  return [...new Set(inputs.flatMap((input) => (stops(input) ? [input] : [input, ...upstreamOf(plan, input, stops)])))]
}

function stagesUpTo(plan: Plan, stage: Stage | undefined): Stage[] {
  if (stage === undefined) return []
  const origins = plan.stages.filter(({ id }) => stage.origins.flat().includes(id))
  return [stage, ...origins.flatMap((origin) => stagesUpTo(plan, origin))]
}

/** How a sink is compared, or a sentence's end on why it cannot be. */
export function comparisonModeOf(
  { plan, record }: Audit,
  sink: SinkStep,
): ComparisonMode | { readonly unchecked: string } {
  const { topic } = record.sinks[sink.name]
  if (sink.topicOf) return { unchecked: 'a function names its topics' }
  if (Object.values(record.sinks).filter((each) => each.topic === topic).length > 1)
    return { unchecked: 'another sink writes to its topic' }
  if (upstreamOf(plan, sink).some(({ kind }) => kind === 'call'))
    return { unchecked: 'it depends on a call to another system' }
  if (record.mode === 'bounded') return 'rows'
  const sinkInputs = inputsOfSink(plan, sink)
  if (sinkInputs.some(({ stage, isTable }) => stage && isCurrentTable(stage) && !isTable))
    return { unchecked: 'it has the changes of a table with no time, which depend on when they were read' }
  const ways = sinkInputs.map(({ stage, isTable }): ComparisonMode => {
    if (isTable) return 'table'
    return stage?.step.kind === 'aggregate' && stage.step.early ? 'early' : 'rows'
  })
  if (ways.every((way) => way === 'rows')) return 'rows'
  if (sinkInputs.length > 1) return { unchecked: 'it mixes rows that replace one another with other rows' }
  if (ways[0] === 'table') {
    const waits = stagesUpTo(plan, sinkInputs[0].stage).some(({ timeDependent }) => timeDependent)
    return waits
      ? { unchecked: 'it is a table that waits for the watermark, where a replay gives its final rows' }
      : 'table'
  }
  const between = upstreamOf(plan, sink, (step) => 'keys' in step)
  const isPlain = sink.key === undefined && !between.some(({ kind }) => kind === 'filter' || kind === 'flatMap')
  return isPlain ? 'early' : { unchecked: 'its early results are filtered or keyed anew' }
}

export function scopeOf(audit: Audit, sink: SinkStep, progress: CommittedProgress, inputs: AuditedInputs): AuditScope {
  const way = comparisonModeOf(audit, sink)
  const scopes = inputsOfSink(audit.plan, sink).map((sinkInput) =>
    sinkInputScope(audit, sink, sinkInput, way === 'table', progress, inputs),
  )
  return {
    unchecked: typeof way === 'object' ? way.unchecked : scopes.find(({ unchecked }) => unchecked)?.unchecked,
    from: Math.max(way === 'table' ? -Infinity : (audit.from ?? -Infinity), ...scopes.map(({ from }) => from)),
    until: Math.min(...scopes.map(({ until }) => until)),
    excusesExtra: scopes.some(({ excusesExtra }) => excusesExtra),
    notes: [...new Set(scopes.flatMap(({ notes }) => notes))],
  }
}

function sinkInputScope(
  { plan, record, from }: Audit,
  sink: SinkStep,
  { id, stage }: SinkInput,
  isTable: boolean,
  progress: CommittedProgress,
  inputs: AuditedInputs,
): AuditScope {
  const stages = stagesUpTo(plan, stage)
  const origins = [id, ...stages.flatMap((each) => each.origins.flat())]
  const sources = plan.sources.filter((source) => origins.includes(source.id))
  const usesTime = stages.some(({ timeDependent }) => timeDependent)
  const lostFrom = sources.filter(({ name }) => inputs.lostUntil.has(name))
  const lost = Math.max(...lostFrom.map(({ name }) => inputs.lostUntil.get(name) as number))
  // A table that was rebuilt from the topics alone has been published anew, as a replay gives it.
  const isWholeAgain = ({ id }: Stage): boolean =>
    isTable && record.stages[id].isRebuilt === true && !sources.some(({ name }) => record.sources[name].history)
  const stepAdded = Math.max(
    ...stages.map((each) =>
      isWholeAgain(each) ? -Infinity : progress.missedBefore(record.stages[each.id].since, each.sources),
    ),
  )
  const isListed = stage && isWholeAgain(stage) && record.stages[stage.id].since >= record.sinks[sink.name].since
  const sinkAdded = isListed ? -Infinity : progress.missedBefore(record.sinks[sink.name].since, sources)
  const gap = stage && gapOf(plan, stage, Math.max(usesTime ? lost : -Infinity, stepAdded))
  // Compaction takes nothing from a lookup or from a table's latest rows, but it does from a copy or a count of its versions.
  const needsVersions = ({ id: source }: SourceStep): boolean =>
    source === id ||
    stages.some((each) => each.origins.flat().includes(source) && each.kind !== 'lookup' && each.step.kind !== 'latest')
  const lacksInput = lost > -Infinity || lostFrom.some(needsVersions)
  const lookedUp = stages.filter(({ kind }) => kind === 'lookup').flatMap(({ origins: [, table] }) => table)
  const changed = sources.find(
    (source) =>
      inputs.changed.has(source.name) &&
      lookedUp.some(
        (table) =>
          table === source.id || plan.stages.some((each) => each.id === table && each.sources.includes(source)),
      ),
  )
  const loss = inputs.lacksSnapshot
    ? 'the snapshot that the job began from is no longer there (name it with --from-state)'
    : 'retention has removed input that it depends on'
  const cause = lacksInput
    ? loss
    : stages.some(({ id }) => record.stages[id].isRebuilt)
      ? 'it was rebuilt'
      : 'it was added to the running job'

  const reasons = [
    ...sources.map(({ name }) => inputs.spoilt.get(name)),
    changed && `source "${changed.name}" changed while the job ran`,
    usesTime && inputs.lateIsTrimmed && 'late records were deleted, so it is not known which they were',
    (gap?.lasts || (isTable && (lacksInput || sinkAdded > -Infinity))) &&
      `its rows depend on all earlier records, and ${cause}`,
    isTable && from !== undefined && 'it is a table, whose rows cannot be taken --from a time',
    isTable && !progress.isAtRest && 'it is a table, which is compared only while the job has no records under way',
  ]
  const omitted = Math.max(gap?.results ?? -Infinity, sinkAdded)
  const excusesExtra = lacksInput && !usesTime
  const until = stage && !isTable ? progress.boundsOf(stage).due : Infinity
  const isBusy = stage?.kind === 'lookup' && until === -Infinity
  const notes = [
    omitted > -Infinity && `Earlier rows are not compared, as ${cause}.`,
    excusesExtra &&
      (inputs.lacksSnapshot
        ? `Only missing rows are looked for, as ${loss}.`
        : 'Retention has removed input, so only missing rows are looked for.'),
    isBusy && 'The job has records under way, so missing rows are not looked for.',
  ]
  return {
    unchecked: reasons.find((reason) => typeof reason === 'string'),
    ...{ from: Math.floor(omitted) + 1, until, excusesExtra },
    notes: notes.filter((note) => typeof note === 'string'),
  }
}
