import { totalmem } from 'node:os'

const MEGABYTE = 2 ** 20
export const LEAST_MEMORY = 32 * MEGABYTE
const MOST_BY_DEFAULT = 1024 * MEGABYTE

/**
 * The default of `--memory`, in bytes: half of the container's limit, which leaves room for Node itself and for garbage
 * that is not yet collected. With no limit, other programs share the machine, so it is a quarter of that, up to 1 GB.
 */
export function defaultMemory(limit = process.constrainedMemory(), machine = totalmem()): number {
  // No limit is reported as nothing, as 0, or as a huge number.
  const share = limit && limit < machine ? limit / 2 : Math.min(machine / 4, MOST_BY_DEFAULT)
  return Math.max(LEAST_MEMORY, Math.floor(share))
}
