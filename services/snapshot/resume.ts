/** What a task that goes on from a snapshot remembers at its start, beside its store. */
import { isCurrentTable, type Plan, type Stage } from '../engine/plan/plan.js'
import type { ExchangeSnapshot } from '../engine/task/exchange.js'
import { SOURCES } from '../engine/task/rounds.js'
import { NO_PARTITION, type SourceSnapshot } from '../engine/task/source-input.js'
import type { TaskSnapshot } from '../engine/task/task.js'
import { named } from '../upgrade/stored-parts.js'
import type { SavedSource, SnapshotDescription } from './snapshot.js'

/**
 * No stage has heard a watermark. The sources' are kept, so they are sent anew and release nothing twice. `isListed` says which
 * tables owe their sinks all their rows.
 */
export function resumedTask(
  plan: Plan,
  { generation, sources, stages, missed, round }: SnapshotDescription,
  task: number,
  taskCount: number,
  isListed: (stage: Stage) => boolean,
): TaskSnapshot {
  const forEachTask = (value: number): number[] => new Array(taskCount).fill(value)
  const resumed = (stage: Stage): ExchangeSnapshot => ({
    received: stage.origins.map(() => forEachTask(-Infinity)),
    sent: stage.origins.map(() => -Infinity),
    greatest: Math.max(...stage.sources.map(({ name }) => sources[name].greatest ?? -Infinity)),
    missed: named(missed, stage.id) ?? -Infinity,
    emitted: -Infinity,
    isNew: stages[stage.id].since === generation,
    listing: isCurrentTable(stage) && isListed(stage) ? { round: round + 1, from: '' } : undefined,
    rounds: stage.inRounds ? { present: round, waiting: [], reached: new Map(), sent: new Map() } : undefined,
  })
  const origins = [SOURCES, ...plan.stages.filter(({ inRounds }) => inRounds).map(({ id }) => id)]
  return {
    sources: new Map(plan.sources.map(({ name }) => [name, resumedSource(sources[name], task, taskCount)])),
    stages: new Map(plan.stages.map((stage) => [stage.id, resumed(stage)])),
    rounds: new Map(origins.map((origin) => [origin, forEachTask(round)])),
  }
}

function resumedSource({ greatest = -Infinity, live }: SavedSource, task: number, taskCount: number): SourceSnapshot {
  const loaded = live?.isLoaded ? Infinity : undefined
  const partitions: SourceSnapshot['partitions'] = (live?.partitions ?? [])
    .filter(({ number }) => number % taskCount === task)
    .map(({ number, progress = -Infinity, watermark = -Infinity, jumps }) => [
      number,
      progress,
      loaded ?? watermark,
      jumps,
    ])
  const least = loaded ?? live?.watermark
  if (partitions.length === 0 && least !== undefined) partitions.push([NO_PARTITION, -Infinity, least, []])
  return { partitions, greatest }
}
