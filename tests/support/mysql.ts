import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir, userInfo } from 'node:os'
import { delimiter, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { freePort } from '../../dev/kafka-broker.js'
import { connectTo } from '../../services/formats/sql/connection.js'

// Debian keeps the server off a user's PATH.
process.env.PATH = [process.env.PATH, '/usr/sbin'].join(delimiter)

/** For `describeWith`. */
export const MARIADB = ['mariadbd', 'mariadb-install-db']

export interface Mysql {
  /** Of the empty database `test`, as root. */
  readonly url: string
  /** MySQL's own authority. MariaDB has no TLS here. */
  readonly authority: string
  stop(): Promise<void>
}

/** A new server on loopback, in a temporary folder: MariaDB, or the MySQL whose `mysqld` is given. */
export async function startMysql(mysqld?: string): Promise<Mysql> {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-mysql-'))
  const common = ['--no-defaults', `--datadir=${join(folder, 'data')}`, `--user=${userInfo().username}`]
  if (mysqld) execFileSync(mysqld, [...common, '--initialize-insecure'], { stdio: 'pipe' })
  else
    execFileSync('mariadb-install-db', [...common, '--auth-root-authentication-method=normal', '--skip-test-db'], {
      stdio: 'pipe',
    })
  const port = await freePort()
  const settings = ['--bind-address=127.0.0.1', `--port=${port}`, `--socket=${join(folder, 'socket')}`]
  // The laxest settings, and a zone of its own, which the product must not go by.
  const lax = ['--sql-mode=', '--default-time-zone=+05:30', '--innodb-flush-log-at-trx-commit=0']
  const server = spawn(mysqld ?? 'mariadbd', [...common, ...settings, ...lax, ...(mysqld ? ['--mysqlx=0'] : [])], {
    stdio: 'ignore',
  })
  const exited = once(server, 'exit')
  const kill = () => server.kill('SIGKILL')
  process.on('exit', kill)
  const address = `mysql://root@127.0.0.1:${port}`
  for (const deadline = Date.now() + 120_000; ; await sleep(100)) {
    try {
      const connection = await connectTo(address, 'the server')
      await connection.execute('CREATE DATABASE test CHARACTER SET utf8mb4')
      await connection.close()
      break
    } catch (error) {
      if (server.exitCode !== null || Date.now() > deadline) throw error
    }
  }
  const stop = async () => {
    process.off('exit', kill)
    kill()
    await exited
    rmSync(folder, { recursive: true, force: true })
  }
  return { url: `${address}/test`, authority: join(folder, 'data', 'ca.pem'), stop }
}
