/** A thread's side of a replay that begins from a snapshot or ends in one. */
import type { Plan } from '../../engine/plan/plan.js'
import type { TaskOptions } from '../../engine/task/ports.js'
import type { MessageTarget, SourceInput } from '../../engine/task/source-input.js'
import type { Task, TaskSnapshot } from '../../engine/task/task.js'
import { UNPUBLISHED } from '../../engine/task/unpublished-rows.js'
import { exportStep, importShare } from '../../snapshot/export-import.js'
import { resumedTask } from '../../snapshot/resume.js'
import type { SavedState, SavedStep } from '../../snapshot/snapshot.js'
import { notingQueriedKeys, stateOfSource } from '../../snapshot/source-state.js'
import type { Spill } from '../../store/spill.js'
import type { SpillStore } from '../../store/spill-store.js'
import type { Control } from '../threads/control.js'
import type { CarrySettings } from '../threads/work-items.js'

export class ExecutorState {
  readonly options: Pick<TaskOptions, 'carrying' | 'boundsOf' | 'layoutsOf'>

  constructor(
    private readonly plan: Plan,
    private readonly carry: CarrySettings,
    private readonly spill: Spill,
    private readonly control: Control,
  ) {
    this.options = {
      carrying: { round: carry.round },
      boundsOf: (source) => carry.bounds[plan.sources.indexOf(source)],
      layoutsOf: ({ id }) => carry.description.stages[id].columns,
    }
  }

  resumed(task: number, buckets: number): TaskSnapshot {
    return resumedTask(this.plan, this.carry.description, task, buckets, () => true)
  }

  targetOf(input: SourceInput, store: SpillStore): MessageTarget {
    return this.carry.isSaved ? notingQueriedKeys(input, store) : input.partition(0)
  }

  load(share: SavedState, store: SpillStore): Promise<void> {
    return importShare(share, store, this.spill, () => {
      if (store.isFull) store.flush()
      return this.control.pass()
    })
  }

  async saveSources(store: SpillStore): Promise<SavedState | undefined> {
    if (!this.carry.isSaved) return undefined
    store.flush()
    const state = new Map<string, SavedStep>()
    for (const source of this.plan.sources)
      state.set(
        source.id,
        await exportStep(source.id, stateOfSource(store, source), store, this.spill, () => this.control.pass()),
      )
    return state
  }

  async saveStage(id: string, task: Task, store: SpillStore): Promise<SavedState | undefined> {
    if (id === UNPUBLISHED.id) return undefined
    task.save()
    store.flush()
    return new Map([[id, await exportStep(id, task.stateOf(id), store, this.spill, () => this.control.pass())]])
  }
}
