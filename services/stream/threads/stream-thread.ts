/**
 * A stream thread is one event loop that runs tasks. The main thread tells it which. It has its own connections, cache
 * and plan.
 */

import { setMaxListeners } from 'node:events'
import { spares } from '../../engine/bytes/spare-memory.js'
import { unlessAborted } from '../../engine/concurrency/abort.js'
import type { Log } from '../../engine/diagnostics/log.js'
import { valueRulesFor } from '../../formats/value-rules.js'
import { Admin, Cluster, Fetcher } from '../../kafka/index.js'
import { loadPlan } from '../../program.js'
import { createCache } from '../../store/cache.js'
import { failureOf } from '../../threads/failure.js'
import { EMPTY_VIEW } from '../group/job-view.js'
import { PartitionDiscovery } from '../job/partition-discovery.js'
import { withRecoveryAdvice } from '../job/position-errors.js'
import { answer } from '../lookups/answer.js'
import { budgetOf } from '../settings.js'
import { prepareCodecs } from '../task/codecs.js'
import type { ThreadContext } from '../task/context.js'
import { ThreadMemory } from '../task/memory-budget.js'
import { ReadingPace } from '../task/reading-pace.js'
import { ShuffleTrimmer } from '../task/shuffle-trimmer.js'
import { SliceScheduler } from '../task/slice-scheduler.js'
import { StandbyTask } from '../task/standby-task.js'
import { TaskRunner } from '../task/task-runner.js'
import { ThrottledWarnings } from '../task/throttled-warnings.js'
import type { FromThread, StreamThreadSetup, ToThread } from './messages.js'

const REPORT_MS = 500

type Mutable<T> = { -readonly [K in keyof T]: T[K] }

export class StreamThread {
  private context: Mutable<ThreadContext> | undefined
  private readonly runners = new Map<number, TaskRunner>()
  private readonly standbys = new Map<number, StandbyTask>()
  private readonly confirming = new Map<number, () => void>()
  private readonly closing = new AbortController()
  private readonly pulse: Float64Array
  private readonly log: Log
  private readonly timer: NodeJS.Timeout
  private tickedAt = performance.now()
  private delaySeconds = 0
  /** What the main thread said before the context was made. */
  private readonly early: Mutable<Pick<ThreadContext, 'paused' | 'view' | 'ends'>> = {
    paused: false,
    view: EMPTY_VIEW,
    ends: new Map(),
  }

  constructor(
    private readonly setup: StreamThreadSetup,
    private readonly send: (message: FromThread) => void,
    private readonly onStep?: ThreadContext['onStep'],
  ) {
    const writer = (level: keyof Log) => (fields: object, message: string) =>
      send({ type: 'log', level, fields, message })
    this.log = { debug: writer('debug'), info: writer('info'), warn: writer('warn'), error: writer('error') }
    this.pulse = new Float64Array(setup.pulse)
    this.timer = setInterval(() => this.tick(), REPORT_MS)
    setMaxListeners(0, this.closing.signal)
  }

  receive(message: ToThread): void {
    const changing = this.context ?? this.early
    switch (message.type) {
      case 'job':
        this.prepare(message).catch((error) => this.fail(error))
        break
      case 'start':
        void this.runTask(message.task)
        break
      case 'follow':
        void this.follow(message.task)
        break
      case 'ask': {
        const committed = this.runners.get(message.question.task)?.committed
        this.send({
          type: 'answer',
          id: message.id,
          answer: committed && answer(message.question, committed, this.context as ThreadContext),
        })
        break
      }
      case 'stop':
        this.standbys.get(message.task)?.stop()
        this.runners.get(message.task)?.stop(message.checkpoint)
        break
      case 'confirmed':
        this.confirming.get(message.task)?.()
        break
      case 'view':
        changing.view = message.view
        for (const runner of this.runners.values()) runner.wake()
        break
      case 'ends':
        changing.ends = message.ends
        break
      case 'pause':
        changing.paused = message.paused
        break
      case 'close':
        clearInterval(this.timer)
        this.closing.abort()
        this.context?.cluster.close()
    }
  }

  private async prepare({ job, folder }: Extract<ToThread, { type: 'job' }>): Promise<void> {
    const { settings, program } = this.setup
    const { log, onStep } = this
    const { signal } = this.closing
    const plan = await loadPlan(program)
    const [codecs, values] = await Promise.all([prepareCodecs(plan, settings, log, signal), valueRulesFor(plan)])
    const cluster = await Cluster.connect(settings.kafka, { log, signal })
    const admin = new Admin(cluster)
    const discovery = new PartitionDiscovery(cluster, settings.appId, job)
    const trimmer = new ShuffleTrimmer(admin, job.topics.shuffle)
    trimmer.run(signal).catch((error) => this.fail(withRecoveryAdvice(error, job)))
    const budget = budgetOf(settings)
    spares.mostBytes = budget.spareBytes
    this.context = {
      ...{
        settings,
        job,
        plan,
        values,
        codecs,
        cluster,
        admin,
        discovery,
        trimmer,
        log,
        folder,
        onStep,
        ...this.early,
      },
      fetcher: new Fetcher(cluster, budget.prefetchBytes),
      cache: createCache(budget.cacheBytes),
      memory: new ThreadMemory(budget),
      warnings: new ThrottledWarnings(log),
      slicer: new SliceScheduler(),
      pace: new ReadingPace(),
      taskCount: 1,
      advanced: () => {
        this.pulse[0] = Date.now()
      },
      publish: (statuses) => this.send({ type: 'statuses', statuses }),
      confirm: (task, halt) => {
        this.send({ type: 'confirm', task })
        return unlessAborted(new Promise<void>((resolve) => this.confirming.set(task, resolve)), [halt])
      },
    }
    if (signal.aborted) cluster.close()
    this.send({ type: 'prepared' })
  }

  private async runTask(task: number): Promise<void> {
    const context = this.context as Mutable<ThreadContext>
    const runner = new TaskRunner(task, context)
    context.taskCount = this.runners.set(task, runner).size
    await runner.run().catch((error) => this.fail(withRecoveryAdvice(error, context.job)))
    const report = runner.report()
    this.runners.delete(task)
    context.taskCount = Math.max(1, this.runners.size)
    this.report()
    this.send({ type: 'stopped', task, report })
  }

  private async follow(task: number): Promise<void> {
    const standby = new StandbyTask(task, this.context as ThreadContext, () => this.send({ type: 'warm', task }))
    this.standbys.set(task, standby)
    await standby.run().catch((error) => this.fail(error))
    this.standbys.delete(task)
    this.send({ type: 'stopped', task })
  }

  private tick(): void {
    const now = performance.now()
    this.delaySeconds = Math.max(0, now - this.tickedAt - REPORT_MS) / 1000
    this.tickedAt = now
    this.pulse[0] = Date.now()
    this.report()
  }

  private report(): void {
    const tasks = [...this.runners.values()].map((runner) => runner.report())
    const connected = this.context?.cluster.connected ?? true
    this.send({ type: 'report', report: { connected, eventLoopDelaySeconds: this.delaySeconds, tasks } })
  }

  private fail(error: unknown): void {
    if (this.closing.signal.aborted) return
    this.send({ type: 'failed', failure: failureOf(error) })
  }
}
