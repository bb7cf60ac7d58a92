/** Compares a sink's rows with a replay's, by sorting both together by key, time and text. Memory is bounded. */
import { setImmediate as nextTurn } from 'node:timers/promises'
import { Sorter } from '../batch/merge-blocks.js'
import { sortableNumber, sortableText } from '../engine/keys/sortable.js'
import type { EntryCursor } from '../engine/runs/block.js'
import { readValue, writeValue } from '../engine/values/codec.js'
import type { Spill } from '../store/spill.js'
import type { AuditScope, ComparisonMode } from './scope.js'

export interface SinkRow {
  /** Its bytes, one to a character. */
  readonly key: string | null
  /** Undefined for a record with no time header. */
  readonly time: number | undefined
  /** Null for a tombstone. */
  readonly text: string | null
}

interface Place {
  readonly partition: number
  readonly offset: number
  readonly timestamp: number
}

export interface Fault {
  readonly time: number | null
  readonly key: string | null
  /** The replay's row and the sink's, as JSON. */
  readonly expected?: string
  readonly found?: string
  readonly partition?: number
  readonly offset?: number
}

type FaultKind = 'missing' | 'extra' | 'different'

export type ComparisonOutcome = { readonly agreed: number } & Record<
  FaultKind,
  { count: number; readonly first: Fault[] }
>

interface Rules extends AuditScope {
  readonly excusesMissing: 'never' | 'beforeFirstOfKey' | 'always'
}

/** A row of the sink has a place. One of the replay is due, or may just as well not have been written yet. */
interface Entry extends SinkRow {
  readonly time: number
  readonly place: Place | undefined
  readonly isDue: boolean
}

const FIRST_SHOWN = 5

export class RowComparison {
  private readonly sorter: Sorter
  private readonly outcome = {
    agreed: 0,
    missing: { count: 0, first: [] as Fault[] },
    extra: { count: 0, first: [] as Fault[] },
    different: { count: 0, first: [] as Fault[] },
  }
  private expectedCount = 0

  constructor(
    readonly way: ComparisonMode,
    spill: Spill,
  ) {
    this.sorter = new Sorter(spill)
  }

  addActual(row: SinkRow, place: Place): void {
    if (row.time === undefined) this.note('extra', 1, undefined, { ...row, place })
    else this.add({ ...row, time: row.time, place, isDue: false }, place.partition + 1, place.offset)
  }

  addExpected(row: SinkRow & { readonly time: number }, isDue: boolean): void {
    this.add({ ...row, place: undefined, isDue }, 0, this.expectedCount++)
  }

  /** A group's rows come by their text where all count, and as they were written where the last does. */
  private add({ key, time, text, place, isDue }: Entry, lane: number, seq: number): void {
    const group = sortableText(key === null ? '' : `k${key}`) + (this.way === 'table' ? '' : sortableNumber(time))
    const order = { time: 0, rest: text ?? '', ...(this.way === 'rows' ? { lane: 0, seq: 0 } : { lane, seq }) }
    writeValue(this.sorter.entries.open(order, group, 0), [key, time, text === null, isDue, place ?? null])
    this.sorter.close()
  }

  async run(rules: Rules, signal: AbortSignal): Promise<ComparisonOutcome> {
    if (rules.unchecked !== undefined) return this.outcome
    let id: string | undefined
    let group: Group | undefined
    let keyWithRows: string | null | undefined
    const close = (): void => {
      if (group === undefined) return
      const { agreed, missing, extra, expected, found } = group.close()
      const { key } = (expected ?? found ?? {}) as Partial<Entry>
      const isExcused = rules.excusesMissing === 'always' || (rules.excusesMissing !== 'never' && key !== keyWithRows)
      const different = rules.excusesExtra ? 0 : Math.min(missing, extra)
      this.outcome.agreed += agreed
      this.note('different', different, expected, found)
      this.note('missing', isExcused ? 0 : missing - different, expected, undefined)
      this.note('extra', rules.excusesExtra ? 0 : extra - different, undefined, found)
    }
    const visit = (cursor: EntryCursor): void => {
      const [key, time, isTombstone, isDue, place] = readValue(cursor.reader) as [
        string | null,
        number,
        boolean,
        boolean,
        Place | null,
      ]
      if (time < rules.from || (this.way === 'early' && time >= rules.until)) return
      if (cursor.key !== id) {
        close()
        id = cursor.key
        group = this.way === 'rows' ? new EveryRow() : new LastRow()
      }
      group?.add({ key, time, text: isTombstone ? null : cursor.rest, isDue, place: place ?? undefined })
      if (place) keyWithRows = key
    }
    await this.sorter.drain(visit, () => nextTurn(undefined, { signal }))
    close()
    return this.outcome
  }

  private note(kind: FaultKind, count: number, expected?: Entry, found?: SinkRow & Pick<Entry, 'place'>): void {
    const row = expected ?? found
    if (count === 0 || row === undefined) return
    const { first } = this.outcome[kind]
    this.outcome[kind].count += count
    first.push({
      time: row.time ?? null,
      key: row.key && Buffer.from(row.key, 'latin1').toString(),
      expected: expected && (expected.text ?? 'null'),
      found: found && (found.text ?? 'null'),
      partition: found?.place?.partition,
      offset: found?.place?.offset,
    })
    first.sort((a, b) => (a.time ?? -Number.MAX_VALUE) - (b.time ?? -Number.MAX_VALUE)).splice(FIRST_SHOWN)
  }
}

interface Tally {
  agreed: number
  missing: number
  extra: number
  /** The first that is missing, and the first that is extra. */
  expected?: Entry
  found?: Entry
}

interface Group {
  add(entry: Entry): void
  close(): Tally
}

class EveryRow implements Group {
  private readonly tally: Tally = { agreed: 0, missing: 0, extra: 0 }
  private same:
    | { text: string | null; due: number; allowed: number; actual: number; expected?: Entry; found?: Entry }
    | undefined

  add(entry: Entry): void {
    if (this.same?.text !== entry.text) this.close()
    this.same ??= { text: entry.text, due: 0, allowed: 0, actual: 0 }
    const { same } = this
    if (entry.place) {
      same.actual++
      if (entry.place.offset > (same.found?.place?.offset ?? -1)) same.found = entry
    } else {
      same.allowed++
      same.due += Number(entry.isDue)
      same.expected = entry
    }
  }

  close(): Tally {
    const { tally } = this
    const { due = 0, allowed = 0, actual = 0, expected, found } = this.same ?? {}
    this.same = undefined
    tally.agreed += Math.min(actual, allowed)
    tally.missing += Math.max(0, due - actual)
    tally.extra += Math.max(0, actual - allowed)
    if (due > actual) tally.expected ??= expected
    if (actual > allowed) tally.found ??= found
    return tally
  }
}

class LastRow implements Group {
  private expected: Entry | undefined
  /** By partition. A key is in two if the topic has grown. */
  private readonly lasts = new Map<number, Entry>()

  add(entry: Entry): void {
    if (entry.place) this.lasts.set(entry.place.partition, entry)
    else this.expected = entry
  }

  close(): Tally {
    const { expected } = this
    const found = [...this.lasts.values()].sort((a, b) => (a.place?.timestamp ?? 0) - (b.place?.timestamp ?? 0)).at(-1)
    const [wanted, held] = [expected?.text ?? null, found?.text ?? null]
    if (wanted === held) return { agreed: Number(held !== null), missing: 0, extra: 0 }
    return { agreed: 0, missing: Number(wanted !== null), extra: Number(held !== null), expected, found }
  }
}
