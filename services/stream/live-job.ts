/**
 * A worker: one process's part in a live job. It checks the plan against the stored job, joins the group, and gives the
 * tasks that it is assigned to its threads. This thread keeps the place in the group and runs no task of a compiled
 * topology, so a slow function cannot cost the worker its tasks.
 */

import { setMaxListeners } from 'node:events'
import { Notifier, unlessAborted } from '../engine/concurrency/abort.js'
import { CancelledError, TidemarkError } from '../engine/diagnostics/errors.js'
import type { Log } from '../engine/diagnostics/log.js'
import { outlineOf } from '../engine/plan/outline.js'
import type { Plan } from '../engine/plan/plan.js'
import type {
  JobControl,
  JobStatus,
  PlanOutline,
  SideOutputRecord,
  StatePage,
  StateQuery,
  TaskReport,
  WorkerReport,
} from '../engine/reports/job.js'
import { Admin, Cluster, type GroupMember } from '../kafka/index.js'
import type { Program } from '../program.js'
import { StateDirectory } from '../store/state-directory.js'
import { followEndOffsets } from './group/end-offsets.js'
import { fromBytes, joinGroup, type MemberAssignment } from './group/membership.js'
import { ProgressTracker } from './group/progress-tracker.js'
import { PartitionDiscovery } from './job/partition-discovery.js'
import { withRecoveryAdvice } from './job/position-errors.js'
import { prepareJob } from './job/prepare.js'
import type { PreparedJob } from './job/prepared-job.js'
import { jobStatus } from './job/status.js'
import { LookupRelay } from './lookups/relay.js'
import { StateApi } from './lookups/state-api.js'
import type { LiveSettings } from './settings.js'
import { addToSummary, emptySummary, type RunSummary } from './summary.js'
import type { ThreadContext } from './task/context.js'
import { TaskPlacement } from './threads/task-placement.js'

/** A task's disk is kept this long after it has moved away, as it often comes back after a restart. */
const KEEP_DISK_MS = 600_000
const LAST_PUBLISH_MS = 2000
const QUERY_MS = 60_000
/** A task whose state is over this share of `--memory` is restored by its next owner before it moves. */
const HEAVY_SHARE = 1 / 64
/** How long a worker that is stopping waits for that, and for the group to hear of it. Kubernetes allows 30 s in all. */
const HAND_OVER_MS = 20_000
const REBALANCE_MS = 4000

interface Connected {
  readonly cluster: Cluster
  readonly job: PreparedJob
  readonly discovery: PartitionDiscovery
  readonly tracker: ProgressTracker
  readonly member: GroupMember
  readonly directory: StateDirectory
  readonly relay: LookupRelay
}

export class LiveJob implements JobControl {
  readonly appId: string
  readonly plan: PlanOutline
  /** Resolves when a bounded run has finished or the job was stopped, and rejects with what ended it otherwise. */
  readonly done: Promise<RunSummary>
  private readonly placement: TaskPlacement
  private readonly ending = new AbortController()
  private readonly closed = new AbortController()
  private failure: { readonly error: unknown } | undefined
  private connected: Connected | undefined
  private readonly joined = new Notifier()
  private summary = emptySummary()
  private assigned: MemberAssignment | undefined
  /** Set while it hands its tasks over. */
  private handOver: { readonly startedAt: number; timer: NodeJS.Timeout } | undefined
  private paused = false
  private rebalances = 0
  private readonly removals = new Map<number, NodeJS.Timeout>()

  /** `onStep` is called at each step of each checkpoint of a topology that is given as an object. */
  constructor(
    program: Program,
    private readonly steps: Plan,
    private readonly settings: LiveSettings,
    private readonly log: Log,
    onStep?: ThreadContext['onStep'],
  ) {
    this.appId = settings.appId
    this.plan = outlineOf(steps)
    setMaxListeners(0, this.closed.signal)
    this.placement = new TaskPlacement(program, settings, {
      log,
      onStep,
      onFailure: (error) => this.fail(error),
      onStatuses: (statuses) => this.connected?.tracker.post(statuses),
      onStopped: (report) => this.stopped(report),
      onWarm: () => this.claimAwaited(),
      confirm: async (task) => {
        const assignment = await this.need().member.confirm(this.ending.signal)
        return fromBytes<MemberAssignment>(assignment.userData).tasks.includes(task)
      },
    })
    this.done = this.run()
  }

  /** Hands the tasks over, checkpoints and leaves the group. `done` then settles. A second call waits for no other worker. */
  stop(): void {
    if (this.handOver || this.ending.signal.aborted || this.heavy.length === 0) {
      this.end()
      return
    }
    this.handOver = { startedAt: Date.now(), timer: setTimeout(() => this.end(), REBALANCE_MS) }
    this.need().member.rebalance()
  }

  private end(): void {
    clearTimeout(this.handOver?.timer)
    this.ending.abort(new CancelledError('The job was stopped.'))
  }

  private get heavy(): number[] {
    return this.placement.tasksOver(this.settings.memory * HEAVY_SHARE)
  }

  private fail(error: unknown): void {
    const { aborted, reason } = this.ending.signal
    const cutShort = aborted && (error === reason || error instanceof CancelledError)
    if (!cutShort && !this.closed.signal.aborted) this.failure ??= { error }
    this.ending.abort(error)
  }

  private async run(): Promise<RunSummary> {
    const startedAt = performance.now()
    const { signal } = this.ending
    let cluster: Cluster | undefined
    let directory: StateDirectory | undefined
    let finished = false
    try {
      cluster = await Cluster.connect(this.settings.kafka, { log: this.log, signal })
      const job = await prepareJob(cluster, this.steps, this.settings, signal)
      directory = StateDirectory.claim(this.settings.stateDir, this.appId)
      this.placement.tell({ type: 'job', job, folder: directory.folder })
      await unlessAborted(this.placement.prepared, [signal])
      const { tracker } = this.join(cluster, job, directory)
      await tracker.following(new Admin(cluster), signal)
      finished = !signal.aborted
    } catch (error) {
      this.fail(error)
    }
    this.end()
    await this.leave().catch((error) => this.fail(error))
    this.closed.abort()
    for (const timer of this.removals.values()) clearTimeout(timer)
    await this.placement.close()
    cluster?.close()
    directory?.release()
    if (this.failure) throw this.failure.error
    return { ...this.summary, finished, seconds: (performance.now() - startedAt) / 1000 }
  }

  private join(cluster: Cluster, job: PreparedJob, directory: StateDirectory): Connected {
    const { appId, placement, log } = this
    const discovery = new PartitionDiscovery(cluster, appId, job)
    const tracker = new ProgressTracker(appId, job, discovery, this.steps, log, (view) =>
      placement.tell({ type: 'view', view }),
    )
    const member = joinGroup(cluster, {
      appId,
      instanceId: directory.id,
      job,
      candidate: () => ({
        ...{ threads: this.settings.threads, standbys: this.settings.standbys, isLeaving: this.handOver !== undefined },
        ...{ running: placement.tasks, stored: directory.tasks(), warm: placement.warm, heavy: this.heavy },
      }),
      onAssignment: (assigned) => this.take(assigned, job, directory),
    })
    const { signal } = this.closed
    const relay = new LookupRelay(cluster, appId, (question) => placement.ask(question), signal)
    this.connected = { cluster, job, discovery, tracker, member, directory, relay }
    this.joined.notify()
    if (this.steps.stages.length > 0) void relay.run()
    const onEnds = (ends: ReadonlyMap<string, number>): void => placement.tell({ type: 'ends', ends })
    const ends = followEndOffsets(new Admin(cluster), discovery, onEnds, signal)
    for (const work of [member.run(signal), tracker.publishing(member, signal), ends])
      work.catch((error) => this.fail(withRecoveryAdvice(error, job)))
    return this.connected
  }

  private take(assigned: MemberAssignment | undefined, { record }: PreparedJob, directory: StateDirectory): void {
    if (this.ending.signal.aborted) return
    const { appId, log, handOver } = this
    const { tasks = [], follows = [] } = assigned ?? {}
    this.assigned = assigned
    this.rebalances += Number(assigned !== undefined)
    const copies = follows.length > 0 ? `, and keeps a copy of ${follows.length}` : ''
    if (assigned)
      log.info(
        { tasks, follows },
        `This worker has ${tasks.length} of the ${record.taskCount} tasks of job "${appId}"${copies}`,
      )
    else log.warn({}, 'The group has gone on without this worker, which drops its tasks and joins again')
    // With nobody to take them, it keeps its tasks for their last checkpoints.
    if (handOver && assigned?.hasHeirs === false) {
      this.end()
      return
    }
    this.expireDisks(directory, [...tasks, ...follows])
    this.placement.assign(tasks, follows)
    this.claimAwaited()
    if (handOver && tasks.length === 0) this.end()
    else if (handOver && assigned?.isLeaving) {
      clearTimeout(handOver.timer)
      handOver.timer = setTimeout(() => this.end(), handOver.startedAt + HAND_OVER_MS - Date.now())
    }
  }

  private claimAwaited(): void {
    const { assigned } = this
    const { warm } = this.placement
    if (!assigned?.awaits?.length || !assigned.awaits.every((task) => warm.includes(task))) return
    this.assigned = { ...assigned, awaits: [] }
    this.connected?.member.rebalance()
  }

  /** Heartbeats go on until the last checkpoints are made. */
  private async leave(): Promise<void> {
    await this.placement.stopAll(this.failure === undefined).catch((error) => this.fail(error))
    if (this.connected === undefined) return
    const { tracker, member } = this.connected
    // The offsets are only a copy, and Kafka may be away.
    await tracker.publish(member, AbortSignal.timeout(LAST_PUBLISH_MS)).catch(() => {})
    await member.leave()
  }

  private stopped(report: TaskReport): void {
    this.summary = addToSummary(this.summary, report)
    if (!this.ending.signal.aborted) this.connected?.tracker.forget(report.task)
  }

  private expireDisks(directory: StateDirectory, tasks: readonly number[]): void {
    for (const task of tasks) {
      clearTimeout(this.removals.get(task))
      this.removals.delete(task)
    }
    for (const task of directory.tasks().filter((each) => !tasks.includes(each) && !this.removals.has(each))) {
      this.removals.set(
        task,
        setTimeout(() => directory.remove(task), KEEP_DISK_MS),
      )
    }
  }

  workers(): readonly WorkerReport[] {
    const { placement, paused, rebalances } = this
    return placement.reports.map((report, thread) => ({
      ...report,
      thread,
      memberId: this.connected?.directory.id ?? null,
      ready: this.assigned !== undefined && !this.handOver && !this.ending.signal.aborted && placement.isReady(thread),
      paused,
      advancedAt: placement.threads.advancedAt(thread),
      rebalances,
    }))
  }

  pause(): void {
    this.paused = true
    this.placement.tell({ type: 'pause', paused: true })
  }

  resume(): void {
    this.paused = false
    this.placement.tell({ type: 'pause', paused: false })
  }

  async status(): Promise<JobStatus> {
    const { cluster, discovery } = this.need()
    const signal = AbortSignal.timeout(QUERY_MS)
    await discovery.catchUp(signal)
    return jobStatus(new Admin(cluster), this.appId, discovery.record, signal)
  }

  async recent(kind: SideOutputRecord['kind'], limit: number, skip = 0): Promise<SideOutputRecord[]> {
    const { recentSideOutput } = await import('./side-outputs/recent.js')
    const query = { appId: this.appId, kind, limit, skip, plan: this.steps, messages: this.settings.messages }
    return recentSideOutput(this.need().cluster, query, AbortSignal.timeout(QUERY_MS))
  }

  async state(step: string, key: readonly unknown[]): ReturnType<JobControl['state']> {
    return (await this.stateApi()).lookUp(step, key)
  }

  async scan(step: string, query: StateQuery = {}): Promise<StatePage> {
    return (await this.stateApi()).scan(step, query)
  }

  private async stateApi(): Promise<StateApi> {
    const { signal } = this.ending
    while (this.connected === undefined && !signal.aborted) await this.joined.wait(Infinity, [signal]).catch(() => {})
    if (signal.aborted) throw new TidemarkError('This worker has stopped.')
    const { job, relay } = this.need()
    return new StateApi(this.steps, job.record.taskCount, (question) => relay.ask(question))
  }

  private need(): Connected {
    if (this.connected === undefined) throw new TidemarkError('This worker has not reached its job yet.')
    return this.connected
  }
}
