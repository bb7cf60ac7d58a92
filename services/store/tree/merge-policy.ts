/** Which runs are merged, and when. */
import type { Run } from './run.js'

const LEAST_MERGED = 4
const MOST_MERGED = 16
/** Rewriting so many bytes of an entry costs about what one more run's filter does for a read. */
const BYTES_FOR_A_RUN = 16
/** Runs with less that is new than this would mostly be freed by a merge. */
const LEAST_NEW_SHARE = 1 / 3

/**
 * The neighbours to merge next: four or more, each no heavier than the newer ones together. An entry is then rewritten about once
 * each time that the tree doubles twice, and the runs hold a small multiple of what is live. Fewer do if half would be freed.
 * A scan reads a page of every run, so only in a tree that is not scanned may they wait for more.
 */
export function dueForMerge(
  runs: readonly Run[],
  isBusy: (run: Run) => boolean,
  isScanned: boolean,
): Run[] | undefined {
  for (let start = 0; start < runs.length; start++) {
    let [end, weight, freed] = [start, 0, 0]
    for (; end < runs.length && !isBusy(runs[end]) && (end === start || runs[end].weight <= 1.25 * weight); end++) {
      weight += runs[end].weight
      freed += runs[end].record.freed
    }
    const alike = runs.slice(start, end)
    const isCrowded = alike.length >= LEAST_MERGED && (isScanned || !mayWait(alike))
    if (isCrowded || (end === runs.length && freed > (weight - freed) / 2)) return alike
  }
  return undefined
}

/** Merging large entries of different keys frees nothing, and costs more than the reads that it spares. */
function mayWait(runs: readonly Run[]): boolean {
  const sum = (of: (run: Run) => number): number => runs.reduce((total, run) => total + of(run), 0)
  const entryBytes = sum(({ record }) => record.bytes) / sum(({ record }) => record.entries)
  return (
    runs.length < Math.min(MOST_MERGED, entryBytes / BYTES_FOR_A_RUN) &&
    sum(({ newBytes }) => newBytes) > LEAST_NEW_SHARE * sum(({ weight }) => weight)
  )
}

/** Whether it could matter to `dueForMerge` how much of this run is new. */
export function isWorthSampling({ record: { bytes, entries } }: Run): boolean {
  return bytes >= 2 ** 17 && bytes > entries * LEAST_MERGED * BYTES_FOR_A_RUN
}
