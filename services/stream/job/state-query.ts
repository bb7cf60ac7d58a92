/** Looks up a key's committed state by reading its task's changelog, which any worker can do without troubling the owner. */
import { TidemarkError, UsageError } from '../../engine/errors.js'
import { joinKeyOf, type Key, keyOfValues, taskOfKey } from '../../engine/keys.js'
import type { Plan } from '../../engine/plan/plan.js'
import type { JobControl } from '../../engine/report.js'
import { Task } from '../../engine/task/task.js'
import { Decimal } from '../../engine/values/decimal.js'
import { valueRulesFor } from '../../formats/value-rules.js'
import { Admin, type Cluster, readPartition } from '../../kafka/index.js'
import { CachedStore, createCache } from '../../store/cached-store.js'
import { MemoryDisk } from '../../store/disk.js'
import type { Job } from './prepare.js'

/** The parts of a stage's state that have an entry for each key. Of those only the key's own are kept in memory. */
const PARTS_BY_KEY = ['keys', 'results', 'rows']
const MOST_BYTES = 128 * 2 ** 20

export async function queryState(
  cluster: Cluster,
  plan: Plan,
  job: Job,
  step: string,
  texts: readonly string[],
  signal: AbortSignal,
): ReturnType<JobControl['state']> {
  const stage = plan.stages.find((each) => each.step.id === step)
  if (stage === undefined) {
    throw new UsageError(
      `There is no stateful step "${step}". There are: ${[...new Set(plan.stages.map((each) => each.step.id))].join(', ') || 'none'}.`,
    )
  }
  const [fields] = stage.step.keys
  if (texts.length !== fields.length)
    throw new UsageError(`Step "${step}" takes one value for each of its key fields: ${fields.join(', ')}.`)
  const { taskCount, mode } = job.record
  const readings = readingsOf(texts)
  const keys = [...new Set(stage.step.inputs.length > 1 ? readings.map(joinKeyOf) : readings)]
  const index = taskOfKey(keys[0], taskCount)

  const admin = new Admin(cluster)
  const place = { topic: job.topics.changelog.name, partition: index }
  const [[offset], [endOffset]] = await Promise.all([
    admin.listOffsets([place], 'earliest', signal),
    admin.listOffsets([place], 'lastStable', signal),
  ])
  const disk = new MemoryDisk()
  const own = new Set(PARTS_BY_KEY.flatMap((part) => keys.map((key) => `${stage.id}\0${part}\0${key}`)))
  let bytes = 0
  for await (const { records } of readPartition(cluster, { ...place, offset, endOffset }, signal)) {
    while (records.next()) {
      const key = records.bytes.toString('utf8', records.keyStart, records.keyEnd)
      const [owner, part] = key.split('\0', 2)
      if (owner !== stage.id || (PARTS_BY_KEY.includes(part) && !own.has(key))) continue
      const value = records.value()
      bytes += (value?.length ?? 0) - (disk.get(key)?.length ?? 0)
      disk.write([{ key, value }])
    }
    if (bytes > MOST_BYTES)
      throw new TidemarkError(
        `Step "${step}" has over 128 MB of windows and buffers in task ${index}, which is too much to search.`,
      )
  }

  const ignore = (): void => {}
  const task = new Task({
    ...{ plan, mode, index, taskCount, job: plan.name, bufferBytes: MOST_BYTES },
    store: new CachedStore(createCache(MOST_BYTES), disk),
    shuffle: { send: ignore, broadcast: ignore },
    sink: () => ({ push: ignore }),
    values: await valueRulesFor(plan),
  })
  return { task: index, entries: keys.flatMap((key) => task.inspect(step, key)) }
}

/** A text may stand for itself or for a value that is spelt so. All have the same task, which goes by the spelling. */
function readingsOf(texts: readonly string[]): Key[] {
  const valuesOf = (text: string): unknown[] => [
    text,
    ...[null, true, false, Number(text)].filter((value) => String(value) === text),
    ...(/^-?\d+$/.test(text) ? [BigInt(text)] : []),
    ...(/^-?\d+(\.\d+)?$/.test(text) ? [Decimal.from(text)] : []),
  ]
  return texts
    .reduce<unknown[][]>(
      (heads, text) => heads.flatMap((head) => valuesOf(text).map((value) => [...head, value])),
      [[]],
    )
    .map(keyOfValues)
}
