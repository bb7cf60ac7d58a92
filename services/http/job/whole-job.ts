/** The whole job from one process's point of view: its own partitions and tasks as of now, and the rest as last published. */
import type { JobStatus, RecordTotals, TaskCondition, WorkerReport } from '../../engine/reports/job.js'
import { partitionReportsOf, sum, tasksOf } from './reports.js'

export type Partition = JobStatus['partitions'][number]

export interface JobTotals extends Pick<RecordTotals, 'read' | 'late' | 'bad'> {
  readonly written: number
}

const isSame = (a: Pick<Partition, 'topic' | 'partition'>, b: typeof a): boolean =>
  a.topic === b.topic && a.partition === b.partition

export function partitionsElsewhere(job: JobStatus | null, workers: readonly WorkerReport[]): Partition[] {
  const own = partitionReportsOf(workers)
  return job?.partitions.filter((partition) => !own.some((each) => isSame(each, partition))) ?? []
}

/** Which holds time back is worked out anew, as two lists of different moments could name two partitions, or none. */
export function allPartitions(job: JobStatus | null, workers: readonly WorkerReport[]): Partition[] {
  const own = partitionReportsOf(workers).map((report): Partition => {
    const { source, topic, partition, task, position, lag, watermark, quiet, holdsTimeBack } = report
    const published = job?.partitions.find((each) => isSame(each, report))
    const { timed, loading, totals } = published ?? {
      timed: watermark !== null || holdsTimeBack,
      loading: false,
      totals: report,
    }
    return { source, topic, partition, task, position, lag, watermark, quiet, holdsTimeBack, timed, loading, totals }
  })
  const all = [...own, ...partitionsElsewhere(job, workers)].sort(
    (a, b) => a.source.localeCompare(b.source) || a.topic.localeCompare(b.topic) || a.partition - b.partition,
  )
  const timed = all.filter((each) => each.timed)
  const least = Math.min(...timed.map(({ watermark }) => watermark ?? -Infinity))
  const holder = timed.find(({ watermark }) => (watermark ?? -Infinity) === least)
  return all.map((partition) => ({ ...partition, holdsTimeBack: partition === holder }))
}

export function allTasks(
  job: JobStatus | null,
  workers: readonly WorkerReport[],
): (TaskCondition & { readonly task: number })[] {
  const own = tasksOf(workers)
  const isRun = (task: number): boolean => job?.workers.some(({ tasks }) => tasks.includes(task)) ?? false
  return [...own, ...(job?.tasks ?? []).filter(({ task }) => isRun(task) && !own.some((each) => each.task === task))]
}

/** As committed since the job began, so they are the same from every worker, and do not fall when a task moves. */
export function totalsOf({ partitions, tasks }: JobStatus): JobTotals {
  const total = (count: keyof RecordTotals): number => sum(partitions, ({ totals }) => totals[count])
  return { read: total('read'), late: total('late'), bad: total('bad'), written: sum(tasks, ({ written }) => written) }
}
