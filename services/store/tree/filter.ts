/** A Bloom filter of 12 bits a key, all of whose bits for one key are in two adjacent words. It errs about once in a hundred. */
export class Filter {
  private readonly words: Int32Array
  /** From 31 bits of a hash to a pair of words. */
  private readonly scale: number

  constructor(keys: number) {
    const pairs = Math.ceil((keys * 12) / 64) + 1
    this.words = new Int32Array(2 * pairs)
    this.scale = pairs / 2 ** 31
  }

  add(hash: number): void {
    const at = ((hash >>> 1) * this.scale) << 1
    const bits = Math.imul(hash, 0x9e3779b1)
    this.words[at] |= threeBits(bits >>> 2)
    this.words[at + 1] |= threeBits(bits >>> 17)
  }

  /** 1 if it lacks the key, and 0 if it may have it. There is no branch, so the processor need not wait for the answer. */
  lacks(hash: number): number {
    const at = ((hash >>> 1) * this.scale) << 1
    const bits = Math.imul(hash, 0x9e3779b1)
    const missing = (threeBits(bits >>> 2) & ~this.words[at]) | (threeBits(bits >>> 17) & ~this.words[at + 1])
    return (missing | (0 - missing)) >>> 31
  }
}

const threeBits = (bits: number): number => (1 << bits) | (1 << (bits >>> 5)) | (1 << (bits >>> 10))
