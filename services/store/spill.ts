/** Room for what a replay cannot hold as objects: shared memory up to a budget, and after that files. */
import { randomBytes } from 'node:crypto'
import { closeSync, openSync, readSync, unlinkSync, writeSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { messageOf, TidemarkError } from '../engine/diagnostics/errors.js'

/** Where some bytes are. It is good on every thread, since threads share their descriptors. */
export type Extent = readonly [descriptor: number, offset: number, length: number]

const IN_MEMORY = -1
/** The arena starts with the count of its bytes that are taken. */
const ARENA_HEADER = 8

function attempt<T>(work: () => T): T {
  try {
    return work()
  } catch (error) {
    throw new TidemarkError(
      `Cannot keep working data in ${tmpdir()}: ${messageOf(error)}. Set TMPDIR to a folder with more room, or raise --memory.`,
    )
  }
}

/** A file with no name, so that nothing is left behind however the process ends. It is made when first needed. */
export class SpillFile {
  private descriptor: number | undefined
  length = 0

  /** Gives the offset at which the bytes start. */
  append(bytes: Uint8Array): number {
    const offset = this.length
    writeExtent(this.claim(bytes.length), bytes)
    return offset
  }

  /** Room at its end, which the caller fills. */
  claim(length: number): Extent {
    this.descriptor ??= attempt(openNameless)
    this.length += length
    return this.extent(this.length - length, length)
  }

  extent(offset: number, length: number): Extent {
    return [this.descriptor as number, offset, length]
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor)
    this.descriptor = undefined
  }
}

function openNameless(): number {
  const path = join(tmpdir(), `tidemark-${randomBytes(8).toString('hex')}`)
  const descriptor = openSync(path, 'wx+', 0o600)
  unlinkSync(path)
  return descriptor
}

function writeExtent([descriptor, offset]: Extent, bytes: Uint8Array): void {
  attempt(() => {
    for (let at = 0; at < bytes.length; ) at += writeSync(descriptor, bytes, at, bytes.length - at, offset + at)
  })
}

export function readExtent([descriptor, offset, length]: Extent, bytes = Buffer.allocUnsafe(length)): Buffer {
  return attempt(() => {
    if (readSync(descriptor, bytes, 0, length, offset) < length) throw new Error('the file was cut short')
    return bytes
  })
}

const BUFFER_BYTES = 80 * 1024

/** Room for blocks that are read and soon done with. Left to the garbage collector, each thread would pile up tens of megabytes. */
export class ReadBuffers {
  private readonly free: ArrayBuffer[] = []

  take(length: number): Buffer<ArrayBuffer> | undefined {
    return length > BUFFER_BYTES ? undefined : Buffer.from(this.free.pop() ?? new ArrayBuffer(BUFFER_BYTES), 0, length)
  }

  /** Nothing may read it afterwards. */
  giveBack({ buffer }: Buffer): void {
    if (buffer instanceof ArrayBuffer && buffer.byteLength === BUFFER_BYTES) this.free.push(buffer)
  }
}

/** Memory that the threads of a run fill together. Its pages cost nothing until they are written. */
export function createArena(bytes: number): SharedArrayBuffer {
  return new SharedArrayBuffer(ARENA_HEADER + Math.floor(bytes))
}

/** Room for this much or more is taken in whole units, so that a block fits where one of about its size has been. */
const LEAST_REUSED = 16 * 1024
const UNIT = 1024
const MOST_UNITS = BUFFER_BYTES / UNIT

const unitsOf = (length: number): number => Math.ceil(length / UNIT)
const isReusable = (length: number): boolean => length >= LEAST_REUSED && unitsOf(length) <= MOST_UNITS

/** One thread's way to the arena, with its own file for the overflow. Others read its extents until it is closed. */
export class Spill {
  private readonly file = new SpillFile()
  private readonly taken: BigInt64Array
  /** By their units. */
  private readonly freed: Extent[][] = Array.from({ length: MOST_UNITS + 1 }, () => [])

  constructor(private readonly arena: SharedArrayBuffer) {
    this.taken = new BigInt64Array(arena, 0, 1)
  }

  put(bytes: Uint8Array): Extent {
    const { length } = bytes
    const [descriptor, offset] = isReusable(length) ? this.reuse(unitsOf(length)) : this.claim(length)
    const extent: Extent = [descriptor, offset, length]
    if (descriptor !== IN_MEMORY) writeExtent(extent, bytes)
    // A typed array's `set` copies into shared memory a byte at a time unless both sides are aligned alike.
    else this.get(extent).fill(bytes)
    return extent
  }

  /** No thread may read it afterwards. A page that has been written before costs far less than a new one. */
  free(extent: Extent): void {
    if (isReusable(extent[2])) this.freed[unitsOf(extent[2])].push(extent)
  }

  private reuse(least: number): Extent {
    for (let units = least; units <= MOST_UNITS; units++) {
      const extent = this.freed[units].pop()
      if (extent === undefined) continue
      this.free([extent[0], extent[1] + least * UNIT, (units - least) * UNIT])
      return extent
    }
    return this.claim(least * UNIT)
  }

  private claim(length: number): Extent {
    const offset = ARENA_HEADER + Number(Atomics.add(this.taken, 0, BigInt(length)))
    return offset + length > this.arena.byteLength ? this.file.claim(length) : [IN_MEMORY, offset, length]
  }

  get(extent: Extent, buffers?: ReadBuffers): Buffer {
    return extent[0] === IN_MEMORY
      ? Buffer.from(this.arena, extent[1], extent[2])
      : readExtent(extent, buffers?.take(extent[2]))
  }

  close(): void {
    this.file.close()
  }
}
