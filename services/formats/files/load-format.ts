/** Each format's reader and writer, loaded when it is first needed, so that a run pays only for the formats that it uses. */
import type { FileFormat } from './formats.js'
import type { FormatReader } from './read/contract.js'
import type { FormatWriter } from './write/contract.js'

export async function readerOf({ kind }: FileFormat): Promise<FormatReader> {
  switch (kind) {
    case 'csv':
      return (await import('./csv/read.js')).csvReader
    case 'jsonLines':
      return (await import('./json/read.js')).jsonLinesReader
    case 'jsonArray':
      return (await import('./json/read.js')).jsonArrayReader
    case 'avroFile':
      return (await import('./avro/read.js')).containerReader
    case 'xml':
      return (await import('./xml/read.js')).xmlReader
    case 'parquet':
      return (await import('./parquet/read.js')).parquetReader
    case 'excel':
      return (await import('./excel/read.js')).excelReader
  }
}

export async function writerOf({ kind }: FileFormat): Promise<FormatWriter> {
  switch (kind) {
    case 'csv':
      return (await import('./csv/write.js')).csvWriter
    case 'jsonLines':
      return (await import('./json/write.js')).jsonLinesWriter
    case 'jsonArray':
      return (await import('./json/write.js')).jsonArrayWriter
    case 'avroFile':
      return (await import('./avro/write.js')).containerWriter
    case 'xml':
      return (await import('./xml/write.js')).xmlWriter
    case 'parquet':
      return (await import('./parquet/write.js')).parquetWriter
    case 'excel':
      return (await import('./excel/write.js')).excelWriter
  }
}
