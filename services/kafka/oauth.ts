import { messageOf } from '../engine/diagnostics/errors.js'
import type { OAuthLogin, SaslConversation, Token } from './config.js'
import { ConnectionFailure } from './retry.js'

const TIMEOUT_MS = 4000
const ASSUMED_LIFETIME_MS = 60_000

/** Logs in with bearer tokens. All connections of a thread share one. */
export class OAuthTokens {
  readonly mechanism = 'oauthbearer'
  private token?: Promise<Token>
  private renewAt = 0
  private request?: AbortController

  /** `issue` throws ConnectionFailure. */
  constructor(
    private readonly issue: (signal: AbortSignal) => Promise<Token>,
    readonly advice: string,
  ) {}

  /** Kafka answers a bad token with a challenge and no error code. kafkajs's own mechanism takes that for success. */
  async authenticate({ exchange }: SaslConversation): Promise<void> {
    const { value, extensions = {} } = await this.current()
    const pairs = Object.entries({ auth: `Bearer ${value}`, ...extensions }).map((pair) => `${pair.join('=')}\x01`)
    const answer = await exchange(Buffer.from(`n,,\x01${pairs.join('')}\x01`))
    if (answer.length === 0) return
    this.renewAt = 0
    throw new Error(`the token was not accepted: ${answer.toString('utf8', 0, 200)}`)
  }

  close(): void {
    this.request?.abort()
  }

  private current(): Promise<Token> {
    if (this.token && Date.now() < this.renewAt) return this.token
    // An issuer that never answers is asked again.
    this.renewAt = Date.now() + 2 * TIMEOUT_MS
    this.token = this.renew()
    return this.token
  }

  private async renew(): Promise<Token> {
    const request = new AbortController()
    this.request = request
    const timer = setTimeout(() => request.abort(new Error(`no answer in ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS)
    try {
      const token = await this.issue(request.signal)
      // At half its life, so that a session never starts on a token that is about to expire.
      const now = Date.now()
      this.renewAt = now + ((token.expiresAt ?? now + ASSUMED_LIFETIME_MS) - now) / 2
      return token
    } catch (error) {
      this.renewAt = Date.now() + 1000
      throw error
    } finally {
      clearTimeout(timer)
    }
  }
}

/** OAuth's client-credentials grant. */
export async function clientCredentials(login: OAuthLogin, signal: AbortSignal): Promise<Token> {
  const { tokenUrl, clientId, clientSecret, scope, extensions } = login
  const credentials = Buffer.from(`${encodeURIComponent(clientId)}:${encodeURIComponent(clientSecret)}`)
  try {
    const response = await fetch(tokenUrl, {
      method: 'POST',
      headers: { authorization: `Basic ${credentials.toString('base64')}`, accept: 'application/json' },
      body: new URLSearchParams({ grant_type: 'client_credentials', ...(scope && { scope }) }),
      redirect: 'error',
      signal,
    })
    // A parser's message would quote the body, which may hold a token.
    const granted = (await response.json().catch(() => null)) as { access_token?: unknown; expires_in?: unknown } | null
    if (!response.ok) throw new Error(`status ${response.status}`)
    if (typeof granted?.access_token !== 'string') throw new Error('its answer holds no access_token')
    const expiresAt = Date.now() + (Number(granted.expires_in) * 1000 || ASSUMED_LIFETIME_MS)
    return { value: granted.access_token, expiresAt, extensions }
  } catch (error) {
    const { origin, pathname } = new URL(tokenUrl)
    throw new ConnectionFailure(
      `${origin}${pathname} gave no token (${messageOf((error as Error).cause ?? error)})`,
      'Check --oauth-token-url, --oauth-client-id, --oauth-scope and TIDEMARK_OAUTH_CLIENT_SECRET.',
    )
  }
}
