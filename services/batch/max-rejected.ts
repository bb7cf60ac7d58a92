import { TidemarkError } from '../engine/diagnostics/errors.js'

export const DEFAULT_MAX_REJECTED = 0.5

export interface Rejections {
  readonly read: number
  readonly rejected: number
  /** The message of the first. */
  readonly firstError?: string
}

/** So many bad records mean a wrong format or schema, and the few that are left must not replace a good output. */
export function checkRejected(
  name: string,
  { read, rejected, firstError }: Rejections,
  share = DEFAULT_MAX_REJECTED,
): void {
  if (rejected <= read * share) return
  throw new TidemarkError(
    `${rejected} of the ${read} records of "${name}" are bad, which is over ${Math.round(share * 1000) / 10}%, so nothing was written. The first: ${firstError}\n` +
      'If that is expected, give the share that may be bad, as in --max-rejected 1.',
  )
}
