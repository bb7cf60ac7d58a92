/**
 * Runs a table's query, on the first task, at its start and then at an interval. The rows that differ from the last time go to the
 * table's topic in the transaction that stores their hashes, so each difference is applied exactly once.
 */
import { createHash } from 'node:crypto'
import { ByteWriter } from '../../engine/bytes/writer.js'
import { Notifier, sleep } from '../../engine/concurrency/abort.js'
import { BadValueError, messageOf, TidemarkError } from '../../engine/diagnostics/errors.js'
import { type Key, tableKeyReader, textOfKey, valuesOfKey } from '../../engine/keys/keys.js'
import { fieldsUsed } from '../../engine/plan/projection.js'
import type { Row } from '../../engine/records/schema.js'
import type { Note, SortedTable, StateStore } from '../../engine/state/store.js'
import type { SourceInput } from '../../engine/task/source-input.js'
import type { WorkSlice } from '../../engine/task/work-slice.js'
import { toPositiveMillis } from '../../engine/time/duration.js'
import { encodeValue, readText, writeText } from '../../engine/values/codec.js'
import { encodeStringKey } from '../../formats/messages/keys.js'
import type { SqlQueryFormat } from '../../formats/sql/formats.js'
import type { Outbox, OutputTopic } from '../../kafka/index.js'
import { QUERIED } from '../../snapshot/source-state.js'
import { queryTopic } from '../job/internal-topics.js'
import type { ThreadContext } from './context.js'

export interface QueriedTableParts {
  readonly input: SourceInput
  readonly format: SqlQueryFormat
  readonly store: StateStore
  readonly outbox: Outbox
  readonly context: ThreadContext
  /** Has the task call `write`. */
  wake(): void
}

interface Written {
  readonly records: number
  /** The query has once been read to its end. */
  readonly isWhole: boolean
}

const RETRY_MS = 5000
const HASH_BYTES = 50

export class QueriedTable {
  private readonly hashes: SortedTable
  private readonly written: Note<Written>
  private readonly key = new ByteWriter(64)
  private readonly done = new Notifier()
  private topic: OutputTopic | undefined
  /** What the task is to do next. It gives false if the slice ended first. */
  private work: ((slice: WorkSlice) => boolean) | undefined

  constructor(private readonly parts: QueriedTableParts) {
    const { input, store } = parts
    this.hashes = store.sorted(input.step.id, QUERIED.keys)
    this.written = store.note(input.step.id, QUERIED.progress)
    input.isLoading = true
  }

  get source(): string {
    return this.parts.input.step.name
  }

  /** To be called between checkpoints, with the number of records that the source has read from the topic. */
  write(slice: WorkSlice, recordsRead: number): void {
    if (this.work?.(slice)) {
      this.work = undefined
      this.done.notify()
    } else if (this.work) this.parts.wake()
    const { records = 0, isWhole = false } = this.written.get() ?? {}
    if (isWhole && recordsRead >= records) this.parts.input.isLoading = false
  }

  /** It ends only by rejecting. A database that cannot be reached is tried again, and the table stays as it was meanwhile. */
  async run(signal: AbortSignal): Promise<never> {
    const { context, format } = this.parts
    const every = toPositiveMillis(format.refresh as number, 'refresh')
    this.topic = await context.admin.outputTopic(queryTopic(context.settings.appId, this.source), undefined, signal)
    for (;;) {
      let pause = every
      try {
        await this.refresh(signal)
      } catch (error) {
        signal.throwIfAborted()
        // A query that has never been answered is more likely wrong than unlucky.
        if (!(error instanceof TidemarkError) || !this.written.get()?.isWhole) throw error
        const message = `The query of table "${this.source}" failed, so the table stays as it was: ${messageOf(error)}`
        context.warnings.warn(`query ${this.source}`, () => [{ source: this.source }, message])
        pause = Math.min(every, RETRY_MS)
      }
      await sleep(pause, [signal])
      signal.throwIfAborted()
    }
  }

  private async refresh(signal: AbortSignal): Promise<void> {
    const { input, format, context } = this.parts
    const { readQuery } = await import('../../formats/sql/read.js')
    const { schema, tableKey = [] } = input.step
    const name = `the query of table "${this.source}"`
    const keyOf = tableKeyReader(tableKey)
    const seen = new Set<Key>()
    const fetched: [Key, Row][] = []
    const row = (given: Row): void => {
      const key = keyOf(given)
      if (seen.has(key))
        throw new TidemarkError(`There are two rows with the key ${JSON.stringify(textOfKey(key))} in ${name}.`)
      seen.add(key)
      fetched.push([key, given])
    }
    const bad = ({ message }: { message: string }): never => {
      throw new BadValueError(message)
    }
    const progress = (): Promise<void> => this.inTask((slice) => this.putAll(fetched, slice), signal)
    const expected = schema ? undefined : fieldsUsed(context.plan, input.step).named
    await readQuery({ kind: 'query', name, format, schema: schema?.avro, expected }, { row, bad, progress })
    const rest = { from: '' }
    await this.inTask((slice) => this.deleteUnseen(seen, rest, slice), signal)
  }

  private async inTask(work: (slice: WorkSlice) => boolean, signal: AbortSignal): Promise<void> {
    this.work = work
    this.parts.wake()
    while (this.work !== undefined) {
      await this.done.wait(Infinity, [signal])
      signal.throwIfAborted()
    }
  }

  private putAll(rows: [Key, Row][], slice: WorkSlice): boolean {
    while (rows.length > 0 && slice.allows()) {
      const [key, row] = rows.pop() as [Key, Row]
      const value = encodeValue(row)
      const hash = createHash('sha256').update(value).digest('base64').slice(0, 22)
      const stored = this.hashes.read(key)
      // Until then the hashes are a snapshot's, and tell only which keys it has.
      if (stored !== undefined && readText(stored) === hash && this.written.get()?.isWhole) continue
      this.hashes.write(key, hash, writeText)
      this.send(key, value)
    }
    return rows.length === 0
  }

  private deleteUnseen(seen: ReadonlySet<Key>, rest: { from: Key }, slice: WorkSlice): boolean {
    for (const [key] of this.hashes.scan(rest)) {
      rest.from = key
      if (!slice.allows()) return false
      if (seen.has(key)) continue
      this.hashes.delete(key, HASH_BYTES)
      this.send(key, null)
    }
    const { records = 0, isWhole = false } = this.written.get() ?? {}
    if (!isWhole) this.written.set({ records, isWhole: true })
    return true
  }

  private send(key: Key, value: Buffer | null): void {
    this.key.length = 0
    encodeStringKey(valuesOfKey(key), this.key)
    this.parts.outbox
      .partition(this.topic as OutputTopic, 0)
      .add({ key: this.key.bytes.subarray(0, this.key.length), value })
    const { records = 0, isWhole = false } = this.written.get() ?? {}
    if (!isWhole) this.written.set({ records: records + 1, isWhole })
  }
}
