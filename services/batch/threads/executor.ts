/**
 * One thread's part in a replay. It runs the engine's own task over a split or a bucket, and leaves what that gives in
 * the spill. Last, it merges ranges of the results.
 */

import { fieldPresenceOf } from '../../engine/plan/missing-fields.js'
import type { Plan } from '../../engine/plan/plan.js'
import { fieldsWanted } from '../../engine/plan/projection.js'
import { Task } from '../../engine/task/task.js'
import { WorkSlice } from '../../engine/task/work-slice.js'
import { mergedTimesOf } from '../../engine/types/merged-times.js'
import type { ValueRules } from '../../engine/values/rules.js'
import type { RowGroups } from '../../formats/files/write/row-groups.js'
import { valueRulesFor } from '../../formats/value-rules.js'
import type { SavedState } from '../../snapshot/snapshot.js'
import { ReadBuffers, Spill } from '../../store/spill.js'
import { SpillStore } from '../../store/spill-store.js'
import type { Intake, Rejected, SinkPort, SourceDriver } from '../connectors/ports.js'
import { RangeMerger } from '../range-merger.js'
import type { ExecutorState } from '../state/thread-state.js'
import { Collector } from './collector.js'
import type { Control } from './control.js'
import {
  type ExecutorSettings,
  nothingMade,
  type OnRead,
  type PassedOver,
  type Tally,
  type WorkItem,
  type WorkResult,
} from './work-items.js'

const MOST_OPEN_CALLS = 4096
const SLICE_MS = 100
/** No task has this number, so none hands anything over in memory. */
const NO_BUCKET = -1

export interface ExecutorOptions extends ExecutorSettings {
  readonly plan: Plan
  readonly sources: readonly SourceDriver[]
  readonly sinks: readonly SinkPort[]
  readonly control: Control
  readonly onRead: OnRead
  readonly writers?: readonly RowGroups[]
}

export class Executor {
  private task: Task | undefined
  /** What the sources' formats remember. */
  private readerStore: SpillStore | undefined
  private readonly rejected: number[]
  private passedOver: PassedOver[] = []
  private readonly filled: Set<number>[]
  private merger: RangeMerger | undefined

  private constructor(
    private readonly options: ExecutorOptions,
    private readonly values: ValueRules,
    private readonly spill: Spill,
    private readonly collector: Collector,
    private readonly carried: ExecutorState | undefined,
  ) {
    this.rejected = options.sources.map(() => 0)
    this.filled = options.sources.map(() => new Set())
  }

  static async create(options: ExecutorOptions): Promise<Executor> {
    const { plan, sinks, arena, writers, carry, control } = options
    for (const [at, type] of options.inputTypes.entries()) if (type) plan.rowTypes.learnInput(plan.sources[at].id, type)
    const encoders = await Promise.all(sinks.map(({ driver, setup }, at) => driver.encoders(setup, plan.sinks[at])))
    const spill = new Spill(arena)
    const carried = carry && new (await import('../state/thread-state.js')).ExecutorState(plan, carry, spill, control)
    return new Executor(
      options,
      await valueRulesFor(plan),
      spill,
      new Collector(plan, encoders, spill, writers),
      carried,
    )
  }

  async run(item: WorkItem): Promise<WorkResult> {
    if (item.kind === 'merge') {
      this.merger ??= new RangeMerger(this.spill)
      return { ...nothingMade(), merged: this.merger.merge(item.range) }
    }
    let state: SavedState | undefined
    if (item.kind === 'read') await this.read(item)
    else if (item.kind === 'bucket') state = await this.reduce(item)
    else if (this.readerStore) state = await this.carried?.saveSources(this.readerStore)
    return { ...this.collector.take(), state, tally: item.kind === 'read' ? undefined : this.endTask() }
  }

  async close(): Promise<void> {
    this.task?.stop()
    this.readerStore?.close()
    this.spill.close()
  }

  private async read({ source: index, splits, state }: Extract<WorkItem, { kind: 'read' }>): Promise<void> {
    const { plan, sources, keepsRejects, control, onRead } = this.options
    this.readerStore ??= new SpillStore(this.spill, this.options.sizes.stateBytes)
    const store = this.readerStore
    if (state) await this.carried?.load(state, store)
    const task = this.task ?? this.startTask(store)
    const input = task.sources[index]
    const passedOver = this.passedOver[index] ?? {}
    this.passedOver[index] = passedOver
    const reject = (record: Rejected): void => {
      this.rejected[index]++
      this.collector.reject(input.step.name, record)
    }
    let reported = input.counts.recordsOut
    const progress = async (bytes: number): Promise<void> => {
      onRead(bytes, input.counts.recordsOut - reported)
      reported = input.counts.recordsOut
      if (task.openCalls > MOST_OPEN_CALLS) await task.settle()
      if (store.isFull) store.flush()
      await control.pass()
    }
    const intake: Intake = {
      source: input.step,
      // A rejected row is kept whole.
      wanted: keepsRejects ? undefined : fieldsWanted(plan, input.step),
      passedOver(kind, lines) {
        passedOver[kind] = (passedOver[kind] ?? 0) + lines
      },
      outside(records) {
        input.outside += records
      },
      partition: this.carried?.targetOf(input, store) ?? input.partition(0),
      reject: keepsRejects ? reject : undefined,
      progress,
    }
    for (const split of splits) {
      const before = input.counts.recordsOut
      await sources[index].read(split, intake)
      const file = sources[index].fileOf?.(split)
      if (file !== undefined && input.counts.recordsOut > before) this.filled[index].add(file)
    }
    await task.drain()
    await progress(0)
  }

  private async reduce({
    stage,
    blocks,
    greatest,
    state,
    stops,
  }: Extract<WorkItem, { kind: 'bucket' }>): Promise<SavedState | undefined> {
    const { plan, sizes, control } = this.options
    // Partial results are merged as they are read, where other steps may hold a row as a stretch of its block.
    const merges =
      this.carried === undefined && plan.stages.some(({ id, kind }) => id === stage && kind === 'mergeable')
    const store = new SpillStore(this.spill, sizes.stateBytes, merges ? new ReadBuffers() : undefined)
    try {
      if (state) await this.carried?.load(state, store)
      const task = this.startTask(store)
      let deadline = performance.now() + SLICE_MS
      const isOver = (): boolean => store.isFull || task.openCalls > MOST_OPEN_CALLS || performance.now() > deadline
      const rest = async (): Promise<void> => {
        await task.settle()
        if (store.isFull) {
          task.save()
          store.flush()
        }
        await control.pass()
        deadline = performance.now() + SLICE_MS
      }
      for (const block of blocks) {
        task.receive(stage, store.lend(block))
        if (isOver()) await rest()
      }
      task.endInput(stage, greatest, stops)
      while (!task.advance(new WorkSlice(isOver, 256))) await rest()
      if (stops) return await this.carried?.saveStage(stage, task, store)
      for (const block of blocks) this.spill.free(block)
      return undefined
    } finally {
      store.close()
    }
  }

  private startTask(store: SpillStore): Task {
    const { plan, keepsRejects, sizes, range, slice } = this.options
    this.task = new Task(
      {
        plan,
        range,
        slice,
        mode: 'bounded',
        index: NO_BUCKET,
        taskCount: sizes.buckets,
        job: plan.name,
        store,
        shuffle: this.collector.shuffle,
        sink: (step, origin) => this.collector.terminal(step, origin),
        values: this.values,
        keepsBadRecords: keepsRejects,
        deadLetter: keepsRejects ? (failed) => this.collector.rejectResult(failed) : undefined,
        bufferBytes: sizes.bufferBytes,
        ...this.carried?.options,
      },
      this.carried?.resumed(NO_BUCKET, sizes.buckets),
    )
    return this.task
  }

  private endTask(): Tally | undefined {
    const { task } = this
    if (task === undefined) return undefined
    const sources = task.sources.map(({ counts, earliest, greatest, outside }, index) => {
      const rejected = this.rejected[index]
      return {
        read: counts.recordsOut + rejected,
        rejected,
        earliest,
        greatest,
        outside,
        passedOver: this.passedOver[index] ?? {},
        filled: [...this.filled[index]],
      }
    })
    this.passedOver = []
    this.task = undefined
    this.rejected.fill(0)
    return {
      ...task.report(),
      sources,
      fields: fieldPresenceOf(this.options.plan),
      mergedTimes: mergedTimesOf(this.options.plan),
      guarded: this.collector.takeGuarded(),
    }
  }
}
