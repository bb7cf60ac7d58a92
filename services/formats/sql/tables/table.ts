/** One table that a run writes: its checks, its making, and its filling from the rows that have waited. */
import { createReadStream } from 'node:fs'
import { createInterface } from 'node:readline'
import { BadValueError, TidemarkError, UsageError } from '../../../engine/diagnostics/errors.js'
import { parseRecordSchema } from '../../avro/parse.js'
import { isNullable, withoutNull } from '../../avro/types.js'
import type { TableOutputPlan } from '../../files/write/contract.js'
import { matchNames } from '../../text/names.js'
import { decodeRow } from '../cells.js'
import { type SqlColumn, takingJsonScalars } from '../column-checks.js'
import { type SqlConnection, SqlError } from '../connection.js'
import { columnList, type Load, type TableDialect, type Target, tableName } from './dialect.js'
import { mysqlTables } from './mysql.js'
import { postgresTables } from './postgres.js'
import { sqliteTables } from './sqlite.js'

const DIALECTS = { postgres: postgresTables, sqlite: sqliteTables, mysql: mysqlTables }
/** The least `max_allowed_packet` in use is 4 MB, and a character may take three bytes. */
const CHARACTERS_AT_ONCE = 1_000_000

export class TableWriter {
  readonly dialect: TableDialect
  private readonly name: string
  private readonly keyFields: readonly string[]
  private target: Target
  /** None while it is missing. */
  private columns: readonly SqlColumn[] = []
  private written = 0

  constructor(
    private readonly plan: TableOutputPlan,
    private readonly connection: SqlConnection,
  ) {
    const { table, upsertBy = [] } = plan.format
    this.dialect = DIALECTS[connection.dialect]
    this.name = `The table ${table} on connection ${plan.format.connection}`
    this.keyFields = [upsertBy].flat()
    this.target = { connection, table, key: [] }
  }

  get quoted(): string {
    return tableName(this.target)
  }

  /** Refuses a table that cannot take the output. */
  async check(): Promise<void> {
    const { connection, dialect, keyFields } = this
    const { schema, ifExists } = this.plan
    const fields = schema?.fields.map(({ name }) => name)
    const stray = keyFields.find((name) => fields && !fields.includes(name))
    if (stray !== undefined)
      throw new UsageError(`${this.name} is upserted by ${stray}, which is not a field of ${schema?.name}.`)
    this.columns = await dialect.columns(this.target)
    if (this.columns.length === 0) {
      if (schema) return
      throw new UsageError(`${this.name} does not exist. Create it, or give the sink a schema to make it from.`)
    }
    const mustBeEmpty = !ifExists && keyFields.length === 0
    if (mustBeEmpty && (await connection.query(`SELECT 1 FROM ${this.quoted} LIMIT 1`)).length > 0) {
      throw new UsageError(
        `${this.name} already holds data. Give --append or --replace, set ifExists to 'append' or 'replace', or name a key in upsertBy.`,
      )
    }
    this.columnsFor(fields ?? [])
    const key = this.columnsFor(keyFields).map(({ name }) => name)
    const isKey = (unique: readonly string[]): boolean =>
      unique.length === key.length && unique.every((name) => key.includes(name))
    if (key.length > 0 && !(await dialect.uniqueKeys(this.target)).some(isKey))
      throw new UsageError(
        `${this.name} cannot be upserted by ${key.join(', ')}. Give it a primary key or a unique index on just that.`,
      )
    this.target = { ...this.target, key }
  }

  /** Gives whether it was missing. */
  async create(): Promise<boolean> {
    const { connection, dialect, keyFields, target } = this
    const { schema } = this.plan
    if (!schema || (await dialect.columns(target)).length > 0) return false
    const parts = parseRecordSchema(schema).fields.map(({ name, type }) => {
      const isKey = keyFields.includes(name)
      return `${columnList(target, [name])} ${dialect.columnType(withoutNull(type), isKey)}${isNullable(type) && !isKey ? '' : ' NOT NULL'}`
    })
    if (keyFields.length > 0) parts.push(`PRIMARY KEY (${columnList(target, keyFields)})`)
    await connection.execute(
      `CREATE TABLE ${this.quoted} (${parts.join(', ')}) ${(await dialect.tableOptions?.(connection)) ?? ''}`,
    )
    return true
  }

  /** Within the transaction. */
  async fill(path: string): Promise<void> {
    const { connection, dialect, plan } = this
    if (!dialect.createCommits) await this.create()
    // Two runs must not both find the table empty.
    if (plan.ifExists === 'replace' || (!plan.ifExists && this.keyFields.length === 0))
      await dialect.lock?.(this.target)
    await this.check()
    if (plan.ifExists === 'replace') await connection.execute(`DELETE FROM ${this.quoted}`)
    const load = await dialect.loader(this.target)
    const fields = plan.schema?.fields.map(({ name }) => name) ?? []
    let batch = { names: fields, values: [] as unknown[], characters: 0 }
    const input = createReadStream(path)
    try {
      for await (const line of createInterface({ input })) {
        const { values, names = fields } = decodeRow(line)
        const sameNames = names.length === batch.names.length && names.every((name, at) => name === batch.names[at])
        if (!sameNames || batch.values.length >= dialect.valuesAtOnce || batch.characters >= CHARACTERS_AT_ONCE) {
          await this.write(load, batch.names, batch.values)
          batch = { names, values: [], characters: 0 }
        }
        batch.values.push(...values)
        batch.characters += line.length
      }
    } finally {
      input.destroy()
    }
    await this.write(load, batch.names, batch.values)
  }

  private columnsFor(fields: readonly string[]): SqlColumn[] {
    const names = this.columns.map(({ name }) => name)
    return matchNames(fields, names).map((match, index) => {
      if (match.length === 1) return this.columns[match[0]]
      throw new TidemarkError(
        `${this.name} has no column for the field ${fields[index]}. Its columns are ${names.join(', ')}.`,
      )
    })
  }

  /** `row` counts from 1 within the batch. */
  private refusal(row: number, column: string | undefined, reason: string): TidemarkError {
    return new TidemarkError(`${this.name}, row ${this.written + row}${column ? `, column ${column}` : ''}: ${reason}.`)
  }

  private async write(load: Load, fields: readonly string[], values: unknown[]): Promise<void> {
    if (values.length === 0) return
    const columns = this.columnsFor(fields)
    const names = columns.map(({ name }) => name)
    const lacking = this.target.key.find((name) => !names.includes(name))
    if (lacking !== undefined) throw this.refusal(1, lacking, 'the key is missing')
    for (const [field, column] of columns.entries()) {
      const fit = takingJsonScalars(this.dialect.fit(column), column)
      const isKey = this.target.key.includes(column.name)
      for (let at = field; at < values.length; at += fields.length) {
        try {
          values[at] = fit(values[at])
          if (isKey && values[at] === null)
            throw new BadValueError('the key is null, so no later run could find the row')
        } catch (error) {
          if (!(error instanceof BadValueError)) throw error
          throw this.refusal(Math.floor(at / fields.length) + 1, column.name, error.message)
        }
      }
    }
    await load(names, values).catch((error: unknown) => {
      throw error instanceof SqlError ? this.placed(error) : error
    })
    this.written += values.length / fields.length
  }

  /** A database counts rows from the start of its statement. */
  private placed(error: SqlError): TidemarkError {
    const reason = error.message.replace(/^.*?: /, '')
    const [, line, column] = /^COPY .*?, line (\d+)(?:, column (.*?): )?/m.exec(error.where ?? '') ?? []
    if (line) return this.refusal(Number(line), column, reason)
    const [ending, row] = / at row (\d+)$/.exec(reason) ?? []
    if (ending) return this.refusal(Number(row), undefined, reason.slice(0, -ending.length))
    return new SqlError(`${this.name}: ${reason}`, error.code)
  }
}
