/**
 * A worker's own folder: `STATE_DIR/APP_ID/worker-N`, with its id and a folder for each task. Workers that are given one
 * state directory each take the first such folder that is free.
 */
import { randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import Database from 'libsql'
import { messageOf, TidemarkError } from '../engine/diagnostics/errors.js'
import { taskFolder } from './disk.js'

const ID = /^[\da-f-]{36}$/

export class StateDirectory {
  private constructor(
    readonly folder: string,
    /** The worker's static id in its group. */
    readonly id: string,
    private readonly lock: Database.Database,
  ) {}

  static claim(root: string, appId: string): StateDirectory {
    try {
      for (let number = 0; ; number++) {
        const folder = resolve(root, appId, `worker-${number}`)
        mkdirSync(folder, { recursive: true, mode: 0o700 })
        const lock = tryLock(join(folder, 'lock'))
        if (lock) return new StateDirectory(folder, idIn(folder), lock)
      }
    } catch (error) {
      throw new TidemarkError(
        `Cannot keep state in ${resolve(root)}: ${messageOf(error)}. Give a --state-dir that can be written.`,
      )
    }
  }

  /** The tasks that have a folder here. */
  tasks(): number[] {
    const names = existsSync(this.folder) ? readdirSync(this.folder) : []
    return names.flatMap((name) => (/^task-\d+$/.test(name) ? Number(name.slice('task-'.length)) : []))
  }

  remove(task: number): void {
    rmSync(taskFolder(this.folder, task), { recursive: true, force: true })
  }

  release(): void {
    this.lock.exec('ROLLBACK')
    this.lock.close()
  }
}

/** Node has no file locks. SQLite's are the system's own, which end with the process however it dies. */
function tryLock(path: string): Database.Database | undefined {
  const lock = new Database(path)
  try {
    lock.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE')
    return lock
  } catch (error) {
    lock.close()
    if ((error as { code?: string }).code === 'SQLITE_BUSY') return undefined
    throw error
  }
}

function idIn(folder: string): string {
  const path = join(folder, 'id')
  if (!existsSync(path) || !ID.test(readFileSync(path, 'utf8'))) writeFileSync(path, randomUUID())
  return readFileSync(path, 'utf8')
}
