/** Small questions about workers' reports, which the metrics, the API and the console all ask. */
import type { JobStatus, PartitionReport, TaskReport, WorkerReport } from '../../engine/reports/job.js'

export function sum<Item>(items: readonly Item[], value: (item: Item) => number): number {
  return items.reduce((total, item) => total + value(item), 0)
}

export function greatest<Item>(items: readonly Item[], value: (item: Item) => number): Item | undefined {
  return items.length === 0 ? undefined : items.reduce((best, item) => (value(item) > value(best) ? item : best))
}

/** Each task once. One that moves between threads is in both reports for a moment, and the fresher report wins. */
export function tasksOf(workers: readonly WorkerReport[]): TaskReport[] {
  const tasks = workers.toSorted((a, b) => a.advancedAt - b.advancedAt).flatMap((worker) => worker.tasks)
  return [...new Map(tasks.map((task) => [task.task, task])).values()].sort((a, b) => a.task - b.task)
}

export function partitionReportsOf(workers: readonly WorkerReport[]): (PartitionReport & { readonly task: number })[] {
  return tasksOf(workers).flatMap(({ task, partitions }) => partitions.map((partition) => ({ ...partition, task })))
}

/** Whether a member of the group is the process whose threads gave these reports. */
export function isOwn(member: JobStatus['workers'][number], workers: readonly WorkerReport[]): boolean {
  return workers.some(({ memberId }) => memberId === member.id)
}

/** How far the wall clock is ahead of a watermark. */
export function secondsBehind(watermark: number | null, now: number): number | null {
  return watermark !== null && Number.isFinite(watermark) ? Math.max(0, now - watermark) / 1000 : null
}
