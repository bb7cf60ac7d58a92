/** Change events of a table `items`, in the shape that Debezium's connector for PostgreSQL gives them. */
const COLUMNS = [
  { field: 'id', type: 'int32' },
  { field: 'price', type: 'bytes', name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale: '2' } },
  { field: 'seen', type: 'int64', name: 'io.debezium.time.MicroTimestamp' },
  { field: 'text', type: 'string' },
]

export const UNCHANGED = '__debezium_unavailable_value'
export const LONG = 'long '.repeat(600)

export const event = (op: string, lsn: number, row?: object) => ({
  before: op === 'd' ? { price: null, seen: null, text: '', ...row } : null,
  after: op === 'd' || op === 't' ? null : { price: null, seen: null, text: 'short', ...row },
  source: { lsn, ts_ms: 1_700_000_000_000 },
  op,
})

export const withSchema = (payload: object) => ({
  schema: { type: 'struct', fields: ['before', 'after'].map((field) => ({ field, type: 'struct', fields: COLUMNS })) },
  payload,
})

/** 19.90, and 2024-03-10T12:34:56.789123Z. */
export const TYPED = { price: 'B8Y=', seen: 1_710_074_096_789_123 }
