/** A Bloom filter of 12 bits a key, all of whose bits for one key are in two adjacent words. It errs about once in a hundred. */
export class Filter {
  private readonly words: Int32Array
  private readonly pairs: number

  constructor(keys: number) {
    this.pairs = Math.ceil((keys * 12) / 64) + 1
    this.words = new Int32Array(2 * this.pairs)
  }

  add(hash: number): void {
    const at = 2 * ((hash >>> 1) % this.pairs)
    const bits = Math.imul(hash, 0x9e3779b1)
    this.words[at] |= threeBits(bits >>> 2)
    this.words[at + 1] |= threeBits(bits >>> 17)
  }

  mayHave(hash: number): boolean {
    const at = 2 * ((hash >>> 1) % this.pairs)
    const bits = Math.imul(hash, 0x9e3779b1)
    return ((threeBits(bits >>> 2) & ~this.words[at]) | (threeBits(bits >>> 17) & ~this.words[at + 1])) === 0
  }
}

const threeBits = (bits: number): number => (1 << bits) | (1 << (bits >>> 5)) | (1 << (bits >>> 10))
