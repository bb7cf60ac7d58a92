/** A replay's side of snapshots: the state that it begins with, and what it leaves open at its cut. */
import type { Plan } from '../../engine/plan/plan.js'
import { UNPUBLISHED } from '../../engine/task/unpublished-rows.js'
import { meetingKeys } from '../../engine/types/join-keys.js'
import type { YieldPoint } from '../../snapshot/export-import.js'
import { repartition, routerOf } from '../../snapshot/repartition.js'
import { bytesOf, type SavedState, united } from '../../snapshot/snapshot.js'
import type { Spill } from '../../store/spill.js'
import type { CarrySettings, SourceTally } from '../threads/work-items.js'

export interface Carry extends Omit<CarrySettings, 'isSaved'> {
  readonly from?: {
    readonly bytes: number
    read(spill: Spill, rest: YieldPoint): Promise<SavedState>
  }
  /** Without it the input ends, and all that is open is closed. */
  readonly to?: {
    /** Each source's watermark by its id, once all input has been read. */
    stops(sources: readonly SourceTally[]): ReadonlyMap<string, number>
    /** The state is good until the replay ends. What it gives is committed after the outputs. */
    prepare(
      state: SavedState,
      sources: readonly SourceTally[],
      spill: Spill,
      rest: YieldPoint,
    ): Promise<PendingSnapshot>
  }
}

export interface PendingSnapshot {
  commit(): Promise<void>
  discard(): Promise<void>
}

/** The state of one replay, from the snapshot's to the shares of its buckets, and from theirs to the next snapshot's. */
export class CarriedState {
  private shares: SavedState[] = []
  private sources = new Map<string, SavedState>()
  private readonly saved: SavedState[] = []

  async load(plan: Plan, state: SavedState, buckets: number, spill: Spill, rest: YieldPoint): Promise<void> {
    const only = (has: (id: string) => boolean): SavedState => new Map([...state].filter(([id]) => has(id)))
    const routerFor = (id: string): ReturnType<typeof routerOf> => {
      const stage = plan.stages.find((each) => each.id === id)
      return routerOf(plan, id, buckets, stage && meetingKeys(stage))
    }
    const isSource = (id: string): boolean => plan.sources.some((source) => source.id === id)
    this.shares = await repartition(
      only((id) => !isSource(id)),
      buckets,
      routerFor,
      spill,
      rest,
    )
    for (const { id } of plan.sources)
      this.sources.set(
        id,
        (
          await repartition(
            only((other) => other === id),
            1,
            () => () => 0,
            spill,
            rest,
          )
        )[0],
      )
  }

  /** For the one reader of a source, which gives it back as it then is. */
  takeSource(id: string): SavedState | undefined {
    const state = this.sources.get(id)
    this.sources.delete(id)
    return state
  }

  /** Of a stage, or of the unpublished rows. */
  shareOf(id: string, bucket: number): SavedState | undefined {
    const step = this.shares[bucket]?.get(id)
    return step && new Map([[id, step]])
  }

  /** The first bucket always runs, so that the stage's notes are kept. */
  mustRun(id: string, bucket: number): boolean {
    const step = this.shares[bucket]?.get(id)
    return step !== undefined && (step.collections.size > 0 || (bucket === 0 && id !== UNPUBLISHED.id))
  }

  add(state: SavedState): void {
    this.saved.push(state)
  }

  get whole(): SavedState {
    return united([...this.saved, ...this.sources.values()])
  }

  get bytes(): number {
    return bytesOf(this.whole.values())
  }
}
