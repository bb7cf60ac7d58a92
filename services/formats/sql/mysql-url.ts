/** A MySQL URL as the ways to connect that it allows. Its options have the names and meanings of the `mysql` client's. */
import { readFileSync } from 'node:fs'
import { isIP } from 'node:net'
import type { ConnectionOptions } from 'mysql2'
import { UsageError } from '../../engine/diagnostics/errors.js'

const MODES = ['DISABLED', 'PREFERRED', 'REQUIRED', 'VERIFY_CA', 'VERIFY_IDENTITY']
const OPTIONS = ['ssl-mode', 'ssl-ca', 'ssl-cert', 'ssl-key', 'socket']

/** In the order in which they are tried. */
export function mysqlAttempts(url: string): ConnectionOptions[] {
  const { hostname, port, username, password, pathname, searchParams: given } = new URL(url)
  // An option that was passed over might be the one that asks for TLS.
  if ([...given.keys()].some((name) => !OPTIONS.includes(name)))
    throw new UsageError(`A MySQL URL takes only the options ${OPTIONS.join(', ')}.`)
  const [ca, cert, key] = ['ssl-ca', 'ssl-cert', 'ssl-key'].map((name) => {
    const path = given.get(name)
    return path === null ? undefined : readFileSync(path, 'utf8')
  })
  const mode = given.get('ssl-mode')?.toUpperCase() ?? (ca === undefined ? 'PREFERRED' : 'VERIFY_CA')
  const host = hostname.replace(/^\[|\]$/g, '')
  if (!MODES.includes(mode)) throw new UsageError(`ssl-mode is one of ${MODES.join(', ')}.`)
  if (mode === 'VERIFY_CA' && ca === undefined) throw new UsageError('ssl-mode=VERIFY_CA needs ssl-ca=FILE.')
  // mysql2 does not compare an address with the certificate.
  if (mode === 'VERIFY_IDENTITY' && isIP(host))
    throw new UsageError('ssl-mode=VERIFY_IDENTITY needs a host name, not an address.')
  const plain: ConnectionOptions = {
    host,
    port: Number(port || 3306),
    socketPath: given.get('socket') ?? undefined,
    user: decodeURIComponent(username),
    password: decodeURIComponent(password),
    database: decodeURIComponent(pathname.slice(1)) || undefined,
  }
  const ssl = {
    ca,
    cert,
    key,
    rejectUnauthorized: mode.startsWith('VERIFY'),
    verifyIdentity: mode === 'VERIFY_IDENTITY',
  }
  return mode === 'DISABLED' ? [plain] : mode === 'PREFERRED' ? [{ ...plain, ssl }, plain] : [{ ...plain, ssl }]
}
