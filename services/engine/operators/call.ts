/**
 * The one asynchronous step. A task's calls start at once and their results go on in the order of their rows. No watermark
 * passes and no checkpoint is taken while any is open, so a call is never part of the state.
 */
import { createHash } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { Semaphore } from '../concurrency/semaphore.js'
import { messageOf } from '../diagnostics/errors.js'
import type { CallStep } from '../plan/steps.js'
import { copyEnvelope } from '../records/envelope.js'
import { recordCause, Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { formatDuration } from '../time/duration.js'
import { copyValue, encodeValue } from '../values/codec.js'
import { rowExtender } from '../values/row-shape.js'
import type { Push } from './operator.js'
import type { StepCounts } from './step-counts.js'
import { stepError } from './step-errors.js'

const LONGEST_BACKOFF = 30_000

/** The tasks of a thread share a plan, and so each step's limit. */
const limiters = new WeakMap<CallStep, Semaphore>()

export class Calls {
  /** Each resolves to what passes its result on, or throws its failure. */
  private open: Promise<() => void>[] = []
  private readonly running = new Set<AbortController>()
  private stopped = false

  /** `job` keeps the idempotency keys of different jobs apart. */
  constructor(private readonly job: string) {}

  get count(): number {
    return this.open.length
  }

  calling(step: CallStep, counts: StepCounts, next: Push): Push {
    const limiter = limiters.get(step) ?? new Semaphore(step.concurrency)
    limiters.set(step, limiter)
    const extend = rowExtender(step.as)
    let open = 0
    let changedAt = 0
    const count = (change: number): void => {
      const now = performance.now()
      if (open > 0) counts.busyMs += now - changedAt
      changedAt = now
      open += change
    }
    return (given, at) => {
      counts.recordsIn++
      const stamp = Object.assign(new Stamp(), at, { envelope: at.envelope && copyEnvelope(at.envelope) })
      const failure = (error: unknown): unknown => stepError(step.id, stamp.key, stamp.time, error)
      const deliver = (row: Row): void => {
        counts.recordsOut++
        try {
          next(row, stamp)
        } catch (error) {
          throw failure(error)
        }
      }
      const call = async (): Promise<() => void> => {
        const row = copyValue({ ...given })
        // The row is part of the key, as two replays have the same positions in different files.
        const hash = createHash('sha256')
          .update(`${this.job}\0${step.id}\0${recordCause(stamp)}`)
          .update(encodeValue(row))
        count(1)
        const result = await limiter
          .run(() => this.withRetries(step, row, hash.digest('hex').slice(0, 32)))
          .finally(() => count(-1))
        return () => deliver(extend(row, result ?? null))
      }
      this.open.push(
        call().catch((error) => () => {
          throw failure(error)
        }),
      )
    }
  }

  /** Passes on every open call's result, those of calls that they lead to as well. */
  async settle(): Promise<void> {
    try {
      while (this.open.length > 0) for (const call of this.open.splice(0)) (await call)()
    } catch (error) {
      this.stop()
      throw error
    }
  }

  stop(): void {
    this.stopped = true
    for (const controller of this.running) controller.abort(new Error('the run stopped'))
  }

  private async withRetries(step: CallStep, row: Row, idempotencyKey: string): Promise<unknown> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.abortable(step.timeout, (signal) => step.apply(row, { signal, idempotencyKey, attempt }))
      } catch (error) {
        if (this.stopped) throw error
        if (attempt > step.retries) {
          if (step.fallback) return step.fallback(error, row)
          throw new Error(`${messageOf(error)} (attempt ${attempt} of ${attempt}). Raise retries, or give a fallback`, {
            cause: error,
          })
        }
      }
      const pause = Math.min(LONGEST_BACKOFF, step.backoff * 2 ** (attempt - 1)) * (0.5 + Math.random() / 2)
      await this.abortable(2 * LONGEST_BACKOFF, (signal) => sleep(pause, undefined, { signal }))
    }
  }

  /** Ends at the timeout even if `work` ignores its signal. */
  private async abortable(timeout: number, work: (signal: AbortSignal) => unknown): Promise<unknown> {
    if (this.stopped) throw new Error('the run stopped')
    const controller = new AbortController()
    const { signal } = controller
    const timer = setTimeout(() => controller.abort(new Error(`no answer in ${formatDuration(timeout)}`)), timeout)
    this.running.add(controller)
    try {
      return await new Promise((resolve, reject) => {
        signal.addEventListener('abort', () => reject(signal.reason))
        Promise.resolve(work(signal)).then(resolve, reject)
      })
    } finally {
      clearTimeout(timer)
      this.running.delete(controller)
    }
  }
}
