export type { Duration } from './engine/duration.js'
export { BadValueError, CancelledError, TidemarkError, UsageError } from './engine/errors.js'
export { type Param, param } from './engine/params.js'
export { type Format, type Row, type Schema, schema } from './engine/schema.js'
export { Decimal } from './engine/values/decimal.js'
export {
  type AvroFileOptions,
  avroFile,
  type CsvOptions,
  csv,
  type FileOptions,
  jsonArray,
  jsonLines,
  tsv,
} from './formats/files/formats.js'
export { type AvroOptions, avro, json } from './formats/messages/formats.js'
