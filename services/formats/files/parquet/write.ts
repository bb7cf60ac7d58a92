/** Parquet files. Row groups end by their rows alone, so a file's bytes are the same however its rows arrive. */
import type { ColumnChunk, CompressionCodec, FileMetaData, KeyValue, RowGroup } from 'hyparquet'
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js'
import { writeColumn } from 'hyparquet-writer/src/column.js'
import { writeMetadata } from 'hyparquet-writer/src/metadata.js'
import { UsageError } from '../../../engine/diagnostics/errors.js'
import { heapKeeper } from '../../../threads/heap-keeper.js'
import type { ParquetFormat } from '../formats.js'
import type { FileFraming, FormatWriter } from '../write/contract.js'
import { TypedRows, typedRowEncoder } from '../write/typed-rows.js'
import { type PageCodec, pageCodec } from './codecs.js'
import { type Leaf, Shredder } from './shred.js'

const MAGIC = Buffer.from('PAR1')
const GROUP_ROWS = 100_000
/** Of encoded rows. As values in columns they take several times that. */
const GROUP_BYTES = 16 * 1024 * 1024
const PAGE_BYTES = 1024 * 1024
const CODECS: Readonly<Record<string, CompressionCodec>> = {
  snappy: 'SNAPPY',
  zstd: 'ZSTD',
  gzip: 'GZIP',
  brotli: 'BROTLI',
  lz4: 'LZ4_RAW',
  none: 'UNCOMPRESSED',
}

/** A written group's values are tens of megabytes of garbage, and little else is then alive to be marked. */
const keepHeap = heapKeeper({ leastPauseMs: 0, mostShare: 0.1 })

/** The writer has its own, older copy of the reader's types. */
type WrittenElement = Parameters<typeof writeColumn>[0]['column']['element']

export const parquetWriter: FormatWriter = {
  encoder: typedRowEncoder,

  async framings(plan) {
    const { codec: name = 'snappy' } = plan.format as ParquetFormat
    if (!Object.hasOwn(CODECS, name))
      throw new UsageError(`Unknown codec ${name}. Parquet's codecs are ${Object.keys(CODECS).join(', ')}.`)
    const codec = { name: CODECS[name], ...(await pageCodec(CODECS[name])) }
    const rows = new TypedRows(plan)
    // The files of an output are made one after another, so they can share it.
    let shredder: Shredder | undefined
    const columns = (): Shredder => (shredder ??= new Shredder(rows.type))
    return Object.assign(() => new ParquetFile(rows, columns, codec), { survey: rows.survey })
  },
}

/** The library would give each text memory of its own. These share Node's pool, and equal texts one buffer. */
function asUtf8(texts: readonly unknown[]): (Buffer | null)[] {
  const known = new Map<unknown, Buffer | null>([[null, null]])
  return texts.map((text) => {
    let bytes = known.get(text)
    if (bytes === undefined) {
      bytes = Buffer.from(text as string)
      if (known.size < 20_000) known.set(text, bytes)
    }
    return bytes
  })
}

class ParquetFile implements FileFraming {
  private readonly out = new ByteWriter()
  private readonly groups: RowGroup[] = []
  private written = 0
  private held = { rows: 0, bytes: 0 }

  constructor(
    private readonly rows: TypedRows,
    private readonly columns: () => Shredder,
    private readonly codec: PageCodec & { readonly name: CompressionCodec },
  ) {
    this.out.appendBytes(MAGIC)
  }

  block(bytes: Buffer, count: number): Uint8Array[] {
    const columns = this.columns()
    this.rows.decode(bytes, count, this.written + this.held.rows, (row, size) => {
      columns.add(row)
      this.held.bytes += size
      if (++this.held.rows < GROUP_ROWS && this.held.bytes < GROUP_BYTES) return
      this.endGroup()
      keepHeap()
    })
    return this.take()
  }

  end(): Uint8Array[] {
    if (this.held.rows > 0) this.endGroup()
    const metadata: Omit<FileMetaData, 'metadata_length'> = {
      version: 2,
      created_by: 'tidemark',
      schema: this.columns().schema,
      num_rows: BigInt(this.written),
      row_groups: this.groups,
      key_value_metadata: this.rows.type.stored?.metadata as KeyValue[] | undefined,
    }
    writeMetadata(this.out, metadata as Parameters<typeof writeMetadata>[1])
    this.out.appendBytes(MAGIC)
    return this.take()
  }

  private endGroup(): void {
    const start = this.out.offset
    const columns = this.columns().leaves.map((leaf) => this.chunkOf(leaf))
    this.groups.push({
      columns,
      num_rows: BigInt(this.held.rows),
      file_offset: BigInt(start),
      total_byte_size: columns.reduce((sum, { meta_data }) => sum + (meta_data?.total_uncompressed_size ?? 0n), 0n),
      total_compressed_size: BigInt(this.out.offset - start),
    })
    this.columns().clear()
    this.written += this.held.rows
    this.held = { rows: 0, bytes: 0 }
  }

  private chunkOf({
    path,
    declared,
    encodedAs,
    values,
    definitionLevels,
    repetitionLevels,
    defined,
  }: Leaf): ColumnChunk {
    const { name, repetition_type } = path[path.length - 1]
    const element = { ...(encodedAs ?? declared), name, repetition_type }
    const { chunk } = writeColumn({
      writer: this.out,
      column: {
        columnName: name,
        element: element as WrittenElement,
        schemaPath: path.with(-1, element) as WrittenElement[],
        codec: this.codec.name,
        compressors: { [this.codec.name]: this.codec.compress },
        // The library's dictionary would take -0 for 0.
        encoding: values.some((value) => Object.is(value, -0)) ? 'PLAIN' : undefined,
        stats: encodedAs === undefined,
        pageSize: PAGE_BYTES,
        columnIndex: false,
        offsetIndex: false,
      },
      pageData: {
        values: element.converted_type === 'UTF8' ? asUtf8(values) : values,
        definitionLevels,
        repetitionLevels,
        maxDefinitionLevel: defined,
      },
    })
    if (chunk.meta_data && declared.type) chunk.meta_data.type = declared.type
    return chunk
  }

  /** The library's writer goes on counting the file's offset after its buffer is emptied. */
  private take(): Uint8Array[] {
    const bytes = new Uint8Array(this.out.getBuffer())
    this.out.index = 0
    return [bytes]
  }
}
