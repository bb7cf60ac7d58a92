/** A job's tasks and topics in memory, on a wall clock that moves only when it is told to. */
import { checkPlan } from '../engine/plan/checks.js'
import type { Mode, Plan } from '../engine/plan/plan.js'
import { NO_PARTITION } from '../engine/task/source-input.js'
import { WorkSlice } from '../engine/task/work-slice.js'
import { jobProgress, sourcesMetBy } from '../engine/time/idleness.js'
import type { ValueRules } from '../engine/values/rules.js'
import { createCache } from '../store/cache.js'
import { TestTask } from './test-task.js'
import type { InputMessage, Topics } from './topics.js'

export interface TestLayout {
  readonly mode: Mode
  /** As the plan's sources. */
  readonly partitions: readonly number[]
  readonly tasks: number
  readonly cacheBytes: number
  readonly bufferBytes: number
}

/** How often a worker with nothing to read asks again. */
const POLL_MS = 500

export class TestCluster {
  readonly topics: Topics
  readonly testTasks: readonly TestTask[]
  now = 0
  /** Bounded input will get no more messages. */
  ended = false

  constructor(
    readonly plan: Plan,
    values: ValueRules,
    readonly layout: TestLayout,
  ) {
    checkPlan(plan, layout.mode)
    const sources = layout.partitions.map((count) => {
      const numbers = [NO_PARTITION, ...Array(count).keys()]
      return {
        partitions: new Map(numbers.map((number) => [number, [] as InputMessage[]])),
        late: [],
        bad: [],
        nulls: 0,
      }
    })
    const shuffle = Array.from({ length: layout.tasks }, () => [])
    this.topics = { sources, shuffle, failed: [], sinks: new Map(plan.sinks.map(({ name }) => [name, []])) }
    const job = { ...layout, plan, values, topics: this.topics, cache: createCache(layout.cacheBytes) }
    this.testTasks = shuffle.map((_, index) => new TestTask(job, index))
  }

  /** Every task does all that it can without another's checkpoint. */
  async work(): Promise<void> {
    for (const testTask of this.testTasks) {
      for (const reader of testTask.readers) testTask.read(reader, Infinity, this.ended)
    }
    this.follow()
    for (const testTask of this.testTasks) {
      testTask.receive(Infinity)
      while (!testTask.task.advance(new WorkSlice(() => false))) await testTask.task.settle()
    }
  }

  /** A task with no partition of a source takes the least watermark of the real ones. */
  private follow(): void {
    const readers = this.testTasks.flatMap((testTask) => testTask.readers)
    for (const { source, partition } of readers.filter(({ number }) => number === NO_PARTITION)) {
      const real = readers.filter((reader) => reader.source === source && reader.number !== NO_PARTITION)
      partition.follow(Math.min(...real.map((reader) => reader.partition.watermark)))
    }
  }

  /** Works and checkpoints until nothing is on its way. */
  async settle(): Promise<void> {
    do {
      await this.work()
      for (const testTask of this.testTasks) await testTask.checkpoint()
    } while (!this.testTasks.every((testTask) => testTask.caughtUp))
  }

  /** The wall clock moves on, and every fetch on the way finds nothing. All input must have been read. */
  passTime(millis: number): void {
    const timed = this.testTasks
      .flatMap(({ readers }) => readers)
      .filter(({ source, number }) => source.time !== undefined && number !== NO_PARTITION)
    const met = this.plan.sources.map((source) => {
      const sources = sourcesMetBy(this.plan, source)
      return timed.filter((reader) => sources.includes(reader.source)).map(({ partition }) => partition)
    })
    for (const until = this.now + millis; ; this.now = Math.min(until, this.now + POLL_MS)) {
      const progress = met.map(jobProgress)
      for (const { source, partition } of timed) partition.foundNothing(this.now, this.now, progress[source.index])
      if (this.now === until) return
    }
  }
}
