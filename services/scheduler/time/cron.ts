/** A cron expression in a time zone, as a sequence of slots. */
import { Cron } from 'croner'
import { messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import type { Interval } from '../../engine/reports/workflows.js'

/** The 29th of February falls on a given weekday at least every 40 years. */
const LONGEST_GAP = 41 * 366 * 86_400_000

export class CronSchedule {
  readonly #cron: Cron

  /** `what` names the schedule for the error. */
  constructor(
    readonly cron: string,
    readonly zone: string,
    what: string,
  ) {
    try {
      new Intl.DateTimeFormat('en', { timeZone: zone })
    } catch {
      throw new UsageError(`${what}: "${zone}" is not a time zone. Give a name such as UTC or America/New_York.`)
    }
    try {
      // Croner would take this as one run at a date.
      if (cron.includes(':')) throw new Error('it has a colon')
      this.#cron = new Cron(cron, {
        timezone: zone,
        mode: '5-or-6-parts',
        sloppyRanges: true,
        // Six fields are Quartz's, where Sunday is 1.
        alternativeWeekdays: cron.trim().split(/\s+/).length === 6,
        // Under the default rule `30 1,2 * * *` fires twice at a repeated 01:30, and never for a skipped 02:30.
        fixedTimeRule: 'no-wildcard',
      })
      if (this.#cron.nextRun() === null) throw new Error('no date fits it')
    } catch (error) {
      throw new UsageError(
        `${what}: "${cron}" is not a cron expression that can run (${messageOf(error).replace(/^CronPattern: |\.$/g, '')}). ` +
          'Give five fields, such as "30 2 * * *", or six, such as "0 0 5 1 * ?".',
      )
    }
  }

  /** The first slot after `time`. */
  next(time: number): number {
    return this.#cron.nextRun(new Date(time))?.getTime() ?? Number.POSITIVE_INFINITY
  }

  /** The last slot before `time`. It is searched for with `next`, so that both agree where a clock changes. */
  previous(time: number): number {
    let back = 1000
    while (this.next(time - back) >= time && back < LONGEST_GAP) back *= 8
    let [slot, noneAfter] = [this.next(time - back), time]
    while (this.next(slot) < time) {
      const middle = Math.floor((slot + noneAfter) / 2)
      const found = this.next(middle)
      if (found < time) slot = found
      else noneAfter = middle
    }
    return slot
  }

  /** The last whole interval between two slots at `time`: for a slot, the one that it ends. */
  intervalAt(time: number): Interval {
    const until = this.previous(time + 1)
    return { from: this.previous(until), until }
  }

  /** The first `limit` slots in (after, until]. */
  slots(after: number, until: number, limit: number): number[] {
    const slots: number[] = []
    for (let slot = this.next(after); slot <= until && slots.length < limit; slot = this.next(slot)) slots.push(slot)
    return slots
  }
}
