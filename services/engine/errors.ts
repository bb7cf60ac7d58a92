/** A failure that the user can act on. Its message says what happened, where and what to do, so it is shown with no stack. */
export class TidemarkError extends Error {
  override name = 'TidemarkError'
}

/** The command or the topology asks for something that cannot work. Nothing has run. Exit status 2. */
export class UsageError extends TidemarkError {
  override name = 'UsageError'
}

/** The user stopped the run. Exit status 130. */
export class CancelledError extends TidemarkError {
  override name = 'CancelledError'
}

/**
 * One value cannot be read or held exactly. Whoever knows the record's place adds it.
 * `reason` holds none of the record's content, so that it may be logged; `shown` is the offending text.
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
