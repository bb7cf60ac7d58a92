/** `sslmode`, as libpq means it. pg's own reading has no fallback, and checks certificates in every mode. */
import { existsSync, readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import type { ConnectionOptions } from 'node:tls'
import { UsageError } from '../../engine/diagnostics/errors.js'

const MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full']
const SETTINGS = ['ssl', 'sslmode', 'sslrootcert', 'sslcert', 'sslkey', 'uselibpqcompat']

export interface Attempt {
  readonly connectionString: string
  readonly ssl: ConnectionOptions | false
}

/** The ways to connect, in the order in which they are tried. */
export function attemptsFor(url: string): Attempt[] {
  const [address, query = ''] = url.split(/\?(.*)/s)
  const given = new URLSearchParams(query)
  const setting = (name: string): string | undefined => given.get(name) ?? process.env[`PG${name.toUpperCase()}`]
  const file = (name: string, usual: string): string | undefined => {
    const path = setting(name) ?? [join(homedir(), '.postgresql', usual)].find(existsSync)
    return path === undefined || path === 'system' ? undefined : readFileSync(path, 'utf8')
  }
  const checksAll = setting('sslrootcert') === 'system' || /^(true|1)$/.test(given.get('ssl') ?? '')
  const mode = setting('sslmode') ?? (checksAll ? 'verify-full' : 'prefer')
  if (!MODES.includes(mode)) throw new UsageError(`sslmode is one of ${MODES.join(', ')}.`)
  const ca = file('sslrootcert', 'root.crt')
  // Any public authority signs for anyone, so with no name checked they prove nothing.
  if (mode === 'verify-ca' && ca === undefined) throw new UsageError('sslmode=verify-ca needs sslrootcert=FILE.')
  const ssl: ConnectionOptions = {
    ...{ ca, cert: file('sslcert', 'postgresql.crt'), key: file('sslkey', 'postgresql.key') },
    rejectUnauthorized: mode === 'verify-full' || ca !== undefined,
    ...(mode !== 'verify-full' && { checkServerIdentity: () => undefined }),
  }
  const rest = new URLSearchParams([...given].filter(([name]) => !SETTINGS.includes(name)))
  const connectionString = rest.size > 0 ? `${address}?${rest}` : address
  const ways: Record<string, Attempt['ssl'][]> = { disable: [false], allow: [false, ssl], prefer: [ssl, false] }
  return (ways[mode] ?? [ssl]).map((way) => ({ connectionString, ssl: way }))
}

/** Whether the server refused this way of connecting, so that the next is worth a try. A wrong password is not sent twice. */
export function refusesWay(error: unknown): boolean {
  const { code, message } = error as { code?: string; message: string }
  return code === '28000' || message.includes('does not support SSL')
}
