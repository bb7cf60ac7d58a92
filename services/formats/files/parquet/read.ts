/** Parquet files. Only the chunks of the wanted columns are fetched, and a file is cut between any two row groups. */

import { BadValueError } from '../../../engine/diagnostics/errors.js'
import type { Row } from '../../../engine/records/schema.js'
import { TYPE_FIELD } from '../../../engine/types/value-type.js'
import { generate, literalCode } from '../../../engine/values/codegen.js'
import { within } from '../../avro/value-checks.js'
import { printJson } from '../../json/print-any.js'
import { badRow } from '../read/bad-row.js'
import type { Coercion } from '../read/coercion.js'
import type { FileSplit, FormatReader, InputFile, Period, Receiver, SplitPoint } from '../read/contract.js'
import { overlaps } from '../read/partition-periods.js'
import { sizeOf } from '../read/ranges.js'
import { type ColumnBatch, flatBatches, nestedBatches } from './assemble.js'
import { type Chunk, ChunkFetcher, type ColumnChunks } from './chunks.js'
import { type LeafColumn, leavesOf } from './columns.js'
import { type FieldSource, fieldSources, typeOfRows, typeSource } from './fields.js'
import { damaged, type Footer, footerOf, timesIn } from './footer.js'
import type { LeafValues } from './leaves.js'
import { type Page, pagesOf } from './pages.js'
import { ReadRoom } from './room.js'

const ROWS_BETWEEN_RESTS = 16_384

/** A split's `start` and `end` count row groups. */
export const parquetReader: FormatReader = {
  unit: () => 'record',
  readsRanges: true,

  async cuts({ file }, step) {
    const { groups, root } = await footerOf(file)
    const columns = leavesOf(root).length
    const cuts: SplitPoint[] = []
    let bytes = step
    for (const [start, size] of groups.sizes.entries()) {
      if (bytes >= step) {
        cuts.push({ start })
        bytes = 0
      }
      // The step is meant for text, in which a value takes about eight bytes however well it packs here.
      bytes += Math.max(size, groups.rowsIn(start) * columns * 8)
    }
    return cuts
  },

  typeOf: async (whole) => typeOfRows(whole, await footerOf(whole.file)),

  async timesOf(whole) {
    const footer = await footerOf(whole.file)
    const times = [...footer.groups.sizes.keys()]
      .map(timesReader(whole, footer))
      .filter((period) => period !== undefined)
    return times.length === 0
      ? undefined
      : times.reduce((a, b) => ({ from: Math.min(a.from, b.from), until: Math.max(a.until, b.until) }))
  },

  async read(split, receiver, { wanted, fieldTracker }) {
    const { file, start, end, slice } = split
    const footer = await footerOf(file)
    const { groups } = footer
    const all = fieldSources(split, footer)
    const tag = typeSource(split, footer)
    const fields = [...(tag ? [tag] : []), ...all.filter(({ name }) => wanted?.includes(name) ?? true)]
    const timesOf = timesReader(split, footer)
    const { rowsBefore } = groups
    const total = rowsBefore[groups.count]
    if (total > 0) fieldTracker?.noteFile((name) => all.some((field) => field.name === name && field.column))
    if (!split.schema) receiver.typed?.(typeOfRows(split, footer))

    let done = rowsBefore[start]
    const bytesAt = (row: number): number => Math.round((sizeOf(file) * row) / total)
    const advance = async (rows: number): Promise<void> => {
      done += rows
      await receiver.progress?.(bytesAt(done) - bytesAt(done - rows))
    }
    const untagging: Receiver['row'] = ({ [TYPE_FIELD]: _, ...row }, position) => receiver.row(row, position)
    const give = rowGiver(file, fields, tag ? { ...receiver, row: untagging } : receiver)
    const own = [...groups.sizes.keys()].slice(start, end ?? undefined).filter((group) => groups.rowsIn(group) > 0)
    const outside = new Set(
      own.filter((group) => {
        const times = timesOf(group)
        return slice !== undefined && times !== undefined && !overlaps(times, slice)
      }),
    )
    const leaves = fields.flatMap(({ column }) => (column ? leavesOf(column) : []))
    const room = ReadRoom.borrow()
    const inside = own.filter((group) => !outside.has(group))
    const fetcher = new ChunkFetcher(file, footer, leaves, inside, room)
    for (const group of own) {
      const rows = groups.rowsIn(group)
      if (outside.has(group)) {
        receiver.outside?.(rows)
        await advance(rows)
        continue
      }
      const chunks = await fetcher.next().catch((error: unknown) => {
        throw damaged(file, error)
      })
      const columns = openColumns(file, rows, chunks, fields)
      for (let left = rows; left > 0; left -= ROWS_BETWEEN_RESTS) {
        const stint = Math.min(left, ROWS_BETWEEN_RESTS)
        for (let given = 0; given < stint; ) {
          const count = Math.min(stint - given, ...columns.map((column) => column.ready()))
          give(columns, count, file.base + done + given + 1)
          given += count
        }
        await advance(stint)
      }
    }
    room.giveBack()
    if (total === 0) await receiver.progress?.(sizeOf(file))
  },
}

function timesReader(split: FileSplit, footer: Footer): (group: number) => Period | undefined {
  const { slice, file } = split
  const source = slice && fieldSources(split, footer).find(({ name }) => name === slice.field)
  return (group) => {
    try {
      return source?.column && timesIn(footer.groups.at(group), source.column, file.format.zone)
    } catch (error) {
      throw damaged(file, error)
    }
  }
}

/** A field's place in its batches. */
class ColumnReader {
  batch: ColumnBatch = { count: 0, values: [], hasBad: false }
  at = 0

  constructor(
    private readonly file: InputFile,
    private readonly next: () => ColumnBatch,
  ) {}

  /** How many values it has at hand, at least one. */
  ready(): number {
    if (this.at === this.batch.count) {
      try {
        this.batch = this.next()
      } catch (error) {
        throw damaged(this.file, error)
      }
      this.at = 0
    }
    return this.batch.count - this.at
  }
}

/** A reader for each field that has a column. */
function openColumns(
  file: InputFile,
  rows: number,
  chunks: ColumnChunks,
  fields: readonly FieldSource[],
): ColumnReader[] {
  const pages = (leaf: LeafColumn, convert?: (values: LeafValues) => LeafValues): Iterator<Page, undefined> =>
    pagesOf(leaf, chunks.get(leaf) as Chunk, convert)
  return fields.flatMap(({ column, fitting, forNull }) => {
    if (!column) return []
    if (column.form === 'leaf')
      return new ColumnReader(
        file,
        flatBatches(pages(column, fitting && ((values) => fitted(values, fitting))), forNull),
      )
    const convert = (value: unknown): unknown => {
      if (value === null && forNull !== null) throw forNull
      return value === null || !fitting ? value : fitting.convert(value)
    }
    return new ColumnReader(file, nestedBatches(column, rows, pages, convert))
  })
}

/** Converts them in place if all are usual. */
function convertsUsual(
  values: Float64Array | Int32Array,
  { divisor, least, limit }: NonNullable<Coercion['usual']>,
): boolean {
  for (let at = 0; at < values.length; at++) {
    const count = Math.floor(values[at] / divisor)
    if (count * divisor !== values[at] || count < least || count >= limit) {
      while (at-- > 0) values[at] *= divisor
      return false
    }
    values[at] = count
  }
  return true
}

function fitted(values: LeafValues, { convert, usual }: Coercion): LeafValues {
  if (usual && (values instanceof Float64Array || values instanceof Int32Array) && convertsUsual(values, usual))
    return values
  const converted = new Array<unknown>(values.length)
  for (let at = 0; at < values.length; at++) {
    const value = values[at]
    try {
      converted[at] = value instanceof BadValueError ? value : convert(value)
    } catch (error) {
      if (!(error instanceof BadValueError)) throw error
      converted[at] = error
    }
  }
  return converted
}

type GiveRows = (columns: readonly ColumnReader[], count: number, position: number, to: Pick<Receiver, 'row'>) => void

/** Files with the same columns share their code, which is then already optimised. */
const compiled = new Map<string, (defaults: readonly unknown[]) => GiveRows>()

function rowGiver(
  file: InputFile,
  fields: readonly FieldSource[],
  receiver: Receiver,
): (columns: readonly ColumnReader[], count: number, position: number) => void {
  const stored = fields.filter(({ column }) => column)
  const row = literalCode(
    fields.map((field, at) => {
      const index = stored.indexOf(field)
      return [field.name, index < 0 ? `defaults[${at}]()` : `values${index}[at${index} + i]`]
    }),
  )
  const code = `return (defaults) => (columns, count, position, to) => {
    ${stored.map((_, at) => `const values${at} = columns[${at}].batch.values, at${at} = columns[${at}].at`).join('\n')}
    for (let i = 0; i < count; i++) to.row(${row}, position + i)
  }`
  if (!compiled.has(code)) {
    if (compiled.size >= 64) compiled.clear()
    compiled.set(code, generate({}, code))
  }
  const give = compiled.get(code)?.(fields.map(({ makeDefault }) => makeDefault)) as GiveRows
  const checking = {
    row(made: Row, position: number): void {
      const field = stored.find(({ name }) => made[name] instanceof BadValueError)
      if (field) {
        const rest = Object.entries(made).filter(([, value]) => !(value instanceof BadValueError))
        const error = within(field.column?.name ?? field.name, made[field.name]) as BadValueError
        receiver.bad(badRow(file, null, position, printJson(Object.fromEntries(rest)), error))
      } else receiver.row(made, position)
    },
  }
  return (columns, count, position) => {
    give(columns, count, position, columns.some(({ batch }) => batch.hasBad) ? checking : receiver)
    for (const column of columns) column.at += count
  }
}
