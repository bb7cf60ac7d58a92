/**
 * Slots by time and key. With tens of thousands of keys the time goes to waiting for memory. A Map follows several
 * pointers for each look-up, where this learns that a key is new from one word of a small table.
 */
import type { Key } from '../keys/keys.js'

/** A key, or a number other than NaN, which is made a key only when its entry is written. */
export type LooseKey = Key | number | bigint

const LEAST_PLACES = 64
/** So that no input is slow on every run. Nothing that is written depends on it. */
const SEED = (Math.random() * 2 ** 32) | 0

const double = new Float64Array(1)
const words = new Int32Array(double.buffer)

function hashOf(timeNumber: number, key: LooseKey): number {
  let hash = SEED ^ Math.imul(timeNumber, 0x9e3779b1)
  if (typeof key === 'string') {
    for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193)
  } else {
    // Adding zero makes -0 the same. Longs past 2^53 differ in bits that a double drops.
    double[0] = Number(key) + 0
    hash = Math.imul(hash ^ words[1], 0x9e3779b1)
    hash ^= (hash >>> 15) ^ (typeof key === 'bigint' ? Number(BigInt.asIntN(32, key)) : words[0])
  }
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b)
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35)
  return hash ^ (hash >>> 16)
}

export class KeySlots {
  /** By slot. */
  keys: LooseKey[] = []
  /** For each slot, its time's number and its hash. */
  private owners = new Int32Array(LEAST_PLACES)
  /** Open addressing, at most half full. A place holds a slot plus one, under the bits of its hash that the mask leaves. */
  private places = new Int32Array(LEAST_PLACES)

  /** Slots are given out in order, from 0. */
  slotOf(timeNumber: number, key: LooseKey): number {
    const { places, keys, owners } = this
    const mask = places.length - 1
    const hash = hashOf(timeNumber, key)
    let place = hash & mask
    for (let held = places[place]; held !== 0; place = (place + 1) & mask, held = places[place]) {
      const slot = (held & mask) - 1
      if (((held ^ hash) & ~mask) === 0 && keys[slot] === key && owners[2 * slot] === timeNumber) return slot
    }
    const slot = keys.push(key) - 1
    places[place] = (hash & ~mask) | (slot + 1)
    owners[2 * slot] = timeNumber
    owners[2 * slot + 1] = hash
    if (2 * keys.length === places.length) this.grow()
    return slot
  }

  timeNumberOf(slot: number): number {
    return this.owners[2 * slot]
  }

  clear(): void {
    if (this.places.length <= 16 * this.keys.length + LEAST_PLACES) this.places.fill(0)
    else {
      this.owners = new Int32Array(LEAST_PLACES)
      this.places = new Int32Array(LEAST_PLACES)
    }
    this.keys = []
  }

  private grow(): void {
    const owners = new Int32Array(2 * this.owners.length)
    owners.set(this.owners)
    const places = new Int32Array(owners.length)
    const mask = places.length - 1
    for (let slot = 0; slot < this.keys.length; slot++) {
      const hash = owners[2 * slot + 1]
      let place = hash & mask
      while (places[place] !== 0) place = (place + 1) & mask
      places[place] = (hash & ~mask) | (slot + 1)
    }
    this.owners = owners
    this.places = places
  }
}
