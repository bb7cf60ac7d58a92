import { basename } from 'node:path'
import { TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import type { AvroRecord } from '../../engine/records/schema.js'
import { parseSchema } from '../avro/parse.js'
import { planInput, readSplit } from '../files/input.js'
import { InferredShape, recordName } from './infer.js'

export interface InferOptions {
  readonly record?: string
  readonly format?: string
  /** Separated by commas. */
  readonly nulls?: string
}

/** Reads the whole file, so that the schema fits its last row as well as its first. */
export async function inferSchema(path: string, { record, format, nulls }: InferOptions): Promise<AvroRecord> {
  const shape = new InferredShape()
  const nullTexts = new Set(['', ...(nulls?.split(',') ?? [])])
  for (const split of (await planInput({ binding: path, formatName: format })).splits) {
    const kind = split.kind === 'file' ? split.file.format.kind : split.kind
    if (kind !== 'csv' && !kind.startsWith('json'))
      throw new UsageError(`A schema is drafted from CSV or JSON, and ${path} is neither.`)
    await readSplit(split, {
      row: (row) => shape.add(row, kind === 'csv' ? nullTexts : undefined),
      bad: ({ message }) => {
        throw new TidemarkError(message)
      },
    })
  }
  if (shape.objects === 0) throw new TidemarkError(`${path} has no rows to draft a schema from.`)
  const schema = shape.record(record ?? recordName(basename(path).split('.')[0]), new Set())
  parseSchema(schema)
  return schema
}
