import type { TaskReport } from '../engine/reports/job.js'

/** What one worker did from its start to its end. */
export interface RunSummary {
  /** Every task of a bounded run has finished, on whichever worker. */
  readonly finished: boolean
  readonly seconds: number
  readonly read: number
  readonly late: number
  readonly bad: number
  readonly written: number
}

export function emptySummary(): RunSummary {
  return { finished: false, seconds: 0, read: 0, late: 0, bad: 0, written: 0 }
}

export function addToSummary(summary: RunSummary, { partitions, steps }: TaskReport): RunSummary {
  const total = (count: 'read' | 'late' | 'bad'): number =>
    partitions.reduce((sum, partition) => sum + partition[count], summary[count])
  const written = steps.reduce(
    (sum, { id, recordsOut }) => (id.startsWith('sink:') ? sum + recordsOut : sum),
    summary.written,
  )
  return { ...summary, read: total('read'), late: total('late'), bad: total('bad'), written }
}
