import type { Format } from '../../engine/records/schema.js'
import { checkFormatOptions, TIME_OPTIONS } from '../options.js'
import type { TimeOptions } from '../text/parse-time.js'

export interface DebeziumFormat extends Format, TimeOptions {
  readonly medium: 'message'
  readonly kind: 'debezium'
}

/**
 * A table's changes as Debezium captures them, in a topic or in files: JSON with or without schemas, or Avro.
 *
 * @example
 * const orders = t.table('orders', Order, { key: 'id', format: debezium() })
 */
export function debezium(options: TimeOptions = {}): DebeziumFormat {
  checkFormatOptions('debezium', options, TIME_OPTIONS)
  return { ...options, medium: 'message', kind: 'debezium' }
}

export function capturedFormatOf({ formats }: { readonly formats: readonly Format[] }): DebeziumFormat | undefined {
  return formats.find((format): format is DebeziumFormat => format.kind === 'debezium')
}
