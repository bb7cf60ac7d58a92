/** What a file says of itself, at its end. */
import type { RowGroup } from 'hyparquet'
import { parquetSchema } from 'hyparquet/src/metadata.js'
import { messageOf, TidemarkError } from '../../../engine/diagnostics/errors.js'
import { NANOS_IN } from '../../../engine/time/epoch.js'
import { zoneNamed } from '../../../engine/time/zone.js'
import type { ValueType } from '../../../engine/types/value-type.js'
import type { InputFile, Period } from '../read/contract.js'
import { readRange, sizeOf } from '../read/ranges.js'
import { type ParquetColumn, parquetColumnsOf, type RecordColumn } from './columns.js'
import { RowGroups } from './row-groups.js'

const TAIL_BYTES = 64 * 1024
const MAX_FOOTER_BYTES = 256 * 1024 * 1024
/** These say more of the columns' types than Parquet can, so they hold for a copy too. */
const KEPT_METADATA = ['ARROW:schema', 'geo']

export interface Footer {
  readonly groups: RowGroups
  readonly root: RecordColumn
  readonly type: ValueType
  /** The last bytes of the file. */
  readonly tail: Buffer
}

export function damaged(file: InputFile, error: unknown): TidemarkError {
  if (error instanceof TidemarkError) return error
  const reason = error instanceof RangeError || error instanceof TypeError ? 'it is damaged' : messageOf(error)
  return new TidemarkError(`Cannot read ${file.path} as Parquet: ${reason.replace(/^parquet /, '')}.`, { cause: error })
}

/** The splits of one file follow each other. */
let latest: { readonly file: InputFile; readonly footer: Promise<Footer> } | undefined
/** Each work item brings a thread its own copy of `file`, so a footer is also known by its bytes. */
let latestParsed: Footer | undefined

export function footerOf(file: InputFile): Promise<Footer> {
  if (latest?.file !== file) {
    const footer = readFooter(file).catch((error: unknown) => {
      throw damaged(file, error)
    })
    latest = { file, footer }
  }
  return latest.footer
}

async function readFooter(file: InputFile): Promise<Footer> {
  const size = sizeOf(file)
  let tail = await readRange(file, Math.max(0, size - TAIL_BYTES), size)
  const magic = tail.toString('latin1', Math.max(0, tail.length - 4))
  if (magic === 'PARE') throw new Error('it is encrypted')
  if (magic !== 'PAR1' || size < 12)
    throw new Error(size === 0 ? 'it is empty' : 'it has no footer, so it is cut short or of another format')
  const length = tail.readUInt32LE(tail.length - 8) + 8
  if (length > Math.min(size, MAX_FOOTER_BYTES)) throw new Error('the length of its footer is wrong')
  if (length > tail.length) tail = await readRange(file, size - length, size)
  if (!latestParsed?.tail.equals(tail)) latestParsed = parseFooter(tail, length)
  return latestParsed
}

function parseFooter(tail: Buffer, length: number): Footer {
  const groups = new RowGroups(tail.subarray(tail.length - length))
  const metadata = groups.metadata()
  const root = parquetColumnsOf(parquetSchema(metadata))
  const kept = metadata.key_value_metadata?.filter(({ key }) => KEPT_METADATA.includes(key))
  return { groups, root, tail, type: { ...root.type, stored: { metadata: kept } } }
}

/** The times of a column in a row group, by its statistics. Undefined if they do not tell. */
export function timesIn(group: RowGroup, column: ParquetColumn, zone: string | undefined): Period | undefined {
  if (column.form !== 'leaf' || column.type.stored?.type === 'INT96') return undefined
  const { type } = column
  if (type.kind !== 'timestamp' && type.kind !== 'date') return undefined
  const {
    min_value,
    max_value,
    min = min_value,
    max = max_value,
  } = group.columns[column.index]?.meta_data?.statistics ?? {}
  const millis = NANOS_IN[type.kind === 'date' ? 'days' : type.unit] / 1e6
  const [from, last] = [min, max].map((count) => Math.floor(Number(count) * millis))
  if (!(from <= last)) return undefined
  if (zone === undefined || type.kind === 'date' || !type.local) return { from, until: last + 1 }
  return { from: zoneNamed(zone).readingsOf(from)[0], until: zoneNamed(zone).readingsOf(last)[1] + 1 }
}
