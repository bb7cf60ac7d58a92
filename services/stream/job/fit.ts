import { TidemarkError } from '../../engine/errors.js'
import { shapeChanges } from '../../engine/plan/shape.js'
import type { JobRecord } from './record.js'

/** Throws unless a worker that wants `wanted` can go on with what `stored` has committed. Returns whether the plan has changed. */
export function checkFit(appId: string, stored: JobRecord, wanted: JobRecord): boolean {
  const refuse = (reason: string): never => {
    throw new TidemarkError(
      `This worker does not fit job "${appId}": ${reason}. To start a new job, give another --app-id.`,
    )
  }
  if (stored.mode !== wanted.mode) {
    refuse(
      stored.mode === 'bounded'
        ? 'that is a bounded run, whose state cannot go on live'
        : 'that is a live job, and this is a bounded run',
    )
  }
  if (stored.changelogId !== wanted.changelogId || stored.shuffleId !== wanted.shuffleId) {
    refuse('its changelog or shuffle topic was deleted, and its state went with it')
  }
  if (stored.taskCount !== wanted.taskCount) {
    refuse(`it has ${stored.taskCount} tasks, and its changelog now has ${wanted.taskCount} partitions`)
  }
  for (const [name, source] of Object.entries(wanted.sources)) {
    if (!Object.hasOwn(stored.sources, name)) continue
    const { topic, id } = stored.sources[name]
    if (topic !== source.topic) refuse(`its source "${name}" reads topic "${topic}", not "${source.topic}"`)
    if (id !== source.id) refuse(`topic "${topic}" was deleted and made anew, so the job's offsets in it mean nothing`)
  }
  for (const [id, shape] of Object.entries(stored.stages)) {
    if (!Object.hasOwn(wanted.stages, id)) refuse(`it has state for step "${id}", which this topology lacks`)
    const changes = shapeChanges(shape, wanted.stages[id])
    if (changes.length > 0) refuse(`the state of step "${id}" cannot be kept, as ${changes.join(' and ')}`)
  }
  const names = ({ sources, stages }: JobRecord): string =>
    JSON.stringify([Object.keys(sources).sort(), Object.keys(stages).sort()])
  const changed = names(stored) !== names(wanted)
  if (changed && stored.mode === 'bounded') refuse('a bounded run cannot change its sources or steps')
  return changed
}
