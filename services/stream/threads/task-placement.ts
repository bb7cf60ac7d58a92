/** A process's threads, and which task is on which. A task starts on a thread only once it has stopped on any other. */

import { TidemarkError } from '../../engine/diagnostics/errors.js'
import type { Log } from '../../engine/diagnostics/log.js'
import type { TaskReport } from '../../engine/reports/job.js'
import type { Program } from '../../program.js'
import { errorOfFailure } from '../../threads/failure.js'
import type { PartitionStatus } from '../group/partition-status.js'
import { assignTasks } from '../group/sticky-assignor.js'
import type { LookupRequest } from '../lookups/answer.js'
import type { LiveSettings } from '../settings.js'
import type { FromThread, ThreadReport, ToThread } from './messages.js'
import { type StreamThreads, startThreads, type ThreadEvents } from './start-threads.js'

/** Longer than a task waits for its last checkpoint, and shorter than the 30 s after which Kubernetes kills a pod. */
const STOP_MS = 22_000

export interface PlacementEvents extends Pick<ThreadEvents, 'onStep'> {
  readonly log: Log
  onFailure(error: Error): void
  onStatuses(statuses: readonly PartitionStatus[]): void
  onStopped(report: TaskReport): void
  onWarm(): void
  /** Resolves to whether the task is still this worker's. */
  confirm(task: number): Promise<boolean>
}

interface Placement {
  readonly thread: number
  /** It only keeps a copy of the task's state. */
  readonly follows: boolean
  isWarm: boolean
  stopping: boolean
}

export class TaskPlacement {
  readonly threads: StreamThreads
  readonly reports: ThreadReport[]
  /** Resolves when every thread can run tasks. */
  readonly prepared: Promise<unknown>
  private readonly placed = new Map<number, Placement>()
  /** The thread that each task should be on. */
  private assigned = new Map<number, number>()
  /** The same for the tasks that it follows. */
  private followed = new Map<number, number>()
  private readonly asked = new Map<number, (answer: Uint8Array | undefined) => void>()
  private questions = 0
  private onIdle: (() => void) | undefined

  constructor(
    program: Program,
    settings: LiveSettings,
    private readonly events: PlacementEvents,
  ) {
    const onPrepared: (() => void)[] = []
    const each = Array.from({ length: settings.threads }, () => new Promise<void>((done) => onPrepared.push(done)))
    this.prepared = Promise.all(each)
    this.threads = startThreads(program, settings, {
      onMessage: (thread, message) =>
        message.type === 'prepared' ? onPrepared[thread]() : this.receive(thread, message),
      onDeath: (thread, error) => this.loseThread(thread, error),
      onStep: events.onStep,
    })
    this.reports = each.map(() => ({ connected: true, eventLoopDelaySeconds: 0, tasks: [] }))
  }

  get tasks(): number[] {
    return [...this.assigned.keys()]
  }

  /** The tasks that it follows, and has nearly caught up with. */
  get warm(): number[] {
    return [...this.placed].flatMap(([task, { isWarm, stopping }]) => (isWarm && !stopping ? task : []))
  }

  /** Those of its tasks that have at least so much state. */
  tasksOver(bytes: number): number[] {
    const reports = this.reports.flatMap(({ tasks }) => tasks)
    const sizeOf = ({ state }: TaskReport): number => state.collections.reduce((sum, each) => sum + each.bytes, 0)
    return reports.flatMap((report) => (this.assigned.has(report.task) && sizeOf(report) >= bytes ? report.task : []))
  }

  ask(question: LookupRequest): Promise<Uint8Array | undefined> {
    const thread = this.assigned.get(question.task)
    if (thread === undefined) return Promise.resolve(undefined)
    const id = this.questions++
    this.threads.pool.send(thread, { type: 'ask', id, question })
    return new Promise((resolve) => this.asked.set(id, resolve))
  }

  /** Whether each task that the thread should have is restored. */
  isReady(thread: number): boolean {
    const running = this.reports[thread].tasks.filter(({ phase }) => phase === 'running' || phase === 'finished')
    return [...this.assigned].every(([task, on]) => on !== thread || running.some((report) => report.task === task))
  }

  tell(message: ToThread): void {
    this.threads.pool.broadcast(message)
  }

  /** A task that is taken away stops at once: its new owner has fenced it, or is about to. */
  assign(tasks: readonly number[], follows: readonly number[]): void {
    this.followed = new Map(follows.map((task) => [task, task % this.reports.length]))
    const candidates = this.reports.map((_, thread) => ({
      threads: 1,
      running: tasks.flatMap((task, index) => (this.assigned.get(task) === thread ? index : [])),
      stored: [],
    }))
    const shares = assignTasks(candidates, tasks.length)
    this.assigned = new Map(shares.flatMap((share, thread) => share.map((index) => [tasks[index], thread] as const)))
    this.reconcile((task) => this.assigned.has(task))
  }

  /** Rejects if a thread does not answer. `close` ends it all the same. */
  async stopAll(checkpoint: boolean): Promise<void> {
    this.release()
    let timer: NodeJS.Timeout | undefined
    const idle = new Promise<void>((resolve, reject) => {
      this.onIdle = resolve
      timer = setTimeout(() => reject(this.stuck()), STOP_MS)
    })
    this.reconcile(() => checkpoint)
    await idle.finally(() => clearTimeout(timer))
  }

  private release(): void {
    this.assigned = new Map()
    this.followed = new Map()
    for (const resolve of this.asked.values()) resolve(undefined)
  }

  private stuck(): TidemarkError {
    return new TidemarkError(
      `Task ${[...this.placed.keys()].join(', ')} did not stop within ${STOP_MS / 1000} s, perhaps because a function of the topology ` +
        'does not return. Nothing is lost: its next owner goes on from its last checkpoint.',
    )
  }

  async close(): Promise<void> {
    await this.threads.pool.close()
  }

  private reconcile(mayCheckpoint: (task: number) => boolean): void {
    for (const [task, placement] of this.placed) {
      if (placement.stopping || (placement.follows ? this.followed : this.assigned).get(task) === placement.thread)
        continue
      placement.stopping = true
      this.threads.pool.send(placement.thread, { type: 'stop', task, checkpoint: mayCheckpoint(task) })
    }
    for (const [task, thread] of [...this.assigned, ...this.followed]) {
      if (this.placed.has(task)) continue
      const follows = !this.assigned.has(task)
      this.placed.set(task, { thread, follows, isWarm: false, stopping: false })
      this.threads.pool.send(thread, { type: follows ? 'follow' : 'start', task })
    }
    if (this.placed.size === 0) this.onIdle?.()
  }

  private receive(thread: number, message: Exclude<FromThread, { type: 'prepared' }>): void {
    const { events } = this
    switch (message.type) {
      case 'stopped':
        this.placed.delete(message.task)
        if (message.report) events.onStopped(message.report)
        this.reconcile(() => false)
        break
      case 'warm':
        ;(this.placed.get(message.task) as Placement).isWarm = true
        events.onWarm()
        break
      case 'answer':
        this.asked.get(message.id)?.(message.answer)
        this.asked.delete(message.id)
        break
      case 'confirm':
        events.confirm(message.task).then((owned) => {
          if (owned) this.threads.pool.send(thread, { type: 'confirmed', task: message.task })
        }, events.onFailure)
        break
      case 'statuses':
        events.onStatuses(message.statuses)
        break
      case 'report':
        this.reports[thread] = message.report
        break
      case 'log':
        events.log[message.level](message.fields, message.message)
        break
      case 'failed':
        this.release()
        events.onFailure(errorOfFailure(message.failure))
    }
  }

  private loseThread(thread: number, error: Error): void {
    this.release()
    for (const [task, placement] of this.placed) if (placement.thread === thread) this.placed.delete(task)
    this.events.onFailure(error)
    this.reconcile(() => false)
  }
}
