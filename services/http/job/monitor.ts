import type { JobControl, JobStatus, WorkerReport } from '../../engine/reports/job.js'
import { withDeadline } from '../deadline.js'
import { type Verdict, verdictOf } from './health.js'
import type { Throughput } from './health-facts.js'
import { type Point, RateHistory } from './rate-history.js'
import { isOwn, sum, tasksOf } from './reports.js'
import { allPartitions, allTasks, type JobTotals, type Partition, partitionsElsewhere, totalsOf } from './whole-job.js'

export interface Status {
  readonly appId: string
  readonly now: number
  readonly verdict: Verdict
  /** Null when Kafka does not answer in time. */
  readonly job: JobStatus | null
  /** The whole job's, with this process's own as of now and the rest as of their last checkpoint. */
  readonly partitions: JobStatus['partitions']
  /** The whole job's, since it began. Null with `job`. */
  readonly totals: JobTotals | null
  /** Records a second that the whole job reads. Null for the first few seconds. */
  readonly reading: number | null
  /** This process's threads. */
  readonly workers: readonly WorkerReport[]
  /** Records a second in this process, in all and for each step. */
  readonly rates: Pick<Point, 'read' | 'written' | 'late' | 'bad'>
  readonly steps: readonly ReturnType<RateHistory['stepRates']>[]
}

const STATUS_WAIT_MILLIS = 2000
const TREND_MILLIS = 12_000
/** Other workers' positions move once a checkpoint, which under backlog is once a second. */
const LEAST_TREND_MILLIS = 3000

/** Follows a job. It asks Kafka about the other workers only while somebody is watching. */
export class Monitor {
  private readonly history = new RateHistory()
  /** A trend says nothing across a start, a pause or a change of tasks. */
  private steady: { readonly tasks?: string; readonly since: number } = { since: 0 }
  private asking: Promise<JobStatus> | undefined
  private elsewhere: {
    readonly at: number
    readonly shape: string
    readonly sums: Readonly<Record<'position' | 'lag' | 'late' | 'bad', number>>
  }[] = []
  /** By the id of another worker: its partitions' positions, and since when they have been so with records waiting. */
  private standstills = new Map<string, { readonly positions: string; readonly since: number }>()

  constructor(private readonly job: JobControl) {
    this.sample()
  }

  get points(): readonly Point[] {
    return this.history.points
  }

  sample(): void {
    const [now, workers] = [Date.now(), this.job.workers()]
    const working = workers.every(({ ready, connected, paused }) => ready && connected && !paused)
    const tasks = working
      ? tasksOf(workers)
          .map(({ task }) => task)
          .join()
      : undefined
    if (tasks !== this.steady.tasks) this.steady = { tasks, since: now }
    this.history.add(now, workers)
  }

  async status(): Promise<Status> {
    // One question at a time: during an outage, each poll would otherwise leave one more waiting.
    this.asking ??= this.job.status().finally(() => {
      this.asking = undefined
    })
    const job = await withDeadline(STATUS_WAIT_MILLIS, this.asking).catch(() => null)
    const now = Date.now()
    const workers = this.job.workers()
    const others = partitionsElsewhere(job, workers)
    const partitions = allPartitions(job, workers)
    const pace = this.paceOf(now, others)
    const facts = { now, workers, job, partitions, pace, plan: this.job.plan, tasks: allTasks(job, workers) }
    const { read, written, late, bad } = this.points.at(-1) as Point
    return {
      appId: this.job.appId,
      now,
      verdict: verdictOf({ ...facts, stillSince: this.noteStandstills(now, job, workers) }),
      job,
      partitions,
      totals: job && totalsOf(job),
      reading: pace?.read ?? null,
      workers,
      rates: { read, written, late, bad },
      steps: this.job.plan.steps.map(({ id }) => this.history.stepRates(id)),
    }
  }

  private noteStandstills(now: number, job: JobStatus | null, workers: readonly WorkerReport[]): Map<string, number> {
    const waiting = (job?.workers ?? []).flatMap((member) => {
      const own = job?.partitions.filter(({ task }) => member.tasks.includes(task)) ?? []
      if (isOwn(member, workers) || !own.some(({ lag }) => lag > 0)) return []
      const positions = own.map(({ position }) => position).join()
      const earlier = this.standstills.get(member.id)
      return [[member.id, earlier?.positions === positions ? earlier : { positions, since: now }] as const]
    })
    this.standstills = new Map(waiting)
    return new Map(waiting.map(([id, { since }]) => [id, since]))
  }

  private paceOf(now: number, others: readonly Partition[]): Throughput | null {
    const own = this.ownPace(now)
    if (others.length === 0) return own
    // Sums compare only while they are over the same partitions.
    const shape = others.map(({ topic, partition }) => `${topic} ${partition}`).join()
    const sums = {
      ...{ position: sum(others, (p) => p.position), lag: sum(others, (p) => p.lag) },
      ...{ late: sum(others, (p) => p.totals.late), bad: sum(others, (p) => p.totals.bad) },
    }
    const last = { at: now, shape, sums }
    this.elsewhere = [...this.elsewhere.filter((each) => each.shape === shape && each.at >= now - TREND_MILLIS), last]
    const [first] = this.elsewhere
    if (!own || now - first.at < LEAST_TREND_MILLIS) return null
    const growth = (field: keyof typeof sums): number => ((sums[field] - first.sums[field]) * 1000) / (now - first.at)
    return {
      ...{ read: own.read + growth('position'), lagGrowth: own.lagGrowth + growth('lag') },
      ...{ late: own.late + growth('late'), bad: own.bad + growth('bad') },
    }
  }

  private ownPace(now: number): Throughput | null {
    if (this.steady.tasks === undefined) return null
    const recent = this.points.filter(({ at }) => at >= Math.max(now - TREND_MILLIS, this.steady.since))
    // A backlog that appears from nothing, as at a first fetch, is a step and no trend.
    const [first, last] = [recent.find(({ lag }) => lag > 0) ?? recent[0], recent.at(-1)]
    if (!last || recent.length < 2) return null
    if (first === last) return last.lag > last.read ? null : { ...last, lagGrowth: 0 }
    return { ...last, lagGrowth: ((last.lag - first.lag) * 1000) / (last.at - first.at) }
  }
}
