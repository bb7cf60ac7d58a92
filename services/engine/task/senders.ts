/** The near side of a shuffle: rows are packed, or combined, for the task that owns their key. */

import { Columns } from '../aggregates/columns.js'
import { firmKeyOf, type LooseKey, looseKeyOf } from '../aggregates/key-slots.js'
import { PartialTable } from '../aggregates/partial-table.js'
import { valueCheck } from '../aggregates/value-check.js'
import { joinKeyOf, type Key, keyReader, tableKeyReader } from '../keys/keys.js'
import { refusal, stepError } from '../operators/step-errors.js'
import { isTableStep, joinsTable, ownerOf, passesHeaders } from '../plan/step-queries.js'
import type { AggregateStep } from '../plan/steps.js'
import { DERIVED_LANE, type Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { inEventOrder, LATE, REMOVAL, STREAM_RECORD, TABLE_ROW, TRUNCATION } from '../runs/block.js'
import type { EntryBuffer } from '../runs/entry-buffer.js'
import { entryOrderOf } from '../tables/table-operator.js'
import { windowMath } from '../time/window-math.js'
import { isFixed } from '../time/windows.js'
import { keyChecker } from '../types/join-keys.js'
import { generate, pathCode } from '../values/codegen.js'
import { changeSender, checkAhead, groupChangeSender } from './change-senders.js'
import { liveGroupKeyChecker, type Route, type Sender, ShuffleBuffers } from './shuffle-buffers.js'
import { sortSender } from './sort-sender.js'
import { topSender } from './top-sender.js'

export function createSender(route: Route, input: number): Sender {
  const { step, kind } = route.stage
  if (step.kind === 'sort') return sortSender(step, route)
  if (step.kind === 'top' && !step.ofTable) return topSender(step, route)
  if (step.kind === 'tableAggregate') return groupChangeSender(step, route)
  if (isTableStep(step) && step.kind !== 'latest') return changeSender(step, route, input)
  return kind === 'mergeable' && step.kind === 'aggregate' ? combiner(step, route) : rowSender(route, input)
}

/** Where a bad record fails the run anyway, the aggregate's own error will do. */
function valueCheckOf({ stage: { step }, keepsBadRecords = true }: Route): ReturnType<typeof valueCheck> {
  return keepsBadRecords && step.kind === 'aggregate' ? valueCheck(step.aggregations) : undefined
}

/** A row is packed as it comes, also for the sender's own task, so that it arrives the same by either way. */
function rowSender(route: Route, input: number): Sender {
  const { stage, counts, roundOfRows } = route
  const { step, timeDependent } = stage
  const isLatest = step.kind === 'latest'
  const isTable = isLatest ? step.ofTable : input === 1 && joinsTable(step)
  // Live, a stray key is refused while its record can still be set aside. A replay leaves it to the join, on any thread.
  const checkKey = route.mode === 'live' ? keyChecker(stage, route.store) : undefined
  const checkGroupKey = liveGroupKeyChecker(route)
  const flags = input | (isTable ? TABLE_ROW : STREAM_RECORD)
  const readKey = (isLatest ? tableKeyReader : keyReader)(step.keys[input])
  const joins = isLatest || step.inputs.length > 1
  const keepsHeaders = input === 0 && passesHeaders(step)
  const limit = route.bufferBytes / step.inputs.length
  const outgoing = new ShuffleBuffers(route, isLatest ? entryOrderOf(stage) : inEventOrder)
  let buffered = 0

  const flush = (): void => {
    outgoing.flush()
    buffered = 0
  }

  const checkValues = valueCheckOf(route)
  const checkForNextStep = isLatest ? checkAhead(route) : undefined
  const checkedKey = (row: Row | null, stamp: Stamp): Key => {
    let key: Key | undefined
    try {
      key = isTable || row === null ? (stamp.key as Key) : readKey(row)
      if (joins) key = joinKeyOf(key)
      if (row === null) return key
      checkKey?.(input, key)
      checkGroupKey?.(key, isTable ? undefined : row)
      checkValues?.(row)
      checkForNextStep?.(row, key)
      return key
    } catch (error) {
      throw refusal(ownerOf(step.id), key, stamp.time, error)
    }
  }

  const send = (row: Row | null, stamp: Stamp): void => {
    if (stamp.late && timeDependent) return
    const key = checkedKey(row, stamp)
    const order = isTable && roundOfRows ? { ...stamp, time: roundOfRows() } : stamp
    let buffer: EntryBuffer
    try {
      buffer = outgoing.toOwner(key)
      const before = buffer.byteLength
      if (row !== null)
        buffer.addRow(order, key, stamp.late ? flags | LATE : flags, row, keepsHeaders ? stamp.envelope : undefined)
      else {
        buffer.open(order, key, flags | REMOVAL)
        buffer.close()
      }
      buffered += buffer.byteLength - before
    } catch (error) {
      throw refusal(ownerOf(step.id), key, stamp.time, error)
    }
    counts.recordsIn++
    if (buffer.isFullAndSorted) {
      buffered -= buffer.byteLength
      outgoing.send(buffer)
    } else if (buffered >= limit) flush()
  }

  const truncate = (stamp: Stamp): void => {
    for (let task = 0; task < route.taskCount && !(stamp.late && timeDependent); task++) {
      const buffer = outgoing.toTask(task)
      const before = buffer.byteLength
      buffer.open(stamp, '', TRUNCATION)
      buffer.close()
      buffered += buffer.byteLength - before
    }
  }

  return {
    ...{ push: send, flush, bytes: () => buffered },
    check: (row, stamp) => (stamp.late && timeDependent) || checkedKey(row, stamp),
    remove: isTable ? (stamp) => send(null, stamp) : undefined,
    truncate: isLatest ? truncate : undefined,
  }
}

/** Of several fields it gives one for each, in an array that it uses again. */
function looseKeyReader(fields: readonly string[]): (row: Row) => LooseKey | readonly LooseKey[] {
  if (fields.length === 0) return keyReader(fields)
  const parts = fields.map((field) => `looseKeyOf(${pathCode('row', field)})`)
  const code = parts.length === 1 ? parts[0] : `(${parts.map((part, at) => `key[${at}] = ${part}`).join(', ')}, key)`
  return generate({ looseKeyOf, key: [...fields] }, `return (row) => ${code}`)
}

const SIZE_CHECK_STRIDE = 256
/** One key's partial result is one entry of a block, which must fit a message. */
const LARGEST_PARTIAL_BYTES = 128 * 1024
/** When time moves on to a new pane, so many entries are sent, as a table that fits the processor's cache is much faster. */
const ENTRIES_WORTH_SENDING = 4096

function combiner(step: AggregateStep, route: Route): Sender {
  const { counts, taskCount } = route
  const { timeDependent } = route.stage
  const math = windowMath(isFixed(step.window) ? step.window : undefined)
  const table = new PartialTable(
    step.aggregations,
    taskCount,
    new Columns(step.aggregations, route.layoutsOf?.(route.stage)),
    Math.max(1, step.keys[0].length),
  )
  const { partials } = table
  const readKey = looseKeyReader(step.keys[0])
  const outgoing = new ShuffleBuffers(route)
  // Records mostly come in order, so the pane of one is usually that of the next.
  const pane = { start: Infinity, end: -Infinity, greatestEnd: -Infinity, latest: -Infinity, number: 0 }
  // A live table has no window end to go by: its changes carry the time of the latest record among them.
  const timeOf =
    step.window === undefined && (route.mode === 'live' || route.carrying) ? (): number => pane.latest : undefined

  const last = { lane: 0, seq: 0 }
  let isFull = false

  const flush = (): void => {
    try {
      table.drain((task) => outgoing.toTask(task), timeOf)
    } catch (error) {
      throw stepError(step.id, undefined, pane.latest, error)
    }
    pane.start = Infinity
    pane.latest = -Infinity
    isFull = false
    outgoing.flush()
  }

  const enterPane = (time: number): void => {
    const end = math.paneEnd(time)
    if (end > pane.greatestEnd && table.size >= ENTRIES_WORTH_SENDING) flush()
    pane.greatestEnd = Math.max(pane.greatestEnd, end)
    pane.start = math.paneStart(time)
    pane.end = end
    pane.number = table.numberOfTime(end)
  }

  const checkValues = valueCheckOf(route)
  const checkGroupKey = liveGroupKeyChecker(route)
  const checkedKey = (row: Row, { time }: Stamp): ReturnType<typeof readKey> => {
    let key: ReturnType<typeof readKey> | undefined
    try {
      key = readKey(row)
      checkGroupKey?.(key, row)
      checkValues?.(row)
      return key
    } catch (error) {
      throw refusal(step.id, key === undefined ? key : firmKeyOf(key), time, error)
    }
  }

  const push = (row: Row, stamp: Stamp): void => {
    if (stamp.late && timeDependent) return
    const { time } = stamp
    const key = checkedKey(row, stamp)
    // One record's rows go out together, or a total could show half of them.
    if (isFull && (stamp.seq !== last.seq || stamp.lane !== last.lane || stamp.lane >= DERIVED_LANE)) flush()
    if (!(time >= pane.start && time < pane.end)) enterPane(time)
    if (time > pane.latest) pane.latest = time
    try {
      partials.add(table.slotOf(pane.number, key), row, stamp)
    } catch (error) {
      throw stepError(step.id, firmKeyOf(key), time, error)
    }
    if (++counts.recordsIn % SIZE_CHECK_STRIDE === 0 && table.byteEstimate >= route.bufferBytes) {
      isFull = true
      last.lane = stamp.lane
      last.seq = stamp.seq
    }
    if (partials.largestSlot >= LARGEST_PARTIAL_BYTES) flush()
  }

  const check: Sender['check'] = (row, stamp) => (stamp.late && timeDependent) || checkedKey(row, stamp)
  return { push, check, flush, bytes: () => table.byteEstimate }
}
