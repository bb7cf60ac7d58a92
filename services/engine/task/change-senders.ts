/** The near side of the shuffle before a step that follows a table's changes. */

import { Columns } from '../aggregates/columns.js'
import type { TableColumn } from '../aggregates/table-columns.js'
import { valueCheck } from '../aggregates/value-check.js'
import { BadValueError } from '../diagnostics/errors.js'
import {
  holdsNull,
  joinKeyOf,
  type Key,
  keyOfValue,
  keyOfValues,
  keyReader,
  textOfKey,
  valuesOfKey,
} from '../keys/keys.js'
import { refusal, stepError } from '../operators/step-errors.js'
import { stagesAfter } from '../plan/plan.js'
import { isTableStep, ownerOf } from '../plan/step-queries.js'
import type { TableAggregateStep, TableJoinStep, TableStep } from '../plan/steps.js'
import { Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import type { Group } from '../tables/aggregate.js'
import { BOTH_ROWS, LEFT_IS_COMING, NEW_LEFT, NEW_ROW, OLD_LEFT, OLD_ROW, RIGHT } from '../tables/change-entries.js'
import { rankChecker } from '../tables/ranking.js'
import { entryOrderOf } from '../tables/table-operator.js'
import { keyChecker, meetingKeys } from '../types/join-keys.js'
import { encodeValue, writeValue } from '../values/codec.js'
import { fieldReader } from '../values/codegen.js'
import { sameValue } from '../values/equality.js'
import { PLAIN_SHAPE, shapeOf } from '../values/row-shape.js'
import { liveGroupKeyChecker, type Route, type Sender, ShuffleBuffers } from './shuffle-buffers.js'

/** Gives the key by which a row is sent, from the row and its own key. It throws BadValueError for one that the step cannot take. */
type ReadKey = (row: Row, own: Key) => Key

function checkedKeyReader(route: Route, input: number): ReadKey {
  const { stage, store } = route
  const step = stage.step as TableStep
  if (step.kind === 'tableJoin') return matchReader(step, input, keyChecker(stage, store))
  if (step.kind === 'rekey') return (_, own) => own
  const read = keyReader(step.keys[0])
  const checkGroupKey = liveGroupKeyChecker(route)
  const check =
    step.kind === 'top'
      ? rankChecker(step, stage.rowTypes)
      : step.kind === 'tableAggregate'
        ? valueCheck(step.aggregations)
        : undefined
  return (row) => {
    if (step.kind === 'top' && row.rank !== undefined)
      throw new BadValueError('is the field that top adds. Give it another name with a map before the step', 'rank')
    check?.(row)
    const key = read(row)
    checkGroupKey?.(key, row)
    return key
  }
}

function matchReader(
  { keys, inputKeys, onKey }: TableJoinStep,
  input: number,
  check: ReturnType<typeof keyChecker>,
): ReadKey {
  const readers = keys[input].map((field): ((row: Row, own: Key) => unknown) => {
    const read = fieldReader(field)
    const place = inputKeys[input].indexOf(field)
    if (place < 0) return read
    return (row, own) => {
      const [value, kept] = [read(row), valuesOfKey(own)[place]]
      if (value === undefined) return kept
      if (
        !onKey[input] ||
        value === kept ||
        textOfKey(joinKeyOf(keyOfValue(value))) === textOfKey(joinKeyOf(keyOfValue(kept)))
      )
        return value
      throw new BadValueError(
        "is the table's key, and a function has changed it. Give the new value another name",
        field,
      )
    }
  })
  const [only] = readers
  return (row, own) => {
    const key = joinKeyOf(
      readers.length === 1 ? keyOfValue(only(row, own)) : keyOfValues(readers.map((read) => read(row, own))),
    )
    check?.(input, key)
    return key
  }
}

/** A `latest` step refuses what the table step right after it would, while the row's record can still be set aside. */
export function checkAhead(route: Route): ReadKey | undefined {
  const { plan, stage, keepsBadRecords = true } = route
  const next = stagesAfter(plan, stage.id).find(({ step }) => isTableStep(step) && step.inputs.includes(stage.id))
  if (next === undefined || !keepsBadRecords || ownerOf(next.id) !== ownerOf(stage.id)) return undefined
  return checkedKeyReader({ ...route, stage: next }, next.step.inputs.indexOf(stage.id))
}

export function refusing(route: Route, input: number): (row: Row, stamp: Stamp) => Key {
  const read = checkedKeyReader(route, input)
  return (row, { key, time }) => {
    try {
      return read(row, key as Key)
    } catch (error) {
      throw refusal(ownerOf(route.stage.id), key, time, error)
    }
  }
}

/** For a step that takes whole rows. An old row and a new one go as one entry if they have one key, and one turn. */
export function changeSender(step: TableStep, route: Route, input: number): Sender {
  const { stage, counts } = route
  const keyOf = refusing(route, input)
  const outgoing = new ShuffleBuffers(route, entryOrderOf(stage))
  const meetingKey = route.index < 0 ? meetingKeys(stage) : undefined
  const isLeft = step.kind === 'tableJoin' && input === 0
  const announces = isLeft && step.gives.right
  const limit = route.bufferBytes / step.inputs.length
  const order = new Stamp()
  let shape = PLAIN_SHAPE
  let buffered = 0
  let old: Row | undefined
  let oldKey: Key = ''

  const add = (key: Key, turn: number, before: Row | undefined, after: Row | undefined): void => {
    const buffer = outgoing.toOwner(meetingKey?.(key) ?? key)
    const start = buffer.byteLength
    order.lane = turn
    order.seq = after === undefined ? OLD_ROW : before === undefined ? NEW_ROW : BOTH_ROWS
    const first = before ?? after
    if (first !== undefined) shape = shapeOf(first, shape)
    const shared = before && after && shapeOf(after, shape) !== shape ? PLAIN_SHAPE : shape
    const out = buffer.open(order, key, 0, shared)
    try {
      if (before !== undefined) shared.write(out, before)
      if (after !== undefined) shared.write(out, after)
    } catch (error) {
      throw stepError(ownerOf(step.id), key, order.time, error)
    }
    buffer.close()
    buffered += buffer.byteLength - start
  }

  const flush = (): void => {
    outgoing.flush()
    buffered = 0
  }

  const sendOld = (): void => {
    if (old !== undefined) add(oldKey, isLeft ? OLD_LEFT : RIGHT, old, undefined)
    old = undefined
  }

  return {
    push(row, stamp) {
      const key = keyOf(row, stamp)
      order.time = stamp.time
      order.rest = step.kind === 'rekey' ? '' : (stamp.key as Key)
      if (stamp.weight < 0) {
        old = row
        oldKey = key
        return
      }
      counts.recordsIn++
      if (old !== undefined && oldKey === key && sameValue(old, row)) old = undefined
      else {
        if (isLeft || oldKey !== key) sendOld()
        if (announces && !holdsNull(key)) add(key, LEFT_IS_COMING, undefined, undefined)
        add(key, isLeft ? NEW_LEFT : RIGHT, old, row)
        old = undefined
      }
    },
    check(row, stamp) {
      keyOf(row, stamp)
      encodeValue({ ...row })
    },
    endChange() {
      sendOld()
      if (buffered >= limit) flush()
    },
    flush,
    bytes: () => buffered,
  }
}

/** About what a group's change takes in memory, and what each row adds to a column that grows. */
const GROUP_BYTES = 400
const ITEM_BYTES = 200
/** A group's change is one entry of a block, which must fit a message. */
const MOST_ROWS_IN_AN_ENTRY = 32

/** For an aggregate: a moment's changes are combined by group. */
export function groupChangeSender(step: TableAggregateStep, route: Route): Sender {
  const { stage, counts } = route
  const keyOf = refusing(route, 0)
  const outgoing = new ShuffleBuffers(route, entryOrderOf(stage))
  const { present } = new Columns(step.aggregations, route.layoutsOf?.(stage))
  const columns = step.aggregations.map(({ field, where, onTable }, at) => ({
    id: present[at].id,
    read: field === undefined ? undefined : fieldReader(field),
    where,
    column: onTable as TableColumn,
  }))
  const growing = columns.filter(({ column }) => column.grows).length
  const newRowsFirst = columns.some(({ column }) => column.needsNewRowsFirst)
  type Gathered = { readonly change: Group; rows: number; time: number }
  /** By their turn. */
  const gathered = [new Map<Key, Gathered>(), new Map<Key, Gathered>()]
  const order = Object.assign(new Stamp(), { seq: 0 })
  let moment = Number.NaN
  let buffered = 0

  const pack = (key: Key, turn: number, { change, time }: Gathered): void => {
    const buffer = outgoing.toOwner(key)
    order.time = time
    order.lane = turn
    writeValue(buffer.open(order, key, 0), change)
    buffer.close()
  }
  const packAll = (): void => {
    for (const [turn, groups] of gathered.entries()) {
      for (const [key, group] of groups) pack(key, turn, group)
      groups.clear()
    }
  }
  const flush = (): void => {
    packAll()
    outgoing.flush()
    buffered = 0
  }

  const push = (row: Row, stamp: Stamp): void => {
    const key = keyOf(row, stamp)
    const { weight, time } = stamp
    if (step.inEventTime && time !== moment) packAll()
    moment = time
    const turn = newRowsFirst && weight < 0 ? 1 : 0
    let group = gathered[turn].get(key)
    if (group === undefined) {
      group = { change: [0, []], rows: 0, time }
      for (const { id, column } of columns) group.change[1][id] = column.noChange()
      gathered[turn].set(key, group)
      buffered += GROUP_BYTES
    }
    const [, changes] = group.change
    group.change[0] += weight
    if (time > group.time) group.time = time
    try {
      for (const { id, read, where, column } of columns) {
        const value = read === undefined ? row : read(row)
        if (value !== null && value !== undefined && (where === undefined || where(row)))
          changes[id] = column.note(changes[id], value, weight, stamp.key as Key)
      }
    } catch (error) {
      throw stepError(ownerOf(step.id), key, time, error)
    }
    if (weight > 0) counts.recordsIn++
    buffered += growing * ITEM_BYTES
    if (growing === 0 || ++group.rows < MOST_ROWS_IN_AN_ENTRY) return
    pack(key, turn, group)
    gathered[turn].delete(key)
  }

  const endChange = (): void => {
    if (buffered >= route.bufferBytes) flush()
  }
  return { push, check: keyOf, endChange, flush, bytes: () => buffered }
}
