/**
 * Joins two tables. Both sides' rows are kept under the key that they are joined on, and a change to one side is paired with the
 * other side's rows as it reads them, so a key with a million rows needs no more memory than one with two.
 */
import { holdsNull, joinKeyOf, type Key, keyOfValues, valuesOfKey } from '../keys/keys.js'
import { type JoinRows, joinRows } from '../operators/join-rows.js'
import type { OperatorContext, PlacedRow } from '../operators/operator.js'
import type { TableJoinStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import type { EntryCursor } from '../runs/block.js'
import { entryKey, pastPrefix, splitEntryKey } from '../state/entry-keys.js'
import type { SortedTable } from '../state/store.js'
import { type CheckKey, keyChecker } from '../types/join-keys.js'
import { LEFT_IS_COMING, NEW_LEFT, NEW_ROW, OLD_LEFT, OLD_ROW, RIGHT } from './change-entries.js'
import { PackedRows, unpack } from './packed-rows.js'
import type { TableLogic, TableScope } from './table-operator.js'

type Keyed = readonly [key: Key, row: Row]

interface Work {
  /** Whether each side had rows before this moment, and has rows after it. The left's is known only where it matters. */
  readonly hadLeft: boolean
  readonly hadRight: boolean
  hasLeft: boolean
  hasRight: boolean
  /** How many of the stages between turns are done. */
  done: number
  /** The row's key from which a paused scan goes on. */
  from: Key
}

/** So many right rows of a key are read once, and not for each left row. */
const FEW_ROWS = 64

class Side {
  constructor(
    private readonly table: SortedTable,
    private readonly packed: PackedRows,
    private readonly isOnKey: boolean,
  ) {}

  *rows(key: Key, from: Key = ''): Generator<Keyed> {
    const start = entryKey(key, '')
    if (this.isOnKey) {
      const reader = this.table.read(start)
      if (reader !== undefined) yield [key, unpack(this.packed.read(reader))]
      return
    }
    for (const [name, reader] of this.table.scan({ from: start + from, until: pastPrefix(start) }))
      yield [name.slice(start.length), unpack(this.packed.read(reader))]
  }

  /** Every row from an entry's name on, with that name and the key that it is joined on. */
  *all(from: string): Generator<[name: string, key: Key, keyed: Keyed]> {
    for (const [name, reader] of this.table.scan({ from })) {
      const [key, own] = splitEntryKey(name)
      yield [name, key, [this.isOnKey ? key : own, unpack(this.packed.read(reader))]]
    }
  }

  has(key: Key): boolean {
    return !this.rows(key).next().done
  }

  /** The entry's new row begins at `start`. */
  apply({ key, rest, seq, shape, reader, end }: EntryCursor, start: number): void {
    const name = entryKey(key, this.isOnKey ? '' : rest)
    if (seq === OLD_ROW) this.table.delete(name, name.length + end - start)
    else this.table.write(name, { shape, reader, start, end }, this.packed.write)
  }
}

export class TableJoin implements TableLogic<Work> {
  readonly canPause = true
  private readonly left: Side
  private readonly right: Side
  private readonly joined: JoinRows
  /** The two sides' senders may be different tasks, each of which has seen only its own. */
  private readonly checkKey: CheckKey | undefined
  /** The key's right rows if they are few, null if they are not, and undefined until that is known. */
  private fewRights: Keyed[] | null | undefined

  constructor(
    private readonly step: TableJoinStep,
    { state, stage }: OperatorContext,
    private readonly scope: TableScope,
  ) {
    const packed = new PackedRows(state)
    this.left = new Side(state.packed('left', 'maps'), packed, step.onKey[0])
    this.right = new Side(state.packed('right', 'maps'), packed, step.onKey[1])
    this.joined = joinRows(step)
    this.checkKey = keyChecker(stage, { note: (_, name) => state.note(name) })
  }

  begin(): Work {
    const { key, isOnlyMoment } = this.scope
    this.fewRights = isOnlyMoment || holdsNull(key) ? [] : undefined
    const hadRight = this.rights()?.length !== 0
    const hadLeft = this.step.gives.right && !isOnlyMoment && !holdsNull(key) && this.left.has(key)
    return { hadLeft, hadRight, hasLeft: false, hasRight: hadRight, done: 0, from: '' }
  }

  take(work: Work, entry: EntryCursor): boolean {
    const { lane: turn, key, seq, rest, shape, reader } = entry
    if (turn === LEFT_IS_COMING) {
      work.hasLeft = true
      return true
    }
    if (!this.prepareFor(turn, work)) return false
    if (seq !== OLD_ROW) this.checkKey?.(Number(turn === RIGHT), key)
    const first = reader.at
    const before = seq === NEW_ROW ? null : shape.read(reader)
    const start = seq === OLD_ROW ? first : reader.at
    const after = seq === OLD_ROW ? null : shape.read(reader)
    const { gives } = this.step
    const isAlone = holdsNull(key)
    if (turn === RIGHT) {
      const pairs = gives.matches && !isAlone && !this.scope.isOnlyMoment
      if (
        pairs &&
        !this.each(work, this.left, ([leftKey, left]) => this.emit(left, left, leftKey, before, after, rest))
      )
        return false
      if (gives.right && !work.hadLeft && !work.hasLeft) this.emitRightOnly(before, after, rest)
      if (!isAlone || (gives.right && !this.scope.isOnlyMoment)) this.right.apply(entry, start)
      this.fewRights = isAlone ? [] : undefined
      return true
    }
    if (turn === OLD_LEFT ? work.hadRight : work.hasRight) {
      const pair = ([rightKey, right]: Keyed): void =>
        this.emit(before, after, rest, before && right, after && right, rightKey)
      const few = gives.matches ? this.rights() : []
      if (few !== null && work.from === '') for (const each of few) pair(each)
      else if (!this.each(work, this.right, pair)) return false
    } else if (gives.left) this.emitLeftOnly(before, after, rest)
    if ((!isAlone || gives.left) && !this.scope.isOnlyMoment) this.left.apply(entry, start)
    return true
  }

  end(work: Work): boolean {
    return this.prepareFor(NEW_LEFT, work)
  }

  /** When a key gains its first row of one side or loses its last, the other side's rows cease or begin to be unmatched. */
  private prepareFor(turn: number, work: Work): boolean {
    const { gives } = this.step
    const { key, isOnlyMoment } = this.scope
    if (turn >= RIGHT && work.done === 0) {
      if (gives.right && work.hadLeft) work.hasLeft ||= this.left.has(key)
      const gains = gives.right && !work.hadLeft && work.hasLeft
      if (gains && !this.each(work, this.right, ([rightKey, row]) => this.emitRightOnly(row, null, rightKey)))
        return false
      work.done++
    }
    if (turn >= NEW_LEFT && work.done === 1) {
      const loses = work.hadLeft && !work.hasLeft
      if (loses && !this.each(work, this.right, ([rightKey, row]) => this.emitRightOnly(null, row, rightKey)))
        return false
      work.hasRight = this.rights()?.length !== 0
      work.done++
    }
    if (turn >= NEW_LEFT && work.done === 2) {
      const { hadRight, hasRight } = work
      const flip = ([leftKey, row]: Keyed): void =>
        this.emitLeftOnly(hasRight ? row : null, hasRight ? null : row, leftKey)
      if (gives.left && hadRight !== hasRight && !isOnlyMoment && !this.each(work, this.left, flip)) return false
      work.done++
    }
    return true
  }

  private rights(): Keyed[] | null {
    if (this.fewRights !== undefined) return this.fewRights
    const rows: Keyed[] = []
    for (const row of this.right.rows(this.scope.key)) if (rows.push(row) > FEW_ROWS) break
    this.fewRights = rows.length > FEW_ROWS ? null : rows
    return this.fewRights
  }

  /** Gives false if it has paused. It always gets on by a row. */
  private each(work: Work, side: Side, visit: (row: Keyed) => void): boolean {
    let count = 0
    for (const row of side.rows(this.scope.key, work.from)) {
      if (count++ > 0 && this.scope.mustPause()) {
        work.from = row[0]
        return false
      }
      visit(row)
    }
    work.from = ''
    return true
  }

  private emit(
    oldLeft: Row | null,
    newLeft: Row | null,
    leftKey: Key,
    oldRight: Row | null,
    newRight: Row | null,
    rightKey: Key,
  ): void {
    const { pair } = this.joined
    this.scope.emit(
      oldLeft && oldRight && pair(oldLeft, oldRight),
      newLeft && newRight && pair(newLeft, newRight),
      this.keyOf(this.scope.key, leftKey, rightKey),
    )
  }

  private emitLeftOnly(before: Row | null, after: Row | null, leftKey: Key): void {
    const { pair } = this.joined
    this.scope.emit(
      before && pair(before, null),
      after && pair(after, null),
      this.keyOf(this.scope.key, leftKey, undefined),
    )
  }

  private emitRightOnly(before: Row | null, after: Row | null, rightKey: Key): void {
    const { key } = this.scope
    const rowOf = (right: Row | null): Row | null => right && this.joined.rightOnly(right, valuesOfKey(key))
    this.scope.emit(rowOf(before), rowOf(after), this.keyOf(key, undefined, rightKey))
  }

  private keyOf(key: Key, left: Key | undefined, right: Key | undefined): Key {
    const { keyedBy, inputKeys, onKey } = this.step
    if (keyedBy === 'left') return left as Key
    if (keyedBy === 'match' && !holdsNull(key)) return key
    // A null matches nothing, so each side can have a row with it, and one more value tells the two apart.
    if (keyedBy === 'match') {
      const values = valuesOfKey((left ?? right) as Key)
      const isPlain = left !== undefined && values.length === inputKeys[0].length
      return isPlain ? key : keyOfValues([...values, left === undefined ? 'right' : 'left'])
    }
    const parts = [left, right !== undefined && onKey[1] && !holdsNull(key) ? key : right]
    const values = parts.flatMap((part, side) =>
      part === undefined ? inputKeys[side].map(() => null) : valuesOfKey(part),
    )
    return keyOfValues(left === undefined && values.every((value) => value === null) ? [...values, 'right'] : values)
  }

  /** A place is a side and the name of one of its entries. */
  *list(from: string): Generator<PlacedRow> {
    const { left, right, joined } = this
    const { gives } = this.step
    const isPastLeft = from.startsWith('r')
    for (const [name, key, [leftKey, row]] of isPastLeft ? [] : left.all(from.slice(1))) {
      let isMatched = false
      for (const [rightKey, match] of holdsNull(key) ? [] : right.rows(key)) {
        isMatched = true
        if (!gives.matches) break
        yield [`l${name}`, this.keyOf(key, leftKey, rightKey), joined.pair(row, match)]
      }
      if (gives.left && !isMatched) yield [`l${name}`, this.keyOf(key, leftKey, undefined), joined.pair(row, null)]
    }
    for (const [name, key, [rightKey, row]] of gives.right ? right.all(isPastLeft ? from.slice(1) : '') : []) {
      if (holdsNull(key) || !left.has(key))
        yield [`r${name}`, this.keyOf(key, undefined, rightKey), joined.rightOnly(row, valuesOfKey(key))]
    }
  }

  inspect(key: Key): unknown[] {
    const rowsOf = (side: Side): Row[] => Array.from(side.rows(joinKeyOf(key)), ([, row]) => row)
    return [...rowsOf(this.left).map((left) => ({ left })), ...rowsOf(this.right).map((right) => ({ right }))]
  }
}
