import { isScalar } from '../../avro/types.js'
import { type SqlColumn, sqliteFit } from '../column-checks.js'
import { indexColumnsOf, inserting, onConflict, type TableDialect, type Target } from './dialect.js'

const TYPES: Readonly<Record<string, string>> = {
  ...{ boolean: 'INTEGER', int: 'INTEGER', long: 'INTEGER' },
  ...{ float: 'REAL', double: 'REAL', bytes: 'BLOB', fixed: 'BLOB' },
}

function placeOf({ table }: Target): string[] {
  const [name, schema = 'main'] = table.split('.').reverse()
  return [name, schema]
}

export const sqliteTables: TableDialect = {
  // It takes 32,766 parameters, but is slow to prepare so many.
  valuesAtOnce: 2000,
  // It would round a decimal that is not text.
  columnType: (type) => (isScalar(type) && !type.logical && TYPES[type.kind]) || 'TEXT',
  columns: (target) =>
    target.connection.query<SqlColumn>('SELECT name, type FROM pragma_table_info($1, $2)', placeOf(target)),
  async uniqueKeys(target) {
    // An integer primary key has no index.
    const query = `SELECT NULL AS id, name FROM pragma_table_info($1, $2) WHERE pk > 0 UNION ALL
      SELECT list.name, info.name FROM pragma_index_list($1, $2) list, pragma_index_info(list.name, $2) info
      WHERE list."unique" AND NOT list.partial`
    return indexColumnsOf(await target.connection.query(query, placeOf(target)))
  },
  fit: sqliteFit,
  loader: async (target) => inserting(target, (columns) => onConflict(target, columns)),
}
