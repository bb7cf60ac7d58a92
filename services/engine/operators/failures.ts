import { BadValueError, messageOf, TidemarkError } from '../errors.js'
import { type Key, textOfKey } from '../keys.js'
import type { Row } from '../schema.js'
import { describeType } from '../values/numeric.js'

/** A user's function threw. Before the first keyed step that makes the record bad; after it, it fails the run. */
export class FunctionError extends BadValueError {
  override name = 'FunctionError'

  constructor(
    private readonly step: string,
    override readonly cause: unknown,
  ) {
    super(`${step} failed: ${messageOf(cause)}`)
  }

  /** The user's message may quote the record. */
  override get redacted(): string {
    return `${this.step} failed`
  }
}

/** A failure that ends the run, as no single source record can be set aside for it. */
export class StepError extends TidemarkError {
  override name = 'StepError'
}

export function stepError(step: string, key: Key | undefined, time: number, error: unknown): unknown {
  // The store's and the ports' own failures are not the step's.
  if (error instanceof TidemarkError && !(error instanceof BadValueError)) return error
  const reason = error instanceof BadValueError && !(error instanceof FunctionError) ? error.redacted : messageOf(error)
  const forKey = key === undefined ? '' : ` for key ${JSON.stringify(textOfKey(key))}`
  const date = new Date(time)
  const at = time === 0 || Number.isNaN(date.getTime()) ? '' : ` at ${date.toISOString()}`
  return new StepError(`Step "${step}" failed${forKey}${at}: ${reason}`, { cause: error })
}

export function asRow(value: unknown): Row {
  if (typeof value === 'object' && value !== null && !(value instanceof Promise) && !Array.isArray(value))
    return value as Row
  refusePromise(value)
  throw new TypeError(`it gave ${describeType(value)}, and a row must be an object`)
}

export function refusePromise(value: unknown): void {
  if (!(value instanceof Promise)) return
  value.catch(() => {})
  throw new TypeError('it gave a promise. Only `call` may be asynchronous')
}
