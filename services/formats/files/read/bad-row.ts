import { BadValueError } from '../../../engine/diagnostics/errors.js'
import { nameOfFile } from './chunks.js'
import type { BadRow, InputFile } from './contract.js'

type Source = Pick<InputFile, 'path' | 'base'> & { readonly format: { readonly kind: string } }

export function hasColumns({ kind }: Source['format']): boolean {
  return /csv|sql|parquet|excel/.test(kind)
}

export function badRow(file: Source, line: number | null, position: number, raw: string, error: BadValueError): BadRow {
  const { reason, field, shown } = error
  const row =
    line === null ? `record ${position - file.base}` : `${file.format.kind === 'excel' ? 'row' : 'line'} ${line}`
  const column = field === undefined ? '' : `, ${hasColumns(file.format) ? 'column' : 'field'} ${field}`
  const bare = new BadValueError(reason, undefined, shown)
  const message = `${nameOfFile(file)}, ${row}${column}: ${bare.message}`
  return { message, file: nameOfFile(file), line, column: field ?? null, reason: bare.redacted, raw, position }
}
