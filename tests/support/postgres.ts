import { execFileSync } from 'node:child_process'
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { freePort } from '../../dev/kafka-broker.js'

// Debian keeps the server's programs off the PATH.
const DEBIAN = '/usr/lib/postgresql'
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : []
process.env.PATH = [process.env.PATH, ...versions.map((version) => join(DEBIAN, version, 'bin'))].join(delimiter)

/** For `describeWith`. */
export const POSTGRES = ['initdb', 'pg_ctl']

export interface Postgres {
  /** Of the database `postgres`, as its owner. */
  readonly url: string
  /** With `tls`, the server's own certificate, which is for `localhost`. */
  readonly certificate: string
  stop(): void
}

/** A new PostgreSQL server on loopback, in a temporary folder. */
export async function startPostgres({ tls = false } = {}): Promise<Postgres> {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-postgres-'))
  // The server refuses to run as root.
  const idOfNobody = (flag: string) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }))
  const user = process.getuid?.() === 0 ? { uid: idOfNobody('-u'), gid: idOfNobody('-g') } : undefined
  if (user) chownSync(folder, user.uid, user.gid)
  const run = (program: string, ...args: string[]) =>
    execFileSync(program, ['-D', join(folder, 'data'), ...args], { ...user, cwd: folder, stdio: 'pipe' })
  run('initdb', '-U', 'test', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync')
  const port = await freePort()
  const certificate = join(folder, 'data', 'server.crt')
  const request =
    'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -keyout data/server.key -out data/server.crt'
  if (tls) execFileSync('openssl', request.split(' '), { ...user, cwd: folder, stdio: 'pipe' })
  const settings = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off -c wal_level=logical -c ssl=${tls}`
  run('pg_ctl', '-l', join(folder, 'log'), '-w', '-o', settings, 'start')
  const stop = () => {
    process.off('exit', stop)
    run('pg_ctl', '-m', 'immediate', 'stop')
    rmSync(folder, { recursive: true, force: true })
  }
  process.on('exit', stop)
  return { url: `postgres://test@127.0.0.1:${port}/postgres`, certificate, stop }
}
