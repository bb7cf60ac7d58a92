/**
 * Slots by time and key. With tens of thousands of keys the time goes to waiting for memory. A Map follows several
 * pointers for each look-up, where this learns that a key is new from one word of a small table.
 */
import { doubled } from '../bytes/arrays.js'
import { type Key, keyOfValue, keyOfValues, valueOfKey } from '../keys/keys.js'

/** A key, or a number other than NaN, which is made a key only when its entry is written. */
export type LooseKey = Key | number | bigint

export function looseKeyOf(value: unknown): LooseKey {
  const isNumber = typeof value === 'number' ? !Number.isNaN(value) : typeof value === 'bigint'
  return isNumber ? (value as number | bigint) : keyOfValue(value)
}

const valueOfLoose = (key: LooseKey): unknown => (typeof key === 'string' ? valueOfKey(key) : key)

/** Of a loose key, or of one for each of several fields. */
export function firmKeyOf(key: LooseKey | readonly LooseKey[]): Key {
  if (typeof key !== 'object') return typeof key === 'string' ? key : keyOfValue(key)
  return keyOfValues(key.map(valueOfLoose))
}

const LEAST_PLACES = 64
/** So that no input is slow on every run. Nothing that is written depends on it. */
const SEED = (Math.random() * 2 ** 32) | 0

const double = new Float64Array(1)
const words = new Int32Array(double.buffer)

function hashOf(before: number, key: LooseKey): number {
  let hash = SEED ^ Math.imul(before, 0x9e3779b1)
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
  /** Each slot has `width` of them. The room is kept, as a new list for each pane would be garbage in the old generation. */
  private keys: LooseKey[] = []
  private size = 0
  private readonly parts: unknown[]
  /** For each slot, its time's number and its hash. */
  private owners = new Int32Array(LEAST_PLACES)
  /** Open addressing, at most half full. A place holds a slot plus one, under the bits of its hash that the mask leaves. */
  private places = new Int32Array(LEAST_PLACES)

  /** With a `width` above 1, a key comes field by field, which spares making its text for each record. */
  constructor(private readonly width = 1) {
    this.parts = new Array(width).fill(null)
  }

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
    keys[this.size] = key
    return this.claim(place, timeNumber, hash)
  }

  slotOfSeveral(timeNumber: number, parts: readonly LooseKey[]): number {
    const { places, keys, owners, width } = this
    const mask = places.length - 1
    let hash = timeNumber
    for (let at = 0; at < width; at++) hash = hashOf(hash, parts[at])
    let place = hash & mask
    for (let held = places[place]; held !== 0; place = (place + 1) & mask, held = places[place]) {
      const slot = (held & mask) - 1
      if (((held ^ hash) & ~mask) !== 0 || owners[2 * slot] !== timeNumber) continue
      let same = 0
      while (same < width && keys[slot * width + same] === parts[same]) same++
      if (same === width) return slot
    }
    for (let at = 0; at < width; at++) keys[this.size * width + at] = parts[at]
    return this.claim(place, timeNumber, hash)
  }

  /** A new slot, whether or not the key has one. Until the next `clear`, no slot can then be looked up. */
  append(timeNumber: number, key: LooseKey | readonly LooseKey[]): number {
    const { keys, width, size } = this
    if (typeof key !== 'object') keys[size] = key
    else for (let at = 0; at < width; at++) keys[size * width + at] = key[at]
    return this.newSlot(timeNumber, 0)
  }

  firmKey(slot: number): Key {
    const { keys, width, parts } = this
    if (width === 1) return firmKeyOf(keys[slot])
    for (let at = 0; at < width; at++) parts[at] = valueOfLoose(keys[slot * width + at])
    return keyOfValues(parts)
  }

  private claim(place: number, timeNumber: number, hash: number): number {
    const { places } = this
    const slot = this.newSlot(timeNumber, hash)
    places[place] = (hash & ~(places.length - 1)) | (slot + 1)
    if (2 * this.size === places.length) this.grow()
    return slot
  }

  private newSlot(timeNumber: number, hash: number): number {
    if (2 * this.size === this.owners.length) this.owners = doubled(this.owners)
    this.owners[2 * this.size] = timeNumber
    this.owners[2 * this.size + 1] = hash
    return this.size++
  }

  timeNumberOf(slot: number): number {
    return this.owners[2 * slot]
  }

  clear(): void {
    if (Math.max(this.places.length, this.owners.length) <= 16 * this.size + LEAST_PLACES) {
      this.places.fill(0)
      this.keys.fill(0, 0, this.size * this.width)
    } else {
      this.keys = []
      this.owners = new Int32Array(LEAST_PLACES)
      this.places = new Int32Array(LEAST_PLACES)
    }
    this.size = 0
  }

  private grow(): void {
    const { owners } = this
    const places = new Int32Array(2 * this.places.length)
    const mask = places.length - 1
    for (let slot = 0; slot < this.size; slot++) {
      const hash = owners[2 * slot + 1]
      let place = hash & mask
      while (places[place] !== 0) place = (place + 1) & mask
      places[place] = (hash & ~mask) | (slot + 1)
    }
    this.places = places
  }
}
