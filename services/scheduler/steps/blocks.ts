/** Hands a query's rows to the user's code in blocks, holding only the blocks that are being worked on. */
import { messageOf } from '../../engine/errors.js'
import type { BlockHooks, BlockTotals, StepContext } from '../types.js'

export interface BlockWork<R, P> extends BlockHooks<R, P> {
  readonly size: number
  readonly parallel: number
  recordFailure(block: { firstRow: number; rows: number; error: string }): Promise<void>
}

export async function workInBlocks<R, P>(
  batches: AsyncIterable<readonly R[]>,
  work: BlockWork<R, P>,
  step: StepContext<P>,
): Promise<BlockTotals> {
  const totals = { rows: 0, blocks: 0, failedRows: 0, failedBlocks: 0 }
  const add = (name: keyof BlockTotals, amount: number): void => {
    totals[name] += amount
    step.count(name, amount)
  }
  const fatal: unknown[] = []

  async function workOn(rows: R[]): Promise<void> {
    const size = rows.length
    const firstRow = totals.rows + 1
    add('rows', size)
    add('blocks', 1)
    try {
      await work.onBlock(rows, step)
    } catch (error) {
      step.signal.throwIfAborted()
      add('failedRows', size)
      add('failedBlocks', 1)
      step.log(`The block of rows ${firstRow} to ${firstRow + size - 1} failed: ${messageOf(error)}`)
      await work.recordFailure({ firstRow, rows: size, error: messageOf(error) })
      await work.onBlockError?.(error, rows, step)
    }
  }

  // Each lane takes the next block from the one generator, which serves them in turn and closes when any lane throws.
  const blocks = regroup(batches, work.size)
  async function lane(): Promise<void> {
    for await (const rows of blocks) {
      step.signal.throwIfAborted()
      await workOn(rows)
    }
  }

  await work.beforeBlocks?.(step)
  await Promise.all(Array.from({ length: work.parallel }, () => lane().catch((error) => fatal.push(error))))
  if (fatal.length > 0) throw fatal[0]
  await work.afterBlocks?.({ ...totals }, step)
  return totals
}

async function* regroup<R>(batches: AsyncIterable<readonly R[]>, size: number): AsyncGenerator<R[]> {
  let block: R[] = []
  for await (const batch of batches) {
    for (const row of batch) {
      if (block.push(row) < size) continue
      yield block
      block = []
    }
  }
  if (block.length > 0) yield block
}
