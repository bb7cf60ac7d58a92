/**
 * Publishes the status of this worker's partitions, follows the other workers', and works out how far the whole job has
 * come.
 */

import { isDeepStrictEqual } from 'node:util'
import { Notifier, sleep } from '../../engine/concurrency/abort.js'
import type { Log } from '../../engine/diagnostics/log.js'
import { firstTimeDependent, type Plan } from '../../engine/plan/plan.js'
import type { SourceStep } from '../../engine/plan/steps.js'
import { jobProgress, sourcesMetBy } from '../../engine/time/idleness.js'
import type { Admin, GroupMember } from '../../kafka/index.js'
import type { PartitionDiscovery } from '../job/partition-discovery.js'
import type { PreparedJob } from '../job/prepared-job.js'
import { EMPTY_VIEW, type JobView, type SourceTime } from './job-view.js'
import {
  fromGroupOffset,
  type PartitionStatus,
  partitionId,
  slowestPartition,
  toGroupOffset,
  unknownStatus,
} from './partition-status.js'
import { StallLog } from './stall-log.js'

const PUBLISH_GAP_MS = 50
const POLL_MS = { live: 500, bounded: 100 }
const DESCRIBE_MS = 3000

export class ProgressTracker {
  private readonly own = new Map<string, PartitionStatus>()
  private readonly unpublished = new Map<string, PartitionStatus>()
  private others = new Map<string, PartitionStatus>()
  private shuffleLeaderChanges = 0
  /** Each task's own status is that of its partition of the shuffle topic. */
  private readonly shuffleIds: readonly string[]
  /** Each source that has a time, with the sources that it meets. */
  private readonly timed: ReadonlyMap<SourceStep, readonly SourceStep[]>
  private readonly notifier = new Notifier()
  view: JobView = EMPTY_VIEW
  private readonly stalls: StallLog

  constructor(
    private readonly appId: string,
    private readonly job: PreparedJob,
    private readonly discovery: PartitionDiscovery,
    private readonly plan: Plan,
    log: Log,
    private readonly onChange: (view: JobView) => void,
  ) {
    this.stalls = new StallLog(log)
    const topic = job.topics.shuffle.name
    this.shuffleIds = Array.from({ length: job.record.taskCount }, (_, partition) => partitionId({ topic, partition }))
    const timed = plan.sources.filter(({ time }) => time !== undefined)
    this.timed = new Map(timed.map((source) => [source, sourcesMetBy(plan, source)]))
  }

  post(statuses: readonly PartitionStatus[]): void {
    for (const partitionStatus of statuses) {
      this.own.set(partitionId(partitionStatus), partitionStatus)
      this.unpublished.set(partitionId(partitionStatus), partitionStatus)
    }
    this.notifier.notify()
    this.show()
  }

  /** The task has left this process, and what its next owner publishes counts. */
  forget(task: number): void {
    const numbers = new Map(this.discovery.all.map((place) => [partitionId(place), place.number]))
    for (const [key, { partition }] of this.own) {
      if ((numbers.get(key) ?? partition) % this.job.record.taskCount !== task) continue
      this.own.delete(key)
      this.unpublished.delete(key)
    }
  }

  /** Runs until the signal aborts. */
  async publishing(member: GroupMember, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (this.unpublished.size === 0) await this.notifier.wait(Infinity, [signal])
      await this.publish(member, signal)
      await sleep(PUBLISH_GAP_MS, [signal])
    }
  }

  /** During a rebalance the group takes no offsets, and they wait for the next call. */
  async publish(member: GroupMember, signal: AbortSignal): Promise<void> {
    const statuses = [...this.unpublished.values()]
    const offsets = statuses.map((partitionStatus) => toGroupOffset(partitionStatus, this.job.record.changelogId))
    if (offsets.length === 0 || !(await member.commitOffsets(offsets, signal))) return
    for (const partitionStatus of statuses)
      if (this.unpublished.get(partitionId(partitionStatus)) === partitionStatus)
        this.unpublished.delete(partitionId(partitionStatus))
  }

  /** Runs until the signal aborts, or every task of a bounded run has finished. */
  async following(admin: Admin, signal: AbortSignal): Promise<void> {
    const { mode, changelogId } = this.job.record
    for (let describedAt = Date.now(); !signal.aborted; await sleep(POLL_MS[mode], [signal])) {
      if (mode === 'bounded' || !this.shuffleIds.every((key) => this.own.has(key))) {
        const statuses = (await admin.fetchGroupOffsets(this.appId, signal)).flatMap(
          (offset) => fromGroupOffset(offset, changelogId) ?? [],
        )
        this.others = new Map(statuses.map((partitionStatus) => [partitionId(partitionStatus), partitionStatus]))
      }
      // As published, so that this worker does not leave before the others can know of its part.
      if (this.shuffleIds.every((key) => this.others.get(key)?.finished)) return
      if (Date.now() - describedAt > DESCRIBE_MS) {
        const [shuffle] = await admin.topicStates([this.job.topics.shuffle.name], signal)
        this.shuffleLeaderChanges = shuffle?.leaderChanges ?? 0
        if (mode === 'live') await this.discovery.refresh(signal)
        describedAt = Date.now()
      }
      this.show()
      if (mode === 'live') this.explainStall()
    }
  }

  private timedStatuses(sources: readonly SourceStep[] = [...this.timed.keys()]): PartitionStatus[] {
    return sources
      .flatMap(({ name }) => this.discovery.of(name).places)
      .map(
        (place) =>
          this.own.get(partitionId(place)) ??
          this.others.get(partitionId(place)) ??
          unknownStatus(place.topic, place.partition),
      )
  }

  private show(): void {
    const holder = slowestPartition(this.timedStatuses())
    const view: JobView = {
      sources: new Map([...this.timed].map(([source, met]) => [source.name, this.timeOf(source, met)])),
      holder: holder && partitionId(holder),
      discovered: Object.fromEntries(this.plan.sources.map(({ name }) => [name, this.discovery.of(name).version])),
      shuffleLeaderChanges: this.shuffleLeaderChanges,
    }
    if (!isDeepStrictEqual(view, this.view)) this.onChange(view)
    this.view = view
  }

  private timeOf(source: SourceStep, met: readonly SourceStep[]): SourceTime {
    const statuses = this.timedStatuses(met)
    const own = this.timedStatuses([source])
    return {
      ...jobProgress(statuses),
      hasNothingOpen: this.shuffleIds.every((id) => (this.own.get(id) ?? this.others.get(id))?.waitsForTime === false),
      leastUnread: Math.min(...statuses.map(({ behind, progress }) => (behind ? progress : Infinity))),
      watermark: own.length === 0 ? -Infinity : Math.min(...own.map(({ watermark }) => watermark)),
    }
  }

  /** The owner of the partition at fault says it. */
  private explainStall(): void {
    this.stalls.observe(this.timedStatuses(), Date.now(), (holder) =>
      this.own.has(partitionId(holder))
        ? this.plan.sources.find(
            ({ id, name }) =>
              this.discovery.of(name).places.some(({ topic }) => topic === holder.topic) &&
              firstTimeDependent(this.plan, id).length > 0,
          )
        : undefined,
    )
  }
}
