/**
 * A table as an output. Rows wait in a temporary file until the run has succeeded, so the transaction is short, and a
 * query of the same run never meets its locks. Tables on one connection share that transaction.
 */
import { mkdirSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { PendingOutput, TableOutputPlan } from '../files/write/contract.js'
import { FileOutput } from '../files/write/file-output.js'
import { enclosed } from '../files/write/frames.js'
import { StagedFile } from '../files/write/staging.js'
import { connect, connectionUrl, type SqlConnection } from './connection.js'
import { TableWriter } from './tables/table.js'

/** The one transaction of a run on a connection. */
class Session {
  readonly tables = new Map<string, TableWriter>()
  /** Before the transaction, where making one would end it. They are dropped if it fails. */
  private made: TableWriter[] = []
  private begun: Promise<void> | undefined
  private committed: Promise<void> | undefined

  constructor(readonly connection: SqlConnection) {}

  begin(): Promise<void> {
    this.begun ??= this.makeTables().then(() => this.connection.begin())
    return this.begun
  }

  commit(): Promise<void> {
    // A commit whose answer is lost may have happened.
    this.made = []
    this.committed ??= this.connection.execute('COMMIT').then(() => this.connection.close())
    return this.committed
  }

  async discard(): Promise<void> {
    const names = this.made.splice(0).map(({ quoted }) => quoted)
    // On a lost connection they stay, empty, and the next run fills them.
    if (names.length > 0) await this.connection.execute(`ROLLBACK; DROP TABLE ${names}`).catch(() => {})
    await this.connection.close()
  }

  private async makeTables(): Promise<void> {
    for (const table of this.tables.values())
      if (table.dialect.createCommits && (await table.create())) this.made.push(table)
  }
}

/** Opens the tables of one run. */
export function tableOpener(): (plan: TableOutputPlan) => Promise<PendingOutput> {
  const sessions = new Map<string | undefined, Session>()
  return async (plan) => {
    const { connection, table: name } = plan.format
    const url = connectionUrl(connection)
    const session = sessions.get(url) ?? new Session(await connect(connection, { create: true }))
    sessions.set(url, session)
    try {
      if (session.tables.has(name)) throw new UsageError(`Two outputs would be written to the table ${name}.`)
      const table = new TableWriter(plan, session.connection)
      session.tables.set(name, table)
      await table.check()
      return tableOutput(table, session)
    } catch (error) {
      await session.discard()
      throw error
    }
  }
}

function tableOutput(table: TableWriter, session: Session): PendingOutput {
  const folder = new StagedFile(tmpdir())
  mkdirSync(folder.path, 0o700)
  const path = join(folder.path, 'rows')
  const waiting = new FileOutput({ path }, enclosed(''))
  return {
    write: (bytes, start, end, rows) => waiting.write(bytes, start, end, rows),
    async finish() {
      await waiting.finish()
      await waiting.publish()
      await session.begin()
      await table.fill(path)
    },
    async publish() {
      await session.commit()
      folder.remove()
    },
    async discard() {
      await waiting.discard()
      folder.remove()
      await session.discard()
    },
  }
}
