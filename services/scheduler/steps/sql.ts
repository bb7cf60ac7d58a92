/** One attempt at a SQL step: its rows go to the user's code in blocks. With `resumeBy`, each block's end is recorded. */

import { inParallel } from '../../engine/concurrency/in-parallel.js'
import { messageOf, TidemarkError } from '../../engine/diagnostics/errors.js'
import type { Row } from '../../engine/records/schema.js'
import { connectionUrl, dialectOf } from '../../formats/sql/connection.js'
import { checkWhole } from '../builder/checks.js'
import type { ActionOf, AnyParams, BlockTotals, StepContext } from '../builder/types.js'
import type { Result, RunScope } from '../run/scope.js'
import { given } from '../run/step-context.js'
import { BlockContexts } from './block-context.js'
import {
  type BlockProgress,
  isSameKey,
  type KeyRange,
  KeyRanges,
  keyOf,
  queryWithin,
  type RangeKey,
} from './key-ranges.js'

interface Block {
  readonly rows: Row[]
  /** Without a key it has only `firstRow`. */
  readonly range: KeyRange
}

type Read = (query: string, values: readonly unknown[]) => AsyncIterable<Row[]>

const NOTHING: BlockTotals = { rows: 0, blocks: 0, failedRows: 0, failedBlocks: 0 }

export async function runQuery(
  action: ActionOf<'sql'>,
  step: StepContext<AnyParams>,
  { setting, journal }: RunScope,
  name: string,
): Promise<Result> {
  const size = checkWhole('blockSize', given(action.blockSize, step) ?? 100, 1, 1_000_000)
  const parallel = checkWhole('parallel', given(action.parallel, step) ?? 1, 1, 1000)
  const allowed = given(action.maxFailedBlocks, step) ?? 0
  if (allowed !== Number.POSITIVE_INFINITY) checkWhole('maxFailedBlocks', allowed, 0, Number.MAX_SAFE_INTEGER)
  const [connection, values] = [given(action.connection, step), given(action.values, step) ?? []]
  const read: Read = async function* (query, bound) {
    yield* setting.databases.stream(connection, query, bound, step.signal)
    // A stop closes the connection, which must not pass for the end of the rows.
    step.signal.throwIfAborted()
  }

  const column = action.resumeBy
  const { blocks: stored, failures: round = 0 } = journal.get(name).progress
  const before = stored && resumed(stored, column, round)
  const ranges = new KeyRanges(before?.left ?? [{ firstRow: 1 }], before?.failed ?? [])
  const contexts = new BlockContexts(step, setting.secrets, before?.counts)
  const totals = { ...NOTHING }
  function add(amounts: Partial<BlockTotals>): void {
    for (const [total, amount] of Object.entries(amounts).filter(([, amount]) => amount > 0)) {
      totals[total as keyof BlockTotals] += amount
      step.count(total, amount)
    }
  }
  async function record(): Promise<void> {
    if (column === undefined) return
    const counts = contexts.snapshot()
    journal.advance(name, { blocks: { column, round, totals: { ...totals }, counts, ...ranges.snapshot() } })
    await journal.save()
  }

  /** A function that ignores a stop is given up after a while, and must not then write over a later attempt. */
  function isLeftBehind(): boolean {
    const { status, attempts } = journal.get(name)
    return status !== 'running' || attempts !== step.attempt
  }

  let firstError: string | undefined
  async function workOn({ rows, range }: Block): Promise<void> {
    step.signal.throwIfAborted()
    const { length } = rows
    const { firstRow } = range
    const { context, keep } = contexts.open()
    let failed = false
    try {
      await action.onBlock(rows, context)
    } catch (error) {
      step.signal.throwIfAborted()
      failed = true
      firstError ??= messageOf(error)
      step.log(`The block of rows ${firstRow} to ${firstRow + length - 1} failed: ${messageOf(error)}`)
      await journal.saveFailedBlock({
        step: name,
        attempt: step.attempt,
        firstRow,
        rows: length,
        error: messageOf(error),
      })
      await action.onBlockError?.(error, rows, context)
    }
    // A block that was finished in spite of a stop is recorded, or its work would be done twice.
    if (contexts.hasReadSignal || isLeftBehind()) step.signal.throwIfAborted()
    keep(failed ? 'failed' : 'done')
    add({ rows: length, blocks: 1, failedRows: failed ? length : 0, failedBlocks: Number(failed) })
    if (column !== undefined) ranges.end(range, failed)
    await record()
  }

  if (before) {
    add(before.totals)
    step.log(`Going on from ${totals.blocks} blocks that have ended`)
  } else {
    const { context, keep } = contexts.open()
    await action.beforeBlocks?.(context)
    if (contexts.hasReadSignal || isLeftBehind()) step.signal.throwIfAborted()
    keep('done')
  }
  await record()
  const dialect = dialectOf(connectionUrl(connection) ?? connection)
  const blocks =
    column === undefined
      ? plainBlocks(read(action.query, values), size)
      : keyedBlocks(ranges, column, size, (range) => read(...queryWithin(action.query, values, column, range, dialect)))
  await inParallel(blocks, parallel, workOn)
  step.signal.throwIfAborted()
  await record()

  const error = `${totals.failedBlocks} of ${totals.blocks} blocks failed${firstError ? `, the first with: ${firstError}` : '.'}`
  if (totals.failedBlocks > allowed) throw new TidemarkError(error)
  await action.afterBlocks?.({ ...totals }, step)
  return totals.failedBlocks === 0
    ? { status: 'succeeded', output: totals }
    : { status: 'partial', output: totals, error }
}

/** After a crash the failed blocks stay failed. A retry or a rerun takes them again. */
function resumed(stored: BlockProgress, column: string | undefined, round: number): BlockProgress {
  if (stored.column !== column) {
    throw new TidemarkError(
      `Part of it was done by the column ${stored.column}. Give that as resumeBy again, or rerun all steps.`,
    )
  }
  if (stored.round === round) return stored
  const { rows, blocks, failedRows, failedBlocks } = stored.totals
  const totals = { ...NOTHING, rows: rows - failedRows, blocks: blocks - failedBlocks }
  const counts = stored.counts && { ...stored.counts, failed: [] }
  return { ...stored, totals, counts, left: [...stored.failed, ...stored.left], failed: [] }
}

async function* inBlocks<R>(batches: AsyncIterable<readonly R[]>, size: number): AsyncGenerator<R[]> {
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

async function* plainBlocks(batches: AsyncIterable<Row[]>, size: number): AsyncGenerator<Block> {
  let firstRow = 1
  for await (const rows of inBlocks(batches, size)) {
    const range = { firstRow }
    firstRow += rows.length
    yield { rows, range }
  }
}

async function* keyedBlocks(
  ranges: KeyRanges,
  column: string,
  size: number,
  read: (range: KeyRange) => AsyncIterable<Row[]>,
): AsyncGenerator<Block> {
  for (; ranges.untaken.length > 0; ranges.untaken.shift()) {
    for await (const rows of inBlocks(withUniqueKeys(read(ranges.untaken[0]), column), size)) {
      yield { rows, range: ranges.take(rows.length, keyOf(rows[rows.length - 1], column)) }
    }
  }
}

/** A row is given only once the next is known to differ, as resuming after its key would pass over its twin. */
async function* withUniqueKeys(batches: AsyncIterable<Row[]>, column: string): AsyncGenerator<Row[]> {
  let last: RangeKey | undefined
  let held: Row[] = []
  for await (const batch of batches) {
    for (const row of batch) {
      const key = keyOf(row, column)
      if (isSameKey(key, last))
        throw new TidemarkError(`resumeBy needs a unique column, and two rows have the same ${column}.`)
      last = key
    }
    yield [...held, ...batch.slice(0, -1)]
    held = batch.slice(-1)
  }
  yield held
}
