/**
 * How much one fetch asks of a partition. A fetch costs both ends about as much as reading a thousand records, which shows
 * where records are large and little is done with them. Such a partition is fetched in larger pieces, and any other spares the memory.
 */
const LEAST_FETCH_BYTES = 2 ** 20
const MOST_FETCH_BYTES = 4 * 2 ** 20
/** A fetch need hold no more records than this, nor more than are read in this time. */
const ENOUGH_RECORDS = 16_000
const ENOUGH_MS = 50
/** Tasks take turns, so a shorter time would not show the rate. */
const SAMPLE_MS = 250

export class FetchSize {
  bytes = LEAST_FETCH_BYTES
  private readonly most: number
  private sample = { since: performance.now(), bytes: 0, records: 0 }

  constructor(prefetchBytes: number) {
    this.most = Math.min(MOST_FETCH_BYTES, prefetchBytes / 4)
  }

  /** Of each fetch that has found something. */
  note(bytes: number, records: number, now = performance.now()): void {
    const { sample } = this
    sample.bytes += bytes
    sample.records += records
    const ms = now - sample.since
    if (ms < SAMPLE_MS) return
    const enough = sample.bytes * Math.min(ENOUGH_RECORDS / sample.records, ENOUGH_MS / ms)
    this.bytes = Math.floor(Math.max(LEAST_FETCH_BYTES, Math.min(enough, this.most)))
    this.sample = { since: now, bytes: 0, records: 0 }
  }
}
