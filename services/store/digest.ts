/**
 * A count and a checksum of all of a task's entries, in no order. It follows each change, and each checkpoint carries it, so a
 * restore can tell that the changelog has a hole. Numbering the checkpoints could not: compaction removes old ones.
 */
import { hashOf, valueChecksum } from './disk-format.js'

export interface Digest {
  readonly entries: number
  readonly checksum: number
}

/** From the two sums that the disk holds of each entry anyway. Never 0, which stands for no entry. */
export function mixedChecksum(keyHash: number, valueCrc: number): number {
  const mixed = Math.imul(keyHash ^ Math.imul(valueCrc, 0x9e3779b1), 0x85ebca6b)
  return mixed ^ (mixed >>> 15) || 1
}

export function checksumOf(key: string, value: Buffer | null | undefined): number {
  if (!value) return 0
  const bytes = Buffer.from(key)
  return mixedChecksum(hashOf(bytes, 0, bytes.length), valueChecksum(value))
}

export class RunningDigest {
  private entries: number
  private checksum: number

  constructor({ entries, checksum }: Digest = { entries: 0, checksum: 0 }) {
    this.entries = entries
    this.checksum = checksum
  }

  /** Takes an entry's checksums before and after a change. */
  replace(before: number, after: number): void {
    this.entries += Number(after !== 0) - Number(before !== 0)
    this.checksum = (this.checksum - before + after) | 0
  }

  get value(): Digest {
    return { entries: this.entries, checksum: this.checksum }
  }
}
