/** Memory for the full blocks that a task receives, which is used again once its store has let go of one. */
import { ownCopy } from '../bytes/copy.js'
import { spares } from '../bytes/spare-memory.js'
import type { Block } from './block.js'
import { BLOCK_BYTES } from './entry-buffer.js'

/** A block ends with the entry that fills it, and a trailer. */
const ROOM = BLOCK_BYTES + 2048
const LEAST_BYTES = (ROOM * 3) / 4

const lent = new WeakSet<Block>()

export function copyBlock(source: Buffer, start = 0, end = source.length): Block {
  if (end - start < LEAST_BYTES || end - start > ROOM) return ownCopy(source, start, end)
  const block = Buffer.from(spares.take(ROOM), 0, end - start)
  source.copy(block, 0, start, end)
  lent.add(block)
  return block
}

/** Takes any bytes, once nothing will read them again. */
export function releaseBlock(block: Buffer): void {
  if (lent.delete(block)) spares.give(block.buffer)
}

/** Blocks that have been deleted. An operator may still read one, until it has finished with the key that it is at. */
export class DeletedBlocks {
  private readonly blocks: Block[] = []

  /** Takes any bytes. */
  add(block: Buffer): void {
    if (this.blocks.length * ROOM < spares.mostBytes && lent.has(block)) this.blocks.push(block)
  }

  release(): void {
    for (const block of this.blocks.splice(0)) releaseBlock(block)
  }
}
