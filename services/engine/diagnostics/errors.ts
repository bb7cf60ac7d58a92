/**
 * The errors that a user meets. An error's class decides how it is shown and the exit status. Any other error is a bug.
 */

/**
 * A failure that the user can act on. Its message says what happened, where and what to do, so it is shown with no
 * stack.
 *
 * @example
 * await replay('revenue').catch((error) => console.error(error instanceof TidemarkError ? error.message : error))
 */
export class TidemarkError extends Error {
  override name = 'TidemarkError'
}

/**
 * The command or the topology asks for something that cannot work, and nothing has run. The exit status is 2.
 *
 * @example
 * await replay('revenue').catch((error) => process.exit(error instanceof UsageError ? 2 : 1))
 */
export class UsageError extends TidemarkError {
  override name = 'UsageError'
}

/**
 * The user stopped the run. The exit status is 130.
 *
 * @example
 * await replay('revenue', { signal: AbortSignal.timeout(60_000) }).catch((error) => {
 *   if (!(error instanceof CancelledError)) throw error
 * })
 */
export class CancelledError extends TidemarkError {
  override name = 'CancelledError'
}

/**
 * One value cannot be read or held exactly. Whoever knows the record's place adds it. `reason` holds none of the
 * record's content, so that it may be logged, and `shown` is the offending text.
 *
 * @example
 * throw new BadValueError('is not a country code', 'country', 'Atlantis')
 */
export class BadValueError extends TidemarkError {
  override name = 'BadValueError'

  constructor(
    readonly reason: string,
    readonly field?: string,
    readonly shown?: string,
  ) {
    super(`${field === undefined ? '' : `${field}: `}${shown === undefined ? '' : `${quoteBriefly(shown)} `}${reason}`)
  }

  /** The message without the value. */
  get redacted(): string {
    return `${this.field === undefined ? '' : `${this.field}: `}${this.shown === undefined ? '' : 'the value '}${this.reason}`
  }
}

const SHOWN_LENGTH = 60

function quoteBriefly(text: string): string {
  return JSON.stringify(text.length > SHOWN_LENGTH ? `${text.slice(0, SHOWN_LENGTH)}…` : text)
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

/** A record is of a type that its source's schema lacks. The source says whether that makes it bad. */
export class OtherTypeError extends BadValueError {
  override name = 'OtherTypeError'
}
