/** A failure that time may mend. It never leaves this layer. */
export class Retry extends Error {
  constructor(
    message: string,
    /** The broker is the right one, and needs only a moment. */
    readonly sameBroker = false,
  ) {
    super(message)
  }
}

/** No answer came, so the request may or may not have been carried out. */
export class ConnectionFailure extends Retry {
  constructor(
    message: string,
    /** What to do if this happens at the first connection. */
    readonly advice: string,
  ) {
    super(message)
  }
}

/** Doubles from 2 ms, with jitter so that the tasks of a job do not all come back at once. */
export function pauseAfter(failures: number, reason: Retry): number {
  return Math.ceil(Math.min(2 ** failures, reason.sameBroker ? 20 : 500) * (0.75 + Math.random() / 4))
}
