import type { Cluster } from './cluster.js'
import type { ReadFrom } from './fetch-buffer.js'
import { readPartition } from './fetcher.js'

type Stretch = ReadFrom & { readonly endOffset: number }

interface Seen {
  readonly offset: number
  readonly timestamp: number
}

/** Offsets also count markers, aborted records and what compaction took, so it looks further back until it has enough. */
async function tailOf(cluster: Cluster, stretch: Stretch, count: number, signal: AbortSignal): Promise<Seen[]> {
  for (let reach = 2 * count; stretch.offset < stretch.endOffset; reach *= 4) {
    const offset = Math.max(stretch.offset, stretch.endOffset - reach)
    const seen: Seen[] = []
    for await (const { records } of readPartition(cluster, { ...stretch, offset }, signal))
      while (records.next()) seen.push({ offset: records.offset, timestamp: records.timestamp })
    if (seen.length >= count || offset === stretch.offset) return seen.slice(-count)
  }
  return []
}

/** The ends of the stretches that together hold their latest `count` committed records, by Kafka's timestamps. */
export async function latestRecords<S extends Stretch>(
  cluster: Cluster,
  stretches: readonly S[],
  count: number,
  signal: AbortSignal,
): Promise<S[]> {
  const candidates: (Seen & { readonly at: number; readonly back: number })[] = []
  for (const [at, stretch] of stretches.entries()) {
    let timestamp = Infinity
    // A partition's part must have no gap, so no record counts as later than one that follows it.
    for (const [back, { offset, timestamp: own }] of (await tailOf(cluster, stretch, count, signal))
      .reverse()
      .entries()) {
      timestamp = Math.min(timestamp, own)
      candidates.push({ at, back, offset, timestamp })
    }
  }
  const chosen = candidates.sort((a, b) => b.timestamp - a.timestamp || a.back - b.back).slice(0, count)
  const starts = new Map(chosen.map(({ at, offset }) => [at, offset]))
  return stretches.map((stretch, at) => ({ ...stretch, offset: starts.get(at) ?? stretch.endOffset }))
}
