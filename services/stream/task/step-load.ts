import type { SlowStep, StepReport } from '../../engine/reports/job.js'

const SPAN_MS = 3000
/** A thread may have dozens of tasks, whose shares of one step add up. */
const LEAST_SHARE = 0.01

/** Which step has lately taken the most of a task's time. */
export class StepLoad {
  slowest: SlowStep | null = null
  private earlier: { readonly at: number; readonly steps: readonly StepReport[] } = { at: Date.now(), steps: [] }

  note(steps: readonly StepReport[]): void {
    const { earlier } = this
    const now = Date.now()
    if (now - earlier.at < SPAN_MS) return
    const loads = steps.map(({ id, busySeconds, recordsIn }, index) => {
      const seconds = busySeconds - (earlier.steps[index]?.busySeconds ?? 0)
      const records = recordsIn - (earlier.steps[index]?.recordsIn ?? 0)
      return { id, share: (seconds * 1000) / (now - earlier.at), secondsEach: seconds / Math.max(1, records) }
    })
    const [most] = loads.sort((a, b) => b.share - a.share)
    this.slowest = most?.share >= LEAST_SHARE ? most : null
    this.earlier = { at: now, steps }
  }
}
