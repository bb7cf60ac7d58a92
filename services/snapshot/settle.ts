/**
 * Brings a live job's tasks to rest, outside the job: they are given what was in the shuffle, read nothing, and work until none has
 * anything left to do. Their results go into the snapshot, to be published by whatever goes on from it.
 */
import type { Block } from '../engine/runs/block.js'
import type { ProgressMessage, TaskOptions } from '../engine/task/ports.js'
import { SOURCES } from '../engine/task/rounds.js'
import { Task, type TaskSnapshot } from '../engine/task/task.js'
import { UNPUBLISHED, UnpublishedRowsWriter } from '../engine/task/unpublished-rows.js'
import { WorkSlice } from '../engine/task/work-slice.js'
import { refreshedQueryOf } from '../formats/sql/refreshed.js'
import { createCache } from '../store/cache.js'
import { CachedStore } from '../store/cached-store.js'
import type { Extent, Spill } from '../store/spill.js'
import type { SpillDisk } from '../store/spill-store.js'
import { exportStep, type YieldPoint } from './export-import.js'
import { type SavedState, type SavedStep, united } from './snapshot.js'
import { stateOfSource } from './source-state.js'

export type InFlightMessages = { readonly stage: string; readonly block: Extent } | ProgressMessage

/** A task as of a checkpoint. All of them together must be a state that the job could have been in. */
export interface StoppedTask {
  readonly disk: SpillDisk
  readonly snapshot: TaskSnapshot | undefined
  /** What had been sent to it, and it had not read. */
  readonly mail: InFlightMessages[]
  readonly missedBy: TaskOptions['missedBy']
}

export interface Settling {
  readonly options: Pick<TaskOptions, 'plan' | 'job' | 'values' | 'range' | 'layoutsOf' | 'sourceNames' | 'placeOf'>
  readonly spill: Spill
  /** In bytes. */
  readonly memory: number
  readonly rest: YieldPoint
}

export interface Settled {
  readonly state: SavedState
  readonly round: number
  /** By task. */
  readonly snapshots: readonly TaskSnapshot[]
}

const MOST_OPEN_CALLS = 1024

/** Collects results as state. */
export class UnpublishedResults {
  readonly writer: UnpublishedRowsWriter
  private readonly blocks: Extent[] = []

  constructor(spill: Spill) {
    this.writer = new UnpublishedRowsWriter((block) => this.blocks.push(spill.put(block)))
  }

  seal(): SavedState {
    const entries = this.writer.seal()
    const collections = new Map([[UNPUBLISHED.collection, { kind: 'runs' as const, parts: [this.blocks], entries }]])
    return new Map(entries === 0 ? [] : [[UNPUBLISHED.id, { collections, notes: new Map() }]])
  }
}

export async function settle(
  stopped: readonly StoppedTask[],
  { options, spill, memory, rest }: Settling,
): Promise<Settled> {
  const { plan } = options
  const unpublished = new UnpublishedResults(spill)
  const cache = createCache(memory / 8)
  const members = stopped.map(({ disk, snapshot, mail, missedBy }, index) => {
    const store = new CachedStore(cache, disk)
    const shuffle = {
      send: (to: number, stage: string, block: Block) => stopped[to].mail.push({ stage, block: spill.put(block) }),
      tell: (to: number, message: ProgressMessage) => stopped[to].mail.push(message),
      broadcast(message: ProgressMessage) {
        for (const other of stopped) if (other.mail !== mail) other.mail.push(message)
      },
    }
    const task = new Task(
      {
        ...{ ...options, mode: 'live', index, taskCount: stopped.length, store, shuffle, missedBy },
        ...{
          sink: (step, origin) => unpublished.writer.terminal(step, origin),
          deadLetter: unpublished.writer.deadLetter,
        },
        bufferBytes: memory / 16 / Math.max(2, plan.stages.length),
      },
      snapshot,
    )
    // Only the job knows whether a query has been read to its end, and has said so if it has.
    for (const source of task.sources) source.isLoading = refreshedQueryOf(source.step) !== undefined
    const isFull = (): boolean => store.pinnedBytes > memory / 8 || task.openCalls > MOST_OPEN_CALLS
    const checkpoint = async (): Promise<void> => {
      await task.drain()
      task.save()
      disk.take(store)
      await rest(0)
    }
    return { task, store, mail, isFull, checkpoint }
  })

  try {
    // The rows that were owed before come first.
    for (const { task, isFull, checkpoint } of members)
      while (!task.emitUnpublished(new WorkSlice(isFull))) await checkpoint()
    for (let due = members; due.length > 0; due = members.filter(({ mail }) => mail.length > 0)) {
      for (const { task, mail, isFull, checkpoint } of due) {
        for (const message of mail.splice(0)) {
          if ('block' in message) task.receive(message.stage, spill.get(message.block))
          else task.hear(message)
          if (isFull()) await checkpoint()
        }
        while (!task.advance(new WorkSlice(isFull))) await checkpoint()
        await checkpoint()
      }
    }
  } finally {
    for (const { task } of members) task.stop()
  }

  const snapshots = members.map(({ task }) => task.save())
  const states = [unpublished.seal()]
  for (const { task, store } of members) {
    const steps = new Map<string, SavedStep>()
    for (const { id } of plan.stages) steps.set(id, await exportStep(id, task.stateOf(id), store, spill, rest))
    for (const source of plan.sources)
      steps.set(source.id, await exportStep(source.id, stateOfSource(store, source), store, spill, rest))
    states.push(steps)
    store.close()
  }
  const round = Math.max(0, ...snapshots.flatMap(({ rounds }) => rounds?.get(SOURCES) ?? []))
  return { state: united(states), round, snapshots }
}
