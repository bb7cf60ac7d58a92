/**
 * Who may ask for what. With no token the only protection is that the caller is on this machine, and a page from
 * another site is too: it runs in the user's browser. Such a page shows by its Origin, or, once it has pointed its
 * own name at 127.0.0.1 (DNS rebinding), by its Host.
 */
import { createHash, timingSafeEqual } from 'node:crypto'
import type { IncomingHttpHeaders } from 'node:http'
import { isIPv4 } from 'node:net'
import type { HttpOptions } from './service.js'

/** `open` is the probes and metrics, `page` the console's page, which holds no data, and `api` all the rest. */
export type Exposure = 'open' | 'page' | 'api'

export interface Refusal {
  readonly status: 401 | 403
  readonly error: string
}

export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host.toLowerCase()) || (isIPv4(host) && host.startsWith('127.'))
}

function isFromAnotherSite({ origin, host, 'sec-fetch-site': site }: IncomingHttpHeaders): boolean {
  // The browser's own word comes first, since it holds behind a proxy that rewrites Host.
  if (site !== undefined) return site !== 'same-origin' && site !== 'none'
  return origin !== undefined && origin !== `http://${host}` && origin !== `https://${host}`
}

function holdsToken(headers: IncomingHttpHeaders, token: string): boolean {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest()
  const given = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1]
  return given !== undefined && timingSafeEqual(digest(given), digest(token))
}

export function refusalOf(
  exposure: Exposure,
  headers: IncomingHttpHeaders,
  { host, token }: Pick<HttpOptions, 'host' | 'token'>,
): Refusal | undefined {
  const local = isLoopback(host)
  if (local && token === undefined && !isLoopback((headers.host ?? 'localhost').replace(/:\d+$/, ''))) {
    const error = 'With no token, this server answers only as localhost. Use that name, or set TIDEMARK_HTTP_TOKEN.'
    return { status: 403, error }
  }
  if (exposure === 'open') return undefined
  if (!local && token === undefined) {
    const error = 'Beyond loopback the console and API are off without a token. Set TIDEMARK_HTTP_TOKEN and restart.'
    return { status: 403, error }
  }
  if (exposure === 'api' && isFromAnotherSite(headers)) {
    return { status: 403, error: "Another site's page may not call this API." }
  }
  if (token !== undefined && !holdsToken(headers, token)) {
    return { status: 401, error: 'The token is missing or wrong. Send it as "Authorization: Bearer TOKEN".' }
  }
  return undefined
}
