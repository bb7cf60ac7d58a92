/**
 * Numbers by key, for keys of up to 12 ASCII characters, which are held in the table itself. With tens of thousands of keys
 * the time goes to waiting for memory, and this touches it once where a Map follows several pointers.
 */
const LONGEST = 12
/** Three words of characters, and the number plus one. */
const WORDS = 4

export class ShortKeys {
  private table = new Int32Array(64 * WORDS)
  private count = 0

  /** The key's number, which becomes `next` if it is new. -1 for a key that is not short and ASCII. */
  numberOf(key: string, next: number): number {
    if (key.length > LONGEST) return -1
    let a = 0
    let b = 0
    let c = 0
    for (let at = 0; at < key.length; at++) {
      const code = key.charCodeAt(at)
      if (code > 0x7f) return -1
      // The high bit tells a NUL from no character.
      if (at < 4) a = (a << 8) | code | 0x80
      else if (at < 8) b = (b << 8) | code | 0x80
      else c = (c << 8) | code | 0x80
    }
    const at = this.placeOf(a, b, c)
    if (this.table[at + 3] > 0) return this.table[at + 3] - 1
    this.put(at, a, b, c, next + 1)
    if (++this.count * 2 * WORDS > this.table.length) this.grow()
    return next
  }

  private placeOf(a: number, b: number, c: number): number {
    const { table } = this
    const mask = table.length - 1
    let hash = Math.imul(a ^ (a >>> 15), 0x9e3779b1) + b
    hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b) + c
    hash = Math.imul(hash ^ (hash >>> 15), 0xc2b2ae35)
    for (let at = Math.imul(hash ^ (hash >>> 16), WORDS) & mask; ; at = (at + WORDS) & mask) {
      if (table[at + 3] === 0 || (table[at] === a && table[at + 1] === b && table[at + 2] === c)) return at
    }
  }

  private put(at: number, a: number, b: number, c: number, entry: number): void {
    const { table } = this
    table[at] = a
    table[at + 1] = b
    table[at + 2] = c
    table[at + 3] = entry
  }

  private grow(): void {
    const old = this.table
    this.table = new Int32Array(2 * old.length)
    for (let at = 0; at < old.length; at += WORDS) {
      if (old[at + 3] > 0)
        this.put(this.placeOf(old[at], old[at + 1], old[at + 2]), old[at], old[at + 1], old[at + 2], old[at + 3])
    }
  }
}
