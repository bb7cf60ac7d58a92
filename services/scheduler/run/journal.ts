/** One run's step records: current in memory, and written to the history behind. No secret gets into them. */
import { messageOf, TidemarkError } from '../../engine/diagnostics/errors.js'
import type { Log } from '../../engine/diagnostics/log.js'
import type { FailedBlock, StepRecord } from '../../engine/reports/workflows.js'
import type { BlockProgress } from '../steps/key-ranges.js'
import type { Clock } from '../time/clock.js'
import type { Secrets } from './secrets.js'

/** What a step needs to go on in another process. */
export interface StepProgress {
  /** When the present attempt began. */
  readonly attemptAt?: number
  /** Attempts that have failed. One that a crash cut off uses up no retry. */
  readonly failures?: number
  /** Between two attempts, when the next is due. */
  readonly retryAt?: number
  readonly blocks?: BlockProgress
  /** In a rerun, what was done for an item of this list still holds. */
  readonly keepsItems?: boolean
}

export interface StoredStep extends StepRecord {
  readonly progress: StepProgress
}

export interface JournalStore {
  saveSteps(steps: readonly (StoredStep & { readonly position: number })[]): Promise<void>
  saveFailedBlock(block: FailedBlock): Promise<void>
}

/** Of each step's log. */
const KEPT_CHARACTERS = 256 * 1024
const SAVE_EVERY = 1000

/** It was under way when its process went, and the next process has not yet decided what becomes of it. */
export function isCutOff({ status, error }: StepRecord): boolean {
  return status === 'interrupted' && error === null
}

export function hasEnded(step: StepRecord): boolean {
  return !['pending', 'running', 'waiting'].includes(step.status) && !isCutOff(step)
}

export class Journal {
  readonly steps = new Map<string, StoredStep>()
  readonly #positions = new Map<string, number>()
  readonly #unsaved = new Set<string>()
  #saving: Promise<void> = Promise.resolve()

  constructor(
    private readonly options: {
      readonly store: JournalStore
      readonly secrets: Secrets
      readonly clock: Clock
      readonly log: Log
      readonly signal: AbortSignal
    },
  ) {}

  get(name: string): StoredStep {
    return this.steps.get(name) as StoredStep
  }

  put(record: StoredStep): void {
    if (!this.steps.has(record.name)) this.#positions.set(record.name, this.steps.size)
    this.steps.set(record.name, record)
    this.#unsaved.add(record.name)
  }

  change(name: string, changes: Partial<StoredStep>): void {
    this.put({ ...this.get(name), ...changes })
  }

  advance(name: string, progress: StepProgress): void {
    this.change(name, { progress: { ...this.get(name).progress, ...progress } })
  }

  append(name: string, text: string): void {
    const log = this.get(name).log + this.options.secrets.mask(text)
    // Cutting copies the log, so it is not done for every line.
    this.change(name, { log: log.length > 2 * KEPT_CHARACTERS ? endOf(log) : log })
  }

  count(name: string, given: string, amount: number): void {
    const counter = this.options.secrets.mask(String(given))
    if (!Number.isFinite(amount)) throw new TidemarkError(`The count "${counter}" takes a finite number.`)
    const { counts } = this.get(name)
    const before = Object.hasOwn(counts, counter) ? counts[counter] : 0
    this.change(name, { counts: { ...counts, [counter]: before + amount } })
  }

  /** Resolves when the history has every change so far. A step waits for this, so that a crash cuts off only that step. */
  save(): Promise<void> {
    const { store, secrets } = this.options
    this.#saving = this.#saving.then(async () => {
      if (this.#unsaved.size === 0) return
      const steps = [...this.#unsaved].map((name) => {
        const { log, error, waitsFor, ...step } = this.get(name)
        const texts = {
          log: endOf(log),
          error: error && secrets.mask(error),
          waitsFor: waitsFor && secrets.mask(waitsFor),
        }
        return { ...step, ...texts, position: this.#positions.get(name) as number }
      })
      this.#unsaved.clear()
      await this.#persist(() => store.saveSteps(steps))
    })
    return this.#saving
  }

  saveFailedBlock(block: FailedBlock): Promise<void> {
    const { store, secrets } = this.options
    return this.#persist(() => store.saveFailedBlock({ ...block, error: secrets.mask(block.error) }))
  }

  /** Keeps the logs and counts of running steps fresh. */
  async saveUntil(stop: AbortSignal): Promise<void> {
    do {
      await this.options.clock.sleep(SAVE_EVERY, stop)
      await this.save()
    } while (!stop.aborted)
    await this.save()
  }

  /** An outage of the history holds a run up, and does not fail it. */
  async #persist(write: () => Promise<void>): Promise<void> {
    const { clock, log, signal } = this.options
    for (let first = true; ; first = false) {
      try {
        return await write()
      } catch (error) {
        if (first) log.warn({ error: messageOf(error) }, 'The history cannot be written. The run waits for it.')
        if (signal.aborted) return
        await clock.sleep(SAVE_EVERY, signal)
      }
    }
  }
}

function endOf(log: string): string {
  return log.length > KEPT_CHARACTERS ? `…${log.slice(1 - KEPT_CHARACTERS)}` : log
}
