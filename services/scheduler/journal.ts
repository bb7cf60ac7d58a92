/** One run's step records: current in memory, and written to the history behind. */
import { messageOf, TidemarkError } from '../engine/errors.js'
import type { Log } from '../engine/log.js'
import type { FailedBlock, StepRecord } from '../engine/workflows.js'
import type { Clock } from './clock.js'

export interface JournalStore {
  saveSteps(steps: readonly (StepRecord & { readonly position: number })[]): Promise<void>
  saveFailedBlock(block: FailedBlock): Promise<void>
}

/** Of each step's log. */
const KEPT_CHARACTERS = 64 * 1024
const SAVE_EVERY = 1000

export class Journal {
  readonly steps = new Map<string, StepRecord>()
  readonly #unsaved = new Set<string>()
  #saving: Promise<void> = Promise.resolve()

  constructor(
    private readonly store: JournalStore,
    private readonly clock: Clock,
    private readonly log: Log,
    private readonly signal: AbortSignal,
  ) {}

  get(name: string): StepRecord {
    return this.steps.get(name) as StepRecord
  }

  put(record: StepRecord): void {
    this.steps.set(record.name, record)
    this.#unsaved.add(record.name)
  }

  change(name: string, changes: Partial<StepRecord>): void {
    this.put({ ...this.get(name), ...changes })
  }

  append(name: string, text: string): void {
    const log = this.get(name).log + text
    this.change(name, { log: log.length > KEPT_CHARACTERS ? `…${log.slice(1 - KEPT_CHARACTERS)}` : log })
  }

  count(name: string, counter: string, amount: number): void {
    if (!Number.isFinite(amount)) throw new TidemarkError(`The count "${counter}" takes a finite number.`)
    const { counts } = this.get(name)
    const before = Object.hasOwn(counts, counter) ? counts[counter] : 0
    this.change(name, { counts: { ...counts, [counter]: before + amount } })
  }

  /** Resolves when the history has every change so far. A step waits for this, so that a crash repeats only that step. */
  save(): Promise<void> {
    this.#saving = this.#saving.then(async () => {
      if (this.#unsaved.size === 0) return
      const steps = [...this.steps.values()]
        .map((step, position) => ({ ...step, position }))
        .filter(({ name }) => this.#unsaved.delete(name))
      await this.#persist(() => this.store.saveSteps(steps))
    })
    return this.#saving
  }

  saveFailedBlock(block: FailedBlock): Promise<void> {
    return this.#persist(() => this.store.saveFailedBlock(block))
  }

  /** Keeps the logs and counts of running steps fresh. */
  async saveUntil(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      await this.clock.sleep(SAVE_EVERY, stop)
      await this.save()
    }
  }

  /** An outage of the history holds a run up, and does not fail it. */
  async #persist(write: () => Promise<void>): Promise<void> {
    for (let first = true; ; first = false) {
      try {
        return await write()
      } catch (error) {
        if (first) this.log.warn({ error: messageOf(error) }, 'The history cannot be written. The run waits for it.')
        if (this.signal.aborted) return
        await this.clock.sleep(SAVE_EVERY, this.signal)
      }
    }
  }
}
