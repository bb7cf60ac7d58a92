/** What a SQL step's functions are handed. It notes what they count, and whether they could have heard of a stop. */

import type { AnyParams, StepContext } from '../builder/types.js'
import type { Secrets } from '../run/secrets.js'
import type { OwnCounts } from './key-ranges.js'

type Counts = Map<string, number>

export class BlockContexts {
  /** Only a function that has read the signal can return with its block half done. */
  hasReadSignal = false
  readonly #kept: Record<keyof OwnCounts, Counts>

  /** The counts of earlier attempts are counted again, as each attempt starts with none. */
  constructor(
    private readonly step: StepContext<AnyParams>,
    private readonly secrets: Secrets,
    { done, failed }: OwnCounts = { done: [], failed: [] },
  ) {
    this.#kept = { done: new Map(done), failed: new Map(failed) }
    for (const [name, amount] of [...done, ...failed]) step.count(name, amount)
  }

  /** Its counts show at once, and outlast the attempt only after `keep`. */
  open(): { readonly context: StepContext<AnyParams>; keep(as: keyof OwnCounts): void } {
    const { step } = this
    const counts: Counts = new Map()
    const count = (name: string, amount = 1): void => {
      step.count(name, amount)
      add(counts, this.secrets.mask(String(name)), amount)
    }
    const signal = (): AbortSignal => {
      this.hasReadSignal = true
      return step.signal
    }
    return {
      context: Object.create(Object.prototype, {
        ...Object.getOwnPropertyDescriptors(step),
        count: { value: count, enumerable: true },
        signal: { get: signal, enumerable: true },
      }),
      keep: (as) => {
        for (const [name, amount] of counts) add(this.#kept[as], name, amount)
      },
    }
  }

  snapshot(): OwnCounts {
    return { done: [...this.#kept.done], failed: [...this.#kept.failed] }
  }
}

function add(counts: Counts, name: string, amount: number): void {
  counts.set(name, (counts.get(name) ?? 0) + amount)
}
