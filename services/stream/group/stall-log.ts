/** Says why windows stay open, once event time has stood still for a while. */
import type { Log } from '../../engine/diagnostics/log.js'
import type { SourceStep } from '../../engine/plan/steps.js'
import { formatDuration } from '../../engine/time/duration.js'
import { type PartitionStatus, slowestPartition } from './partition-status.js'

const STALL_MS = 10_000
const REPEAT_MS = 300_000

export class StallLog {
  private stall = { watermark: Number.NaN, since: 0, toldAt: 0 }

  constructor(private readonly log: Log) {}

  /** `sourceOf` gives nothing for a partition that this worker need not speak of. */
  observe(
    statuses: readonly PartitionStatus[],
    now: number,
    sourceOf: (holder: PartitionStatus) => SourceStep | undefined,
  ): void {
    const holder = slowestPartition(statuses)
    const hasInput = statuses.some(({ progress }) => progress > -Infinity)
    if (holder === undefined || !hasInput || holder.watermark !== this.stall.watermark) {
      this.stall = { watermark: holder?.watermark ?? Number.NaN, since: now, toldAt: 0 }
      return
    }
    // With records still unread it is the job that is busy, and they may well bring a later time.
    if (holder.behind || now - this.stall.since < STALL_MS || now - this.stall.toldAt < REPEAT_MS) return
    const source = sourceOf(holder)
    const isAllQuiet = statuses.every(({ quiet }) => quiet)
    // The wall clock will move time if anything waits for it.
    if (source === undefined || (typeof source.closeAfterQuiet === 'number' && isAllQuiet)) return
    this.stall.toldAt = now
    const { topic, partition, quiet, watermark } = holder
    const waits = `An empty partition is waited for ${formatDuration(source.idle)}, the source's idle time`
    const why = isAllQuiet
      ? `All input is quiet, so windows stay open until later records come. Set the source's closeAfterQuiet to let the wall clock close them. ${waits}`
      : quiet
        ? waits
        : 'Its records bring no later time'
    this.log.info(
      {
        source: source.name,
        topic,
        partition,
        watermark: Number.isFinite(watermark) ? new Date(watermark).toISOString() : null,
      },
      `Event time stands still, held back by partition ${partition} of "${topic}". ${why}`,
    )
  }
}
