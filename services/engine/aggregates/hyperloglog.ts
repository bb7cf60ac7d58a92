/**
 * An approximate distinct count in 16 kB: HyperLogLog, with Ertl's estimator, which needs no table of corrections. A few values
 * are kept as their hashes instead. The state depends only on which values it has had, so neither order nor threads change it.
 */

import type { Accumulator } from './accumulators.js'
import { countedKey } from './counted-value.js'

// Sketches are stored: never change these, or the hash.
const REGISTERS = 2 ** 14
const RANK_BITS = 32
const MOST_HASHES = 1024

type Sketch = Set<number> | Uint8Array

function avalanche(given: number): number {
  let hash = Math.imul(given ^ (given >>> 16), 0x85ebca6b)
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35)
  return (hash ^ (hash >>> 16)) >>> 0
}

/** A register's number, and below it the bits that give a rank. */
function hashOf(text: string): number {
  let high = 0x243f6a88
  let low = 0x13198a2e
  for (let at = 0; at < text.length; at++) {
    high = avalanche(high + text.charCodeAt(at) + low)
    low = Math.imul(low ^ high, 0x9e3779b1) + at
  }
  return (avalanche(high + low) % REGISTERS) * 2 ** RANK_BITS + avalanche(low ^ text.length)
}

function withHash(sketch: Sketch, hash: number): Sketch {
  if (sketch instanceof Set) {
    if (sketch.add(hash).size <= MOST_HASHES) return sketch
    return [...sketch].reduce(withHash, new Uint8Array(REGISTERS))
  }
  const register = Math.floor(hash / 2 ** RANK_BITS)
  sketch[register] = Math.max(sketch[register], Math.clz32(hash) + 1)
  return sketch
}

function merge(sketch: Sketch, other: Sketch): Sketch {
  if (other instanceof Set) return [...other].reduce(withHash, sketch)
  if (sketch instanceof Set) return merge(other, sketch)
  for (let at = 0; at < REGISTERS; at++) if (other[at] > sketch[at]) sketch[at] = other[at]
  return sketch
}

/** What the empty registers add to the harmonic sum, for their share of all. */
function forEmpty(share: number): number {
  let sum = share
  for (let power = share * share, weight = 1; sum + power * weight !== sum; power *= power, weight *= 2)
    sum += power * weight
  return sum
}

function estimate(sketch: Sketch): number {
  if (sketch instanceof Set) return sketch.size
  const counts = new Uint32Array(RANK_BITS + 2)
  for (const rank of sketch) counts[rank]++
  let sum = 0
  for (let rank = RANK_BITS + 1; rank > 0; rank--) sum = (sum + counts[rank]) / 2
  return Math.round(REGISTERS ** 2 / (2 * Math.LN2 * (sum + REGISTERS * forEmpty(counts[0] / REGISTERS))))
}

export const estimatingDistinct: Accumulator<Sketch> = {
  valueBytes: 32,
  init: () => new Set(),
  add: (sketch, value) => withHash(sketch, hashOf(countedKey(value))),
  merge,
  result: estimate,
}
