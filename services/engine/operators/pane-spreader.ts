/** The plain way from panes to windows: each pane is merged into every window that holds it. */
import type { Aggregation } from '../aggregates/aggregation.js'
import type { Columns } from '../aggregates/columns.js'
import { addItem, type Item } from '../aggregates/distinct-items.js'
import { PartialTable } from '../aggregates/partial-table.js'
import { ByteReader } from '../bytes/reader.js'
import type { ByteWriter } from '../bytes/writer.js'
import type { Key } from '../keys/keys.js'
import { byTimeAndKey } from '../runs/block.js'
import { EntryBuffer } from '../runs/entry-buffer.js'
import type { SortedRuns } from '../runs/sorted-runs.js'
import { endsHolding, type WindowMath } from '../time/window-math.js'

export class PaneSpreader {
  private readonly table: PartialTable
  /** By the end of their window. */
  private readonly items = new Map<number, EntryBuffer>()
  private itemBytes = 0
  private reader: ByteReader | undefined

  constructor(
    aggregations: readonly Aggregation[],
    columns: Columns,
    private readonly math: WindowMath,
    private readonly windows: SortedRuns,
    private readonly limitBytes: number,
  ) {
    this.table = new PartialTable(aggregations, 1, columns)
  }

  add(paneEnd: number, key: Key, partial: ByteWriter): void {
    const { table } = this
    if (this.reader?.bytes !== partial.bytes) this.reader = new ByteReader(partial.bytes)
    for (const end of endsHolding(this.math, paneEnd - 1)) {
      this.reader.at = 0
      table.partials.absorb(table.slotOf(table.numberOfTime(end), key), this.reader)
    }
    if (table.byteEstimate > this.limitBytes) this.flush()
  }

  addItem(item: Item): void {
    for (const end of endsHolding(this.math, item.time - 1)) {
      const buffer = this.items.get(end) ?? new EntryBuffer(byTimeAndKey)
      this.items.set(end, buffer)
      this.itemBytes -= buffer.byteLength
      addItem(buffer, { ...item, time: end })
      this.itemBytes += buffer.byteLength
    }
    if (this.itemBytes > this.limitBytes) this.flush()
  }

  flush(): void {
    const buffer = new EntryBuffer()
    this.table.drain(() => buffer)
    for (const each of [buffer, ...this.items.values()]) for (const block of each.seal()) this.windows.add(block)
    this.items.clear()
    this.itemBytes = 0
  }
}
