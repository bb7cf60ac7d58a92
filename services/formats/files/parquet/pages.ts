/** One leaf's chunk of a row group, decoded a page at a time. */
import { crc32 } from 'node:zlib'
import { parquetHeader } from 'hyparquet/src/column.js'
import { decompressPage, readDataPage, readDataPageV2 } from 'hyparquet/src/datapage.js'
import { readPlain } from 'hyparquet/src/plain.js'
import type { ColumnDecoder, PageHeader } from 'hyparquet/src/types.js'
import { BadValueError } from '../../../engine/diagnostics/errors.js'
import { copyValue } from '../../../engine/values/codec.js'
import { bufferOf } from '../write/labels.js'
import type { Chunk } from './chunks.js'
import { MAX_PAGE_BYTES, type PageCodec } from './codecs.js'
import type { LeafColumn } from './columns.js'
import { dictionaryValues, lookUp, plainValues, type ReadValues, roomLike, slicesOf } from './fast-pages.js'
import { type LeafValues, leafDecoder } from './leaves.js'

/** It is good until the next is asked for. */
export interface Page {
  /** Its nulls and empty lists count too. */
  readonly count: number
  /** How many are not null. `values` starts with those. */
  readonly present: number
  readonly values: LeafValues
  /** Whether a value may be a BadValueError. */
  readonly hasBad: boolean
  /** Each is empty where it would be all zeros. */
  readonly definitionLevels: ArrayLike<number>
  readonly repetitionLevels: ArrayLike<number>
}

const holdsBad = (values: LeafValues): boolean =>
  Array.isArray(values) && values.some((value) => value instanceof BadValueError)

/** A function that changes one row's bytes in place must not change every row with that word of the dictionary. */
function withOwnCopies(values: LeafValues, count: number): LeafValues {
  const words = values as unknown[]
  for (let at = 0; at < count; at++) if (!(words[at] instanceof BadValueError)) words[at] = copyValue(words[at])
  return values
}

/** `convert` is given the decoded values: those of a dictionary only once. It may change them in place. */
export function* pagesOf(
  column: LeafColumn,
  { metadata: chunk, bytes, codec, room }: Chunk,
  convert: (values: LeafValues) => LeafValues = (values) => values,
): Generator<Page, undefined> {
  const { element } = column.path[column.path.length - 1]
  const decompress: PageCodec['decompress'] = (stored, size) => room.page.copyOf(codec.decompress(stored, size))
  const decoder = {
    type: chunk.type,
    element,
    schemaPath: column.path,
    codec: chunk.codec,
    compressors: { [chunk.codec]: decompress },
  } as ColumnDecoder
  const decode = leafDecoder(element, column.type)
  const reader = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 }
  const isFlat = column.path.length === 2 && element.repetition_type !== 'REPEATED'
  let dictionary: LeafValues = []
  let dictionaryHasBad = false
  const unshared = ['bytes', 'record'].includes(column.type.kind) ? withOwnCopies : (values: LeafValues) => values
  for (let left = Number(chunk.num_values); left > 0; ) {
    const header = parquetHeader(reader)
    const stored = bytes.subarray(reader.offset, reader.offset + header.compressed_page_size)
    reader.offset += header.compressed_page_size
    checkPage(header, stored, element.name)
    const { data_page_header: first, data_page_header_v2: second, dictionary_page_header: words } = header
    const plain = (): Uint8Array =>
      decompressPage(stored, header.uncompressed_page_size, chunk.codec, decoder.compressors)
    if (words) {
      const page = room.dictionary.copyOf(plain())
      const view = new DataView(page.buffer, page.byteOffset, page.length)
      const raw = readPlain({ view, offset: 0 }, chunk.type, words.num_values, element.type_length)
      dictionary = room.keptWords(convert(decode(raw)))
      dictionaryHasBad = holdsBad(dictionary)
    }
    const { num_values: count = 0, encoding = '' } = first ?? second ?? {}
    if (count === 0) continue
    if (!(count > 0 && count <= left)) throw new RangeError('A page has more values than its column.')
    left -= count
    const isIndexed = encoding.endsWith('_DICTIONARY')
    const isUsual =
      isFlat && (isIndexed || encoding === 'PLAIN') && chunk.type !== 'BOOLEAN' && dictionary.length < 2 ** 23
    if (isUsual && (first?.definition_level_encoding === 'RLE' || second || column.defined === 0)) {
      const [levels, body] = second ? partsOfV2(stored, header, decompress) : partsOfV1(plain(), column.defined > 0)
      const asNumbers = column.type.kind !== 'decimal' && !('big' in column.type && column.type.big)
      const own = isIndexed
        ? dictionaryValues(body, dictionary, room)
        : plainValues(body, element, decode, asNumbers, room)
      const read: ReadValues = (length) => (isIndexed ? unshared(own(length), length) : convert(own(length)))
      const slices = slicesOf(count, column.defined > 0 ? levels : undefined, read, room)
      for (const { count, present, values, definitionLevels } of slices) {
        const hasBad = isIndexed ? dictionaryHasBad : holdsBad(values)
        // A spread with more fields after it would leave a hidden class in the old generation for each slice.
        yield { count, present, values, hasBad, definitionLevels, repetitionLevels: [] }
      }
      continue
    }
    const { dataPage, ...levels } = first
      ? readDataPage(plain(), first, decoder)
      : readDataPageV2(stored, header, decoder)
    const values = isIndexed ? roomLike(dictionary, dataPage.length, room) : convert(decode(dataPage))
    if (isIndexed) {
      lookUp(dataPage as ArrayLike<number>, dictionary, values)
      unshared(values, dataPage.length)
    }
    yield {
      count,
      present: dataPage.length,
      ...levels,
      values,
      hasBad: isIndexed ? dictionaryHasBad : holdsBad(values),
    }
  }
}

type PageParts = readonly [levels: Uint8Array, values: Uint8Array]

function partsOfV1(page: Uint8Array, hasLevels: boolean): PageParts {
  const end = hasLevels ? 4 + bufferOf(page, 0, page.length).readUInt32LE(0) : 0
  return [page.subarray(4, end), page.subarray(end)]
}

/** Its levels are never compressed. */
function partsOfV2(stored: Buffer, header: PageHeader, decompress: PageCodec['decompress']): PageParts {
  const {
    repetition_levels_byte_length: start = 0,
    definition_levels_byte_length: length = 0,
    is_compressed,
  } = header.data_page_header_v2 ?? {}
  const [body, size] = [stored.subarray(start + length), header.uncompressed_page_size - start - length]
  return [stored.subarray(start, start + length), is_compressed && size > 0 ? decompress(body, size) : body]
}

function checkPage(header: PageHeader, stored: Buffer, column: string): void {
  const { compressed_page_size, uncompressed_page_size, crc } = header
  if (stored.length !== compressed_page_size || !(uncompressed_page_size <= MAX_PAGE_BYTES))
    throw new RangeError('A page has a wrong length.')
  if (crc !== undefined && crc32(stored) !== crc >>> 0) throw new Error(`a page of ${column} fails its checksum`)
}
