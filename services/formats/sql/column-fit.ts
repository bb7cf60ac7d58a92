/** A database rounds a value to its column's type, and says nothing. These find the exact values that it would change. */
import { Decimal } from '../../engine/values/decimal.js'
import { numberOfText, spellsNumber } from '../../engine/values/numeric.js'
import type { Connection } from './connection.js'
import { quoteTable } from './connection.js'

/** Says why the column would change a value, which is as it is bound. */
export type ColumnCheck = (value: unknown) => string | undefined

const MOMENT = /^\d{4}-\d\d-\d\dT(\d\d:\d\d:\d\d)(?:\.(\d+))?/
const CLOCK = /\d\d:\d\d:\d\d\.(\d+)/

const digitsAfterPoint = (fraction = ''): number => fraction.replace(/0+$/, '').length

/** A double is an approximation already, so a `numeric` may round it. Decimals and times are bound as text. */
function postgresCheck(type: string): ColumnCheck | undefined {
  const [, scale] = /^numeric\(\d+,(\d+)\)$/.exec(type) ?? []
  const [time, precision = '6'] = /^time(?:stamp)?(?:\((\d)\))? with/.exec(type) ?? []
  const changes = (text: string): boolean => {
    if (scale !== undefined)
      return spellsNumber(text) && digitsAfterPoint(String(Decimal.from(text)).split('.')[1]) > Number(scale)
    if (time !== undefined) return digitsAfterPoint(CLOCK.exec(text)?.[1]) > Number(precision)
    const [, clock = '00:00:00', fraction] = MOMENT.exec(text) ?? []
    return clock !== '00:00:00' || digitsAfterPoint(fraction) > 0
  }
  if (scale === undefined && time === undefined && type !== 'date') return undefined
  return (value) => (typeof value === 'string' && changes(value) ? `would be rounded by its type, ${type}` : undefined)
}

/** In a column that is not of text or blobs, SQLite makes a number of text that spells one, and keeps 15 digits of a fraction. */
function sqliteCheck(type: string): ColumnCheck | undefined {
  if (!/INT/i.test(type) && /CHAR|CLOB|TEXT|BLOB|^$|^ANY$/i.test(type)) return undefined
  const isReal = !/INT/i.test(type) && /REAL|FLOA|DOUB/i.test(type)
  return (value) => {
    if (String(Number(value)) === value) return undefined
    const number = typeof value === 'string' && spellsNumber(value) ? numberOfText(value) : value
    const fits =
      typeof number === 'bigint'
        ? (isReal ? BigInt(Number(number)) : BigInt.asIntN(64, number)) === number
        : !(number instanceof Decimal)
    return fits && !(number !== value && /^0\d/.test(String(value)))
      ? undefined
      : `would lose digits to its type, ${type}`
  }
}

/** By column. */
export async function columnChecks(
  connection: Connection,
  table: string,
): Promise<Map<string, ColumnCheck | undefined>> {
  const [name, schema = 'main'] = table.split('.').reverse()
  const isPostgres = connection.dialect === 'postgres'
  const columns = await (isPostgres
    ? connection.query<Column>(
        'SELECT attname AS name, format_type(atttypid, atttypmod) AS type FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0',
        [quoteTable(table)],
      )
    : connection.query<Column>('SELECT name, type FROM pragma_table_info($1, $2)', [name, schema]))
  return new Map(columns.map((column) => [column.name, (isPostgres ? postgresCheck : sqliteCheck)(column.type)]))
}

interface Column {
  readonly name: string
  readonly type: string
}
