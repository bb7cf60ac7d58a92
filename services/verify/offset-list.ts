import type { Extent, Spill } from '../store/spill.js'

const CHUNK = 1024

/** Offsets that are added in rising order, and then asked for in rising order. There may be more than fit in memory. */
export class OffsetList {
  private readonly chunks: Extent[] = []
  private newest: number[] = []
  private reading: ArrayLike<number> = []
  private chunksRead = 0
  private at = 0

  constructor(private readonly spill: Spill) {}

  add(offset: number): void {
    if (this.newest.push(offset) < CHUNK) return
    this.chunks.push(this.spill.put(new Uint8Array(Float64Array.from(this.newest).buffer)))
    this.newest = []
  }

  has(offset: number): boolean {
    for (;;) {
      while (this.at < this.reading.length && this.reading[this.at] < offset) this.at++
      if (this.at < this.reading.length) return this.reading[this.at] === offset
      if (this.reading === this.newest) return false
      const chunk = this.chunks[this.chunksRead++]
      this.reading = chunk ? new Float64Array(Uint8Array.from(this.spill.get(chunk)).buffer) : this.newest
      this.at = 0
    }
  }
}
