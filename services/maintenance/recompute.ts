/** Computes some steps' state by a replay of a job's past, which stops exactly where the job and its other steps stand. */

import { bindPorts } from '../batch/connectors/bindings.js'
import type { EncodeRow, Ports, SinkPort, SourcePort } from '../batch/connectors/ports.js'
import { runReplay } from '../batch/replay.js'
import type { Carry } from '../batch/state/carried-state.js'
import { Control } from '../batch/threads/control.js'
import { TidemarkError, UsageError } from '../engine/diagnostics/errors.js'
import { taskOfKey } from '../engine/keys/keys.js'
import { type Plan, without } from '../engine/plan/plan.js'
import { inputsOfSink } from '../engine/plan/sink-inputs.js'
import { isKeyed, ownerOf, withAncestors } from '../engine/plan/step-queries.js'
import type { SinkStep } from '../engine/plan/steps.js'
import type { Stamp } from '../engine/records/order.js'
import type { Origin } from '../engine/task/ports.js'
import { blankDescription } from '../snapshot/compatibility.js'
import { UnpublishedResults } from '../snapshot/settle.js'
import { type SavedState, type SnapshotDescription, united } from '../snapshot/snapshot.js'
import type { Spill } from '../store/spill.js'
import type { Checkpoints } from '../stream/job/read-checkpoints.js'
import type { StateWorkspace } from '../stream/snapshots/progress.js'
import type { SourcePosition } from '../stream/task/checkpoint-record.js'
import { presentForms, retypedFields } from '../upgrade/field-forms.js'
import { AuditedInputs } from '../verify/inputs.js'
import { DisorderedError, pastOf } from './history.js'
import type { Maintained } from './job.js'
import type { History } from './options.js'
import { isRebuiltWhole, StaleKeys } from './stale-keys.js'

export interface Recomputing {
  /** With the record that it will have, and the topics that it has. */
  readonly job: Maintained
  /** By id. */
  readonly rebuilt: ReadonlySet<string>
  /** Of the job at rest. */
  readonly description: SnapshotDescription
  readonly checkpoints: Checkpoints
  readonly positions: readonly SourcePosition[]
  /** The tables with no time that past records may meet as they are now. */
  readonly tablesAsNow: readonly string[]
}

export interface Recomputed {
  /** With the results that fell due and that the old steps had not published. */
  readonly state: SavedState
  readonly stale: readonly StaleKeys[]
  /** By source: the latest time read. */
  readonly greatest: ReadonlyMap<string, number>
}

export interface HistoryFiles {
  /** By source. */
  readonly ports: ReadonlyMap<string, SourcePort>
  /** Where their bad records are kept, if anywhere. */
  readonly rejects: Ports['open'] | undefined
}

/** Refuses what cannot be rebuilt, and gives each source's files. It reads no record. */
export async function bindHistory(
  { plan, record, signal }: Maintained,
  rebuilt: ReadonlySet<string>,
  { history = {}, rejects }: { readonly history?: History; readonly rejects?: string },
): Promise<HistoryFiles> {
  for (const id of rebuilt) {
    const before = withAncestors(plan, new Set([id]))
    const call = plan.steps.find((step) => step.kind === 'call' && before.has(step.id))
    if (call)
      throw new TidemarkError(
        `Step "${ownerOf(id)}" comes after the call "${call.id}", whose past answers are not known, so it cannot be rebuilt.`,
      )
  }
  const unknown = Object.keys(history).find((name) => !plan.sources.some((source) => source.name === name))
  if (unknown !== undefined) throw new UsageError(`Topology "${plan.name}" has no source "${unknown}".`)
  const ancestors = withAncestors(plan, rebuilt)
  const needed = plan.sources.filter(({ id }) => ancestors.has(id))
  const lacking = needed.filter(({ name }) => record.sources[name].history && !Object.hasOwn(history, name))
  if (lacking.length > 0)
    throw new TidemarkError(
      `The job began from a snapshot. Give the records that it held with ${lacking.map(({ name }) => `--history ${name}=FILES`).join(' ')}.`,
    )
  const sources = needed.filter(({ name }) => Object.hasOwn(history, name))
  const bound = Object.fromEntries(sources.map(({ name }) => [name, history[name]]))
  const stages = plan.stages.filter(({ id }) => rebuilt.has(id))
  const ofTopics = stages.map((stage) => presentForms(plan, stage))
  const ports = await bindPorts({ ...plan, sources, sinks: [] }, { in: bound, rejects }, signal)
  for (const [at, stage] of stages.entries()) {
    const [field] = retypedFields(plan, stage, ofTopics[at])
    if (field !== undefined)
      throw new TidemarkError(
        `The field ${field.path} is ${field.is} in the history, and ${field.was} in the topic, so step "${ownerOf(stage.id)}" cannot be rebuilt from both. Give its source a schema.`,
      )
  }
  return {
    ports: new Map(sources.map(({ name }, at) => [name, ports.sources[at]])),
    rejects: rejects === undefined ? undefined : ports.open,
  }
}

export async function recompute(
  recomputing: Recomputing,
  files: HistoryFiles,
  workspace: StateWorkspace,
): Promise<Recomputed> {
  for (const disordered = new Set<string>(); ; ) {
    try {
      return await replayPast(recomputing, files, disordered, workspace)
    } catch (error) {
      if (!(error instanceof DisorderedError)) throw error
      disordered.add(error.source)
    }
  }
}

async function replayPast(
  recomputing: Recomputing,
  files: HistoryFiles,
  disordered: ReadonlySet<string>,
  workspace: StateWorkspace,
): Promise<Recomputed> {
  const { rebuilt, description, checkpoints, positions } = recomputing
  const { spill, memory, meter } = workspace
  const needed = withAncestors(recomputing.job.plan, rebuilt)
  const plan = without(recomputing.job.plan, (step) => step.kind === 'call' || (isKeyed(step) && !needed.has(step.id)))
  const job = { ...recomputing.job, plan }
  const { record, signal } = job
  const positionsOf = (name: string): SourcePosition[] => positions.filter(({ source }) => source === name)
  const inputs = await AuditedInputs.of(
    { ...job, isStrict: true },
    { positionsOf, before: checkpoints, last: checkpoints },
    spill,
  )
  if (inputs.lateIsTrimmed && plan.stages.some(({ timeDependent }) => timeDependent))
    throw new TidemarkError(
      `Late records of job "${job.appId}" have been deleted, so it is not known which records its windows lack.`,
    )

  const sources: SourcePort[] = []
  for (const source of plan.sources) {
    const { id, name } = source
    const past = {
      saved: description.sources[name],
      positions: positionsOf(name),
      files: files.ports.get(name),
      inputs,
    }
    const care = { keepsRejects: files.rejects !== undefined, isDisordered: disordered.has(name) }
    sources.push(needed.has(id) ? await pastOf(job, source, { ...past, ...care }) : UNREAD)
  }
  const unpublished = new UnpublishedResults(spill)
  const stale = new Map<string, StaleKeys>()
  const sinks = plan.sinks.map((sink): SinkPort => {
    const { topic } = record.sinks[sink.name]
    const isWhole = isRebuiltWhole(recomputing.job, rebuilt, sink)
    const keys = isWhole ? (stale.get(topic) ?? new StaleKeys(job, record.sinks[sink.name], spill)) : undefined
    if (keys) stale.set(topic, keys)
    const encoders = async (): Promise<(origin: Origin) => EncodeRow> => {
      const ofTables = await keys?.encoders(sink)
      return (origin) => ofTables?.get(origin.id) ?? owing(recomputing, sink, origin, unpublished)
    }
    return { driver: { encoders }, setup: undefined }
  })
  const ports: Ports = {
    ...{ sources, sinks },
    // A result that the job would have kept as a dead letter is left out.
    keepsRejects: plan.onError === 'dead-letter' || files.rejects !== undefined,
    async open() {
      const kept = (await files.rejects?.()) ?? { writers: [{ write() {} }], async commit() {}, async abort() {} }
      return {
        writers: [...sinks.map(() => ({ write() {} })), ...kept.writers],
        commit: () => kept.commit(),
        abort: () => kept.abort(),
      }
    },
  }

  let state: SavedState = new Map()
  const greatest = new Map<string, number>()
  const missed = Object.fromEntries(
    record.from === undefined ? [] : plan.stages.map(({ id }) => [id, (record.from as number) - 1]),
  )
  const carry: Carry = {
    description: { ...blankDescription(plan), missed },
    bounds: plan.sources.map(() => ({ from: record.from })),
    round: description.round,
    to: {
      stops: () => new Map(plan.sources.map(({ id, name }) => [id, watermarkOf(description, name)])),
      async prepare(made, tallies, from) {
        state = copied(new Map([...made].filter(([id]) => rebuilt.has(id))), from, spill)
        for (const [at, { name }] of plan.sources.entries()) greatest.set(name, tallies[at].greatest)
        return { async commit() {}, async discard() {} }
      },
    },
  }
  const control = new Control()
  signal.addEventListener('abort', () => control.stop())
  await runReplay(job.program, plan, ports, {
    ...{ memory, control, carry, needsFields: true },
    onProgress: ({ phase, fraction }) => meter.tell(phase === 'reading' ? phase : 'computing', fraction),
  })
  refuseChangedTables(recomputing, plan, inputs.changed)
  for (const keys of stale.values()) await keys.find()
  return { state: united([state, unpublished.seal()]), stale: [...stale.values()], greatest }
}

/** Nothing has recorded which row of such a table a record met. It matters only to the steps that keep what a look-up gave. */
function refuseChangedTables({ rebuilt, tablesAsNow }: Recomputing, plan: Plan, changed: ReadonlySet<string>): void {
  const keeping = plan.stages.flatMap(({ id, kind }) => (rebuilt.has(id) && kind !== 'lookup' ? id : []))
  const kept = withAncestors(plan, new Set(keeping))
  for (const { id, kind, origins } of plan.stages) {
    if (kind !== 'lookup' || !kept.has(id)) continue
    const tables = withAncestors(plan, new Set(origins[1]))
    const table = plan.sources.find(
      ({ id, name }) => tables.has(id) && changed.has(name) && !tablesAsNow.includes(name),
    )
    if (table === undefined) continue
    throw new TidemarkError(
      `Table "${table.name}" has no time, and has changed while the job ran, so it is not known which of its rows past records met in step "${ownerOf(id)}". ` +
        `To join them all with the table as it is now, add --table-as-now ${table.name}. A table with a time keeps its past.`,
    )
  }
}

const UNREAD: SourcePort = { driver: { async read() {} }, bytes: 0, weight: 0, splits: async () => [] }

/** The steps that are kept have closed what lies before a snapshot's cut, though the job's own time may not have begun to move. */
function watermarkOf({ sources }: SnapshotDescription, name: string): number {
  const { watermark = -Infinity, cut = -Infinity } = sources[name].live ?? {}
  return Math.max(watermark, cut)
}

/** A step that the job had under this name has published what its watermark had released, which may differ from task to task. */
function owing(
  { job, rebuilt, checkpoints }: Recomputing,
  sink: SinkStep,
  origin: Origin,
  unpublished: UnpublishedResults,
): EncodeRow {
  const sinkInput = inputsOfSink(job.plan, sink).find(({ id }) => id === origin.id)
  const marks = checkpoints.map((checkpoint) =>
    Math.min(...(checkpoint?.snapshot.stages.get(origin.id)?.received.flat() ?? [])),
  )
  if (!rebuilt.has(origin.id) || !sinkInput?.stage?.timeDependent || sinkInput.isTable) return () => {}
  const { push } = unpublished.writer.terminal(sink, origin)
  const cut = Math.min(...sinkInput.stage.sources.map(({ name }) => job.record.sources[name].cut ?? -Infinity))
  const isUnpublished = ({ dueAt, key = '' }: Stamp): boolean =>
    dueAt >= Math.max(cut, marks[taskOfKey(key, marks.length)])
  return (row, _out, stamp, address) => {
    if (isUnpublished(stamp)) push(row, stamp, address)
  }
}

function copied(state: SavedState, from: Spill, to: Spill): SavedState {
  const steps = [...state].map(([id, { collections, notes }]) => {
    const copies = [...collections].map(
      ([name, { parts, ...rest }]) =>
        [name, { ...rest, parts: parts.map((part) => part.map((chunk) => to.put(from.get(chunk)))) }] as const,
    )
    return [id, { collections: new Map(copies), notes }] as const
  })
  return new Map(steps)
}
