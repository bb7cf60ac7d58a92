/** A query that a live job runs again and again. What differs goes through a topic of the job's own, which its source then reads. */
import type { Format, Row } from '../../engine/records/schema.js'
import { decodeValue } from '../../engine/values/codec.js'
import type { CodecMessages } from '../messages/formats.js'
import type { SqlQueryFormat } from './formats.js'

/** Of that topic, whose values are rows as the state holds them. */
export const QUERIED_ROWS: CodecMessages = {
  medium: 'message',
  kind: 'codec',
  decode: (bytes) => decodeValue(bytes) as Row,
}

export function refreshedQueryOf({ formats }: { readonly formats: readonly Format[] }): SqlQueryFormat | undefined {
  return formats.find(
    (format): format is SqlQueryFormat => format.kind === 'sqlQuery' && Object(format).refresh !== undefined,
  )
}
