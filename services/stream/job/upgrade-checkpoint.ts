/** A task's checkpoint as a later generation of the plan takes it over. */
import { isReference } from '../../engine/plan/plan.js'
import type { SourceStep } from '../../engine/plan/steps.js'
import type { SourceSnapshot } from '../../engine/task/source-input.js'
import { DAY } from '../../engine/time/windows.js'
import { NO_EPOCH } from '../../kafka/config.js'
import { named } from '../../upgrade/stored-parts.js'
import type { Checkpoint, SourcePosition } from '../task/checkpoint-record.js'
import type { JobRecord } from './job-record.js'

export function upgradedCheckpoint(checkpoint: Checkpoint, record: JobRecord, now: number): Checkpoint {
  const { generation, positions, snapshot } = checkpoint
  if (generation >= record.generation) return checkpoint
  const isKept = (since = Infinity): boolean => since <= generation
  const sources = [...snapshot.sources].filter(([name]) => isKept(named(record.sources, name)?.since))
  const keepsTime = (name: string): boolean => isKept(record.sources[name].timedSince)
  const dropped = [...snapshot.stages.keys()].filter((id) => !isKept(named(record.stages, id)?.since))
  // What time the records read so far have by a new time field is unknown, but none has happened later than now.
  const reached = new Map(sources.map(([name, source]) => [name, keepsTime(name) ? reachedBy(source, now) : now]))
  const moved = (position: SourcePosition): SourcePosition => {
    const { source, partition } = position
    const skip = record.sources[source].skipped?.findLast(
      (each) => each.partition === partition && each.generation > generation,
    )
    return skip ? { ...position, offset: skip.to, epoch: NO_EPOCH } : position
  }
  return {
    ...checkpoint,
    generation: record.generation,
    positions: positions.filter(({ source }) => isKept(named(record.sources, source)?.since)).map(moved),
    snapshot: {
      ...snapshot,
      sources: new Map(sources.filter(([name]) => keepsTime(name))),
      stages: new Map([...snapshot.stages].filter(([id]) => !dropped.includes(id))),
    },
    switches: [...checkpoint.switches, { from: generation, to: record.generation, reached }],
    dropping: [...new Set([...checkpoint.dropping, ...dropped])],
  }
}

/** One record that is dated next year must not cost a new step a year of windows. */
function reachedBy({ greatest, partitions }: SourceSnapshot, now: number): number {
  const watermarks = partitions.map(([, , watermark]) => watermark).filter(Number.isFinite)
  return Math.max(greatest > now + DAY ? now : greatest, ...watermarks)
}

/** The greatest time that a task had read from these sources before it had the given generation. */
export function missedBefore(
  checkpoint: Checkpoint | undefined,
  since: number,
  sources: readonly SourceStep[],
): number {
  const { reached } = checkpoint?.switches.find(({ from, to }) => from < since && since <= to) ?? {}
  const streams = sources.filter((source) => !isReference(source))
  return Math.max(...streams.map(({ name }) => reached?.get(name) ?? -Infinity))
}
