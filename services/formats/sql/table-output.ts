/**
 * A table as an output. Rows wait in a temporary file until the run has succeeded, so the transaction is short, and a
 * query of the same run never meets its locks. Tables on one connection share that transaction.
 */
import { createReadStream, mkdirSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { BadValueError, TidemarkError, UsageError } from '../../engine/errors.js'
import { parseRecordSchema } from '../avro/parse.js'
import { isNullable } from '../avro/types.js'
import { Aside } from '../files/write/aside.js'
import type { PendingOutput, TableOutputPlan } from '../files/write/contract.js'
import { FileOutput } from '../files/write/file-output.js'
import { enclosed } from '../files/write/frames.js'
import { matchNames } from '../text/names.js'
import { columnType, decodeRow } from './cells.js'
import type { ColumnFit } from './column-fit.js'
import { columnFits } from './column-fit.js'
import { type Connection, connect, connectionUrl, quoteIdentifier, quoteTable } from './connection.js'

/** SQLite takes 32,766 parameters and PostgreSQL 65,535, but SQLite is slow to prepare so many. */
const PARAMETERS_AT_ONCE = 2000
const CHARACTERS_AT_ONCE = 4_000_000

interface Session {
  readonly connection: Connection
  readonly tables: Set<string>
  begun?: Promise<void>
  committed?: Promise<void>
}

/** Opens the tables of one run. */
export function tableOpener(): (plan: TableOutputPlan) => Promise<PendingOutput> {
  const sessions = new Map<string | undefined, Session>()
  return async (plan) => {
    const { connection: name, table } = plan.format
    const url = connectionUrl(name)
    const session = sessions.get(url) ?? { connection: await connect(name, { create: true }), tables: new Set() }
    sessions.set(url, session)
    try {
      if (session.tables.has(table)) throw new UsageError(`Two outputs would be written to the table ${table}.`)
      session.tables.add(table)
      await new Table(plan, session.connection).check()
      return tableOutput(plan, session)
    } catch (error) {
      await session.connection.close()
      throw error
    }
  }
}

function tableOutput(plan: TableOutputPlan, session: Session): PendingOutput {
  const { connection } = session
  const folder = new Aside(tmpdir())
  mkdirSync(folder.path, 0o700)
  const path = join(folder.path, 'rows')
  const waiting = new FileOutput({ path }, enclosed(''))
  return {
    write: (bytes, start, end, rows) => waiting.write(bytes, start, end, rows),
    async finish() {
      await waiting.finish()
      await waiting.publish()
      session.begun ??= connection.begin()
      await session.begun
      await new Table(plan, connection).fill(path)
    },
    async publish() {
      session.committed ??= connection.execute('COMMIT').then(() => connection.close())
      await session.committed
      folder.remove()
    },
    async discard() {
      await waiting.discard()
      folder.remove()
      await connection.close()
    },
  }
}

class Table {
  private readonly name: string
  private readonly quoted: string
  private fits = new Map<string, ColumnFit>()
  private inserted = 0

  constructor(
    private readonly plan: TableOutputPlan,
    private readonly connection: Connection,
  ) {
    this.name = `The table ${plan.format.table} on connection ${plan.format.connection}`
    this.quoted = quoteTable(plan.format.table)
  }

  /** Refuses a table that cannot take the output. Gives its columns, or undefined if it is to be made. */
  async check(): Promise<readonly string[] | undefined> {
    const { schema, ifExists } = this.plan
    if (!(await this.exists())) {
      if (schema) return undefined
      throw new UsageError(`${this.name} does not exist. Create it, or give the sink a schema to make it from.`)
    }
    let columns: readonly string[] = []
    const sample = ifExists ? 'LIMIT 0' : 'LIMIT 1'
    for await (const batch of this.connection.batches(`SELECT * FROM ${this.quoted} ${sample}`)) {
      if (batch.rows.length > 0)
        throw new UsageError(
          `${this.name} already holds data. Give --append or --replace, or set ifExists to 'append' or 'replace'.`,
        )
      columns = batch.columns
    }
    if (schema)
      this.columnList(
        schema.fields.map(({ name }) => name),
        columns,
      )
    return columns
  }

  /** Within the transaction. */
  async fill(path: string): Promise<void> {
    const { connection, plan, quoted } = this
    // Two runs must not both find the table empty. Readers are not held up, and SQLite's transaction locks already.
    if (connection.dialect === 'postgres' && plan.ifExists !== 'append' && (await this.exists())) {
      await connection.execute(`LOCK TABLE ${quoted} IN EXCLUSIVE MODE`)
    }
    const columns = (await this.check()) ?? (await this.create())
    this.fits = await columnFits(connection, plan.format.table)
    if (plan.ifExists === 'replace') await connection.execute(`DELETE FROM ${quoted}`)
    const fields = plan.schema?.fields.map(({ name }) => name) ?? []
    let batch = { names: fields, values: [] as unknown[], characters: 0 }
    const input = createReadStream(path)
    try {
      for await (const line of createInterface({ input })) {
        const { values, names = fields } = decodeRow(line)
        const sameNames = names.length === batch.names.length && names.every((name, at) => name === batch.names[at])
        if (!sameNames || batch.values.length >= PARAMETERS_AT_ONCE || batch.characters >= CHARACTERS_AT_ONCE) {
          await this.insert(batch.names, batch.values, columns)
          batch = { names, values: [], characters: 0 }
        }
        batch.values.push(...values)
        batch.characters += line.length
      }
    } finally {
      input.destroy()
    }
    await this.insert(batch.names, batch.values, columns)
  }

  private async exists(): Promise<boolean> {
    const [table, schema = 'main'] = this.plan.format.table.split('.').reverse()
    const found =
      this.connection.dialect === 'postgres'
        ? this.connection.query('SELECT 1 WHERE to_regclass($1) IS NOT NULL', [this.quoted])
        : this.connection.query('SELECT 1 FROM pragma_table_info($1, $2)', [table, schema])
    return (await found).length > 0
  }

  private async create(): Promise<string[]> {
    const fields = this.plan.schema ? parseRecordSchema(this.plan.schema).fields : []
    const definitions = fields.map(({ name, type }) => {
      return `${quoteIdentifier(name)} ${columnType(type, this.connection.dialect)}${isNullable(type) ? '' : ' NOT NULL'}`
    })
    await this.connection.execute(`CREATE TABLE ${this.quoted} (${definitions.join(', ')})`)
    return fields.map(({ name }) => name)
  }

  private columnList(names: readonly string[], columns: readonly string[]): string {
    const quoted = matchNames(names, columns).map((match, index) => {
      if (match.length === 1) return quoteIdentifier(columns[match[0]])
      throw new TidemarkError(
        `${this.name} has no column for the field ${names[index]}. Its columns are ${columns.join(', ')}.`,
      )
    })
    return quoted.join(', ')
  }

  private fit(names: readonly string[], values: unknown[], columns: readonly string[]): void {
    for (const [field, [column]] of matchNames(names, columns).entries()) {
      const fit = this.fits.get(columns[column])
      for (let at = field; fit !== undefined && at < values.length; at += names.length) {
        try {
          values[at] = fit(values[at])
        } catch (error) {
          if (!(error instanceof BadValueError)) throw error
          const row = this.inserted + Math.floor(at / names.length) + 1
          throw new TidemarkError(`${this.name}, row ${row}, column ${columns[column]}: ${error.message}.`)
        }
      }
    }
    this.inserted += values.length / names.length
  }

  private async insert(names: readonly string[], values: unknown[], columns: readonly string[]): Promise<void> {
    if (values.length === 0) return
    this.fit(names, values, columns)
    const tuples: string[] = []
    for (let first = 1; first <= values.length; first += names.length) {
      tuples.push(`(${names.map((_, at) => (this.connection.dialect === 'sqlite' ? '?' : `$${first + at}`))})`)
    }
    await this.connection.query(
      `INSERT INTO ${this.quoted} (${this.columnList(names, columns)}) VALUES ${tuples}`,
      values,
    )
  }
}
