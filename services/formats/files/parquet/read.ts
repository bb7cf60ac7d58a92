/** Parquet files. Only the chunks of the wanted columns are fetched, and a file is cut between any two row groups. */
import type { ColumnMetaData, RowGroup } from 'hyparquet'
import { BadValueError } from '../../../engine/errors.js'
import { generate, literalCode } from '../../../engine/generate.js'
import type { Row } from '../../../engine/schema.js'
import { within } from '../../avro/fit.js'
import { printJson } from '../../json/print-any.js'
import { inParallel } from '../../parallel.js'
import { badRow } from '../read/bad-row.js'
import type { Cut, FileSplit, FormatReader, InputFile, Period, Receiver } from '../read/contract.js'
import type { Fitting } from '../read/fitting.js'
import { overlaps } from '../read/periods.js'
import { readRange, sizeOf } from '../read/ranges.js'
import { type Batch, flatBatches, nestedBatches } from './assemble.js'
import { pageCodec } from './codecs.js'
import { type LeafColumn, leavesOf } from './columns.js'
import { type FieldSource, fieldSources, typeOfRows } from './fields.js'
import { damaged, type Footer, footerOf, timesIn } from './footer.js'
import type { Values } from './leaves.js'
import { type Page, pagesOf } from './pages.js'

const ROWS_BETWEEN_RESTS = 8192
const RANGES_AT_ONCE = 8
/** Chunks that lie this close are fetched together, as a request costs more than the bytes between them. */
const LONGEST_GAP = 32 * 1024

/** A split's `start` and `end` count row groups. */
export const parquetReader: FormatReader = {
  unit: () => 'record',
  readsRanges: true,

  async cuts({ file }, step) {
    const { groups } = await footerOf(file)
    const cuts: Cut[] = []
    let bytes = step
    for (const [start, group] of groups.entries()) {
      if (bytes >= step) {
        cuts.push({ start })
        bytes = 0
      }
      // The step is meant for text, in which a value takes about eight bytes however well it packs here.
      bytes += Math.max(Number(group.total_byte_size), Number(group.num_rows) * group.columns.length * 8)
    }
    return cuts
  },

  typeOf: async (whole) => typeOfRows(whole, await footerOf(whole.file)),

  async timesOf(whole) {
    const footer = await footerOf(whole.file)
    const times = footer.groups.map(timesReader(whole, footer)).filter((period) => period !== undefined)
    return times.length === 0
      ? undefined
      : times.reduce((a, b) => ({ from: Math.min(a.from, b.from), until: Math.max(a.until, b.until) }))
  },

  async read(split, receiver, { wanted, sightings }) {
    const { file, start, end, slice } = split
    const footer = await footerOf(file)
    const { groups } = footer
    const all = fieldSources(split, footer)
    const fields = all.filter(({ name }) => wanted?.includes(name) ?? true)
    const timesOf = timesReader(split, footer)
    const rowsBefore = [0]
    for (const [at, { num_rows }] of groups.entries()) rowsBefore.push(rowsBefore[at] + Number(num_rows))
    const total = rowsBefore[groups.length]
    if (total > 0) sightings?.noteFile((name) => all.some((field) => field.name === name && field.column))
    if (!split.schema) receiver.typed?.(typeOfRows(split, footer))

    let done = rowsBefore[start]
    const bytesAt = (row: number): number => Math.round((sizeOf(file) * row) / total)
    const advance = async (rows: number): Promise<void> => {
      done += rows
      await receiver.progress?.(bytesAt(done) - bytesAt(done - rows))
    }
    const give = rowGiver(file, fields, receiver)
    for (const group of groups.slice(start, end ?? undefined)) {
      const rows = Number(group.num_rows)
      if (rows === 0) continue
      const times = timesOf(group)
      if (slice && times && !overlaps(times, slice)) {
        receiver.outside?.(rows)
        await advance(rows)
        continue
      }
      const columns = await openColumns(file, group, fields).catch((error: unknown) => {
        throw damaged(file, error)
      })
      for (let left = rows; left > 0; ) {
        const count = Math.min(left, ROWS_BETWEEN_RESTS, ...columns.map((column) => column.ready()))
        give(columns, count, file.base + done + 1)
        left -= count
        await advance(count)
      }
    }
    if (total === 0) await receiver.progress?.(sizeOf(file))
  },
}

function timesReader(split: FileSplit, footer: Footer): (group: RowGroup) => Period | undefined {
  const { slice, file } = split
  const source = slice && fieldSources(split, footer).find(({ name }) => name === slice.field)
  return (group) => timesIn(group, source?.column, file.format.zone)
}

/** A field's place in its batches. */
class ColumnReader {
  batch: Batch = { values: [], hasBad: false }
  at = 0

  constructor(
    private readonly file: InputFile,
    private readonly next: () => Batch,
  ) {}

  /** How many values it has at hand, at least one. */
  ready(): number {
    if (this.at === this.batch.values.length) {
      try {
        this.batch = this.next()
      } catch (error) {
        throw damaged(this.file, error)
      }
      this.at = 0
    }
    return this.batch.values.length - this.at
  }
}

/** A reader for each field that has a column. */
async function openColumns(file: InputFile, group: RowGroup, fields: readonly FieldSource[]): Promise<ColumnReader[]> {
  const chunkOf = ({ index, name }: LeafColumn): ColumnMetaData => {
    const { meta_data, file_path, crypto_metadata } = group.columns[index]
    if (meta_data && !file_path && !crypto_metadata) return meta_data
    throw new Error(`its column ${name} is ${file_path ? 'in another file' : 'encrypted'}`)
  }
  const chunks = fields.flatMap(({ column }) => (column ? leavesOf(column).map(chunkOf) : []))
  const bytes = await fetchChunks(file, chunks)
  const codecs = await Promise.all(chunks.map(({ codec }) => pageCodec(codec)))
  const pages = (leaf: LeafColumn, convert?: (values: Values) => Values): Iterator<Page, undefined> => {
    const chunk = chunkOf(leaf)
    return pagesOf(leaf, chunk, bytes.get(chunk) as Buffer, codecs[chunks.indexOf(chunk)], convert)
  }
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
    return new ColumnReader(file, nestedBatches(column, Number(group.num_rows), pages, convert))
  })
}

async function fetchChunks(file: InputFile, chunks: readonly ColumnMetaData[]): Promise<Map<ColumnMetaData, Buffer>> {
  const places = chunks.map((chunk) => {
    // Writers put 0 for an offset that does not apply.
    const offsets = [chunk.dictionary_page_offset, chunk.data_page_offset].map(Number).filter((offset) => offset > 0)
    const start = Math.min(...offsets)
    const end = start + Number(chunk.total_compressed_size)
    if (!(start <= end && end <= sizeOf(file))) throw new RangeError('A column lies outside the file.')
    return { chunk, start, end }
  })
  const ranges: { start: number; end: number; places: typeof places }[] = []
  for (const place of places.sort((a, b) => a.start - b.start)) {
    const last = ranges.at(-1)
    if (last && place.start - last.end <= LONGEST_GAP) {
      last.end = Math.max(last.end, place.end)
      last.places.push(place)
    } else ranges.push({ start: place.start, end: place.end, places: [place] })
  }
  const fetched = new Map<ColumnMetaData, Buffer>()
  await inParallel(ranges, RANGES_AT_ONCE, async (range) => {
    const bytes = await readRange(file, range.start, range.end)
    for (const { chunk, start, end } of range.places)
      fetched.set(chunk, bytes.subarray(start - range.start, end - range.start))
  })
  return fetched
}

function fitted(values: Values, { convert, keeps }: Fitting): Values {
  if (keeps && (values instanceof Float64Array || values instanceof Int32Array)) {
    const [least, limit] = keeps
    let at = 0
    while (at < values.length && values[at] >= least && values[at] < limit) at++
    if (at === values.length) return values
  }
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
