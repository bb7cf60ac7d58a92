/** Append-only room for what a replay cannot hold as objects: shared memory up to a budget, and after that files. */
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
    attempt(() => {
      this.descriptor ??= openNameless()
      for (let at = 0; at < bytes.length; ) at += writeSync(this.descriptor, bytes, at, bytes.length - at, offset + at)
    })
    this.length += bytes.length
    return offset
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

/** One thread's way to the arena, with its own file for the overflow. Others read its extents until it is closed. */
export class Spill {
  private readonly file = new SpillFile()
  private readonly taken: BigInt64Array

  constructor(private readonly arena: SharedArrayBuffer) {
    this.taken = new BigInt64Array(arena, 0, 1)
  }

  put(bytes: Uint8Array): Extent {
    const { length } = bytes
    const offset = ARENA_HEADER + Number(Atomics.add(this.taken, 0, BigInt(length)))
    if (offset + length > this.arena.byteLength) return this.file.extent(this.file.append(bytes), length)
    // A typed array's `set` copies into shared memory a byte at a time unless both sides are aligned alike.
    Buffer.from(this.arena, offset, length).fill(bytes)
    return [IN_MEMORY, offset, length]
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
