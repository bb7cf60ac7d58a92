/** An error on its way from one thread to another. A copy would lose its class, which decides how it is shown and the exit status. */
import { CancelledError, messageOf, TidemarkError, UsageError } from '../engine/diagnostics/errors.js'

/** Subclasses come first. */
const CLASSES = [UsageError, CancelledError, TidemarkError]

export interface ThreadFailure {
  /** Its place in `CLASSES`, whose messages are for the user. Any other error has -1, and is a bug that keeps its stack. */
  readonly class: number
  readonly message: string
  readonly stack: string | undefined
}

export function failureOf(error: unknown): ThreadFailure {
  const found = CLASSES.findIndex((Class) => error instanceof Class)
  return { class: found, message: messageOf(error), stack: (error as Error | undefined)?.stack }
}

export function errorOfFailure({ class: found, message, stack }: ThreadFailure): Error {
  return found < 0 ? Object.assign(new Error(message), { stack }) : new CLASSES[found](message)
}
