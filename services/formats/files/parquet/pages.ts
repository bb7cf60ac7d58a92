/** One leaf's chunk of a row group, decoded a page at a time. */
import { crc32 } from '@node-rs/crc32'
import type { ColumnMetaData, DecodedArray } from 'hyparquet'
import { parquetHeader } from 'hyparquet/src/column.js'
import { decompressPage, readDataPage, readDataPageV2 } from 'hyparquet/src/datapage.js'
import { readPlain } from 'hyparquet/src/plain.js'
import type { ColumnDecoder, PageHeader } from 'hyparquet/src/types.js'
import { BadValueError } from '../../../engine/errors.js'
import { MAX_PAGE_BYTES, type PageCodec } from './codecs.js'
import type { LeafColumn } from './columns.js'
import { leafDecoder, type Values } from './leaves.js'

export interface Page {
  /** Its nulls and empty lists count too. */
  readonly count: number
  /** Those that are not null. */
  readonly values: Values
  /** Whether a value may be a BadValueError. */
  readonly hasBad: boolean
  /** Each is empty where it would be all zeros. */
  readonly definitionLevels: ArrayLike<number>
  readonly repetitionLevels: ArrayLike<number>
}

const holdsBad = (values: Values): boolean =>
  Array.isArray(values) && values.some((value) => value instanceof BadValueError)

/** `convert` is given the decoded values: those of a dictionary only once. */
export function* pagesOf(
  column: LeafColumn,
  chunk: ColumnMetaData,
  bytes: Buffer,
  codec: PageCodec,
  convert: (values: Values) => Values = (values) => values,
): Generator<Page, undefined> {
  const { element } = column.path[column.path.length - 1]
  const decoder = {
    type: chunk.type,
    element,
    schemaPath: column.path,
    codec: chunk.codec,
    compressors: { [chunk.codec]: codec.decompress },
  } as ColumnDecoder
  const decode = leafDecoder(element, column.type)
  const reader = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 }
  let dictionary: Values = []
  let dictionaryHasBad = false
  for (let left = Number(chunk.num_values); left > 0; ) {
    const header = parquetHeader(reader)
    const stored = bytes.subarray(reader.offset, reader.offset + header.compressed_page_size)
    reader.offset += header.compressed_page_size
    checkPage(header, stored, element.name)
    const { data_page_header: first, data_page_header_v2: second, dictionary_page_header: words } = header
    const plain = (): Uint8Array =>
      decompressPage(stored, header.uncompressed_page_size, chunk.codec, decoder.compressors)
    if (words) {
      const page = plain()
      const view = new DataView(page.buffer, page.byteOffset, page.length)
      dictionary = convert(decode(readPlain({ view, offset: 0 }, chunk.type, words.num_values, element.type_length)))
      dictionaryHasBad = holdsBad(dictionary)
    }
    const { num_values: count = 0, encoding = '' } = first ?? second ?? {}
    if (count === 0) continue
    if (!(count > 0 && count <= left)) throw new RangeError('A page has more values than its column.')
    left -= count
    const { dataPage, ...levels } = first
      ? readDataPage(plain(), first, decoder)
      : readDataPageV2(stored, header, decoder)
    if (encoding.endsWith('_DICTIONARY')) {
      yield { count, ...levels, values: lookedUp(dataPage, dictionary), hasBad: dictionaryHasBad }
    } else {
      const values = convert(decode(dataPage))
      yield { count, ...levels, values, hasBad: holdsBad(values) }
    }
  }
}

function checkPage(header: PageHeader, stored: Buffer, column: string): void {
  const { compressed_page_size, uncompressed_page_size, crc } = header
  if (stored.length !== compressed_page_size || !(uncompressed_page_size <= MAX_PAGE_BYTES))
    throw new RangeError('A page has a wrong length.')
  if (crc !== undefined && crc32(stored) !== crc >>> 0) throw new Error(`a page of ${column} fails its checksum`)
}

/** Doubles have a loop of their own, as in a plain array each would be boxed. */
function lookedUp(page: DecodedArray, dictionary: Values): Values {
  const indexes = page as ArrayLike<number>
  const { length } = indexes
  for (let at = 0; at < length; at++)
    if (!(indexes[at] < dictionary.length)) throw new RangeError('A value is not in its dictionary.')
  if (dictionary instanceof Float64Array) {
    const numbers = new Float64Array(length)
    for (let at = 0; at < length; at++) numbers[at] = dictionary[indexes[at]]
    return numbers
  }
  const values = new Array<unknown>(length)
  for (let at = 0; at < length; at++) values[at] = dictionary[indexes[at]]
  return values
}
