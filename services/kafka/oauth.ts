import { messageOf } from '../engine/errors.js'
import type { OAuthLogin } from './config.js'
import type { SaslExchange } from './protocol/kafkajs.js'
import { WireWriter } from './protocol/wire.js'
import { ConnectionFailure } from './retry.js'

const TIMEOUT_MS = 4000
const ASSUMED_LIFETIME_S = 60

/** Logs in with tokens got by OAuth's client-credentials grant. All connections of a thread share one token. */
export class OAuthTokens {
  private token?: Promise<string>
  private renewAt = 0
  private request?: AbortController

  constructor(private readonly login: OAuthLogin) {}

  /** Kafka answers a bad token with a challenge and no error code. kafkajs's own mechanism takes that for success. */
  async authenticate({ saslAuthenticate }: SaslExchange): Promise<void> {
    const message = Buffer.from(`n,,\x01auth=Bearer ${await this.current()}\x01\x01`)
    const asItIs = (bytes: Buffer): Buffer => bytes
    const answer = await saslAuthenticate({
      request: { encode: () => Buffer.concat(new WireWriter().bytes(message).finish()) },
      response: { decode: asItIs, parse: asItIs },
    })
    if (answer.length <= 4) return
    this.renewAt = 0
    throw new Error(`the token was not accepted: ${answer.toString('utf8', 4, 200)}`)
  }

  close(): void {
    this.request?.abort()
  }

  private current(): Promise<string> {
    if (this.token && Date.now() < this.renewAt) return this.token
    this.renewAt = Number.POSITIVE_INFINITY
    this.token = this.renew()
    return this.token
  }

  private async renew(): Promise<string> {
    const { tokenUrl, clientId, clientSecret, scope } = this.login
    const credentials = Buffer.from(`${encodeURIComponent(clientId)}:${encodeURIComponent(clientSecret)}`)
    const request = new AbortController()
    this.request = request
    const timer = setTimeout(() => request.abort(new Error(`no answer in ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS)
    try {
      const response = await fetch(tokenUrl, {
        method: 'POST',
        headers: { authorization: `Basic ${credentials.toString('base64')}`, accept: 'application/json' },
        body: new URLSearchParams({ grant_type: 'client_credentials', ...(scope && { scope }) }),
        redirect: 'error',
        signal: request.signal,
      })
      // A parser's message would quote the body, which may hold a token.
      const granted = (await response.json().catch(() => null)) as {
        access_token?: unknown
        expires_in?: unknown
      } | null
      if (!response.ok) throw new Error(`status ${response.status}`)
      if (typeof granted?.access_token !== 'string') throw new Error('its answer holds no access_token')
      // At half its life, so that a session never starts on a token that is about to expire.
      this.renewAt = Date.now() + ((Number(granted.expires_in) || ASSUMED_LIFETIME_S) * 1000) / 2
      return granted.access_token
    } catch (error) {
      this.renewAt = Date.now() + 1000
      const { origin, pathname } = new URL(tokenUrl)
      throw new ConnectionFailure(
        `${origin}${pathname} gave no token (${messageOf((error as Error).cause ?? error)})`,
        'Check --oauth-token-url, --oauth-client-id, --oauth-scope and TIDEMARK_OAUTH_CLIENT_SECRET.',
      )
    } finally {
      clearTimeout(timer)
    }
  }
}
