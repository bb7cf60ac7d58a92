import { BadValueError, messageOf, TidemarkError } from '../diagnostics/errors.js'
import { atUserCode } from '../diagnostics/user-stack.js'
import { type Key, keyOfValues, textOfKey } from '../keys/keys.js'
import type { Row } from '../records/schema.js'
import { describeType } from '../values/numeric.js'

/** A user's function threw. Before the first keyed step that makes the record bad; after it, it fails the run. */
export class FunctionError extends BadValueError {
  override name = 'FunctionError'

  constructor(
    private readonly step: string,
    override readonly cause: unknown,
    apply?: object,
    private readonly place = atUserCode(cause, apply),
  ) {
    super(`${step} failed: ${messageOf(cause)}${place}`)
  }

  /** The user's message may quote the record. */
  override get redacted(): string {
    return `${this.step} failed${this.place}`
  }
}

/** A failure that ends the run, as no single source record can be set aside for it. */
export class StepError extends TidemarkError {
  override name = 'StepError'
}

/** A keyed step or a sink would not take a row, and nothing has changed. So its record can be set aside, if it has just one. */
export class RefusedError extends BadValueError {
  override name = 'RefusedError'

  constructor(
    readonly step: string,
    readonly key: Key | undefined,
    override readonly cause: BadValueError,
  ) {
    super(`${cause.reason} (in step "${step}")`, cause.field, cause.shown)
  }
}

/** For a failure that has changed nothing. */
export function refusal(step: string, key: Key | undefined, time: number, error: unknown): unknown {
  if (error instanceof FunctionError) return error
  return error instanceof BadValueError ? new RefusedError(step, key, error) : stepError(step, key, time, error)
}

/** `more` is added to the message. */
export function stepError(step: string, key: Key | undefined, time: number, error: unknown, more = ''): unknown {
  if (error instanceof RefusedError) return stepError(error.step, error.key, time, error.cause, more)
  // The store's and the ports' own failures are not the step's.
  if (error instanceof TidemarkError && !(error instanceof BadValueError)) return error
  const reason = error instanceof BadValueError && !(error instanceof FunctionError) ? error.redacted : messageOf(error)
  const forKey = key === undefined || key === keyOfValues([]) ? '' : ` for key ${JSON.stringify(textOfKey(key))}`
  const date = new Date(time)
  const at = time === 0 || Number.isNaN(date.getTime()) ? '' : ` at ${date.toISOString()}`
  const place = error instanceof BadValueError ? '' : atUserCode(error)
  return new StepError(`Step "${step}" failed${forKey}${at}: ${reason}${place}${more}`, { cause: error })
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
