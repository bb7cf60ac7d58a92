import { TidemarkError } from '../engine/diagnostics/errors.js'

/** The job retries Kafka for as long as an outage lasts; a request must not wait with it. */
export function withDeadline<Result>(millis: number, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const late = (): void => reject(new TidemarkError(`Kafka did not answer in ${millis / 1000} s. Try again.`))
    const timer = setTimeout(late, millis).unref()
    work.then(resolve, reject).finally(() => clearTimeout(timer))
  })
}
