/** What every sender has: a buffer of entries for each task, which goes out as blocks. */

import type { Key } from '../keys/keys.js'
import { taskOfKey } from '../keys/keys.js'
import type { StepCounts } from '../operators/step-counts.js'
import type { Plan, Stage } from '../plan/plan.js'
import type { Block, CompareEntries } from '../runs/block.js'
import { EntryBuffer } from '../runs/entry-buffer.js'
import { type CheckGroupKey, groupKeyChecker } from '../types/group-keys.js'
import { meetingKeys } from '../types/join-keys.js'
import type { TaskOptions, Terminal } from './ports.js'

export interface Sender extends Terminal {
  /** It takes a table's old rows too, with a weight of -1, and is told when a change is over. */
  endChange?(): void
  flush(): void
  /** About how much it holds. */
  bytes(): number
}

export interface Route
  extends Pick<
    TaskOptions,
    'mode' | 'carrying' | 'index' | 'taskCount' | 'bufferBytes' | 'store' | 'keepsBadRecords' | 'layoutsOf'
  > {
  readonly plan: Plan
  readonly stage: Stage
  readonly counts: StepCounts
  /** Set if its rows are a table's that goes by rounds. It gives the present one, which is then their order. */
  readonly roundOfRows?: () => number
  /** Set if its stage holds blocks until their round is complete. */
  readonly roundOfBlocks?: () => number
  /** The block is good only during the call. */
  deliver(task: number, block: Block): void
}

export class ShuffleBuffers {
  private readonly buffers: EntryBuffer[] = []
  /** Routes differ in shape, so reading it from one for each row would be slow. */
  private readonly taskCount: number
  /** Only in a replay, whose tasks have no number, and keep nothing for a later run. */
  private readonly meetingKey: ((key: Key) => Key) | undefined

  /** With no `compare`, the caller adds each task's entries in order. */
  constructor(
    private readonly route: Route,
    private readonly compare?: CompareEntries,
  ) {
    this.taskCount = route.taskCount
    this.meetingKey = route.index < 0 ? meetingKeys(route.stage) : undefined
  }

  toTask(task: number): EntryBuffer {
    this.buffers[task] ??= new EntryBuffer(this.compare)
    return this.buffers[task]
  }

  toOwner(key: Key): EntryBuffer {
    return this.toTask(taskOfKey(this.meetingKey?.(key) ?? key, this.taskCount))
  }

  flush(): void {
    for (const [task, buffer] of this.buffers.entries()) if (buffer !== undefined) this.send(buffer, task)
  }

  send(buffer: EntryBuffer, task = this.buffers.indexOf(buffer)): void {
    const { route } = this
    buffer.lend((block) => route.deliver(task, block), route.roundOfBlocks?.())
  }
}

/** A replay leaves the check to the key's owner, so that no record's fate depends on its thread. */
export function liveGroupKeyChecker({ mode, stage, store }: Route): CheckGroupKey | undefined {
  return mode === 'live' ? groupKeyChecker(stage, store) : undefined
}
