export const COMPRESSIONS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const
export type Compression = (typeof COMPRESSIONS)[number]

/** lz4, the cheapest of the others, halves the bytes and costs a job with much state a fifth of its rate. */
export const DEFAULT_COMPRESSION: Compression = 'none'

export const DEFAULT_CLIENT_ID = 'tidemark'

export const SASL_MECHANISMS = ['plain', 'scram-sha-256', 'scram-sha-512', 'oauthbearer', 'aws-msk-iam'] as const

export interface PasswordLogin {
  readonly mechanism: 'plain' | 'scram-sha-256' | 'scram-sha-512'
  readonly username: string
  readonly password: string
}

export interface OAuthLogin {
  readonly mechanism: 'oauthbearer'
  readonly tokenUrl: string
  readonly clientId: string
  readonly clientSecret: string
  readonly scope?: string
  readonly extensions?: Token['extensions']
}

/** With the credentials that any AWS SDK would find. The default region is the one in the brokers' names. */
export interface MskIamLogin {
  readonly mechanism: 'aws-msk-iam'
  readonly region?: string
}

export interface Token {
  readonly value: string
  /** In epoch milliseconds. The default is in a minute. Another is asked for when half of its life has passed. */
  readonly expiresAt?: number
  /** SASL extensions, such as Confluent Cloud's `logicalCluster`. */
  readonly extensions?: Readonly<Record<string, string>>
}

export interface SaslConversation {
  readonly host: string
  readonly port: number
  /** Sends one message, and gives the broker's answer. It rejects if the broker refuses. */
  exchange(message: Uint8Array): Promise<Buffer>
}

/**
 * A login of your own: a provider of tokens, or a whole SASL mechanism.
 *
 * @example
 * export default {
 *   mechanism: 'oauthbearer',
 *   token: () => readFile('/var/run/secrets/kafka/token', 'utf8'),
 * } satisfies CodeLogin
 */
export type CodeLogin =
  | { readonly mechanism: 'oauthbearer'; token(signal: AbortSignal): string | Token | Promise<string | Token> }
  | { readonly mechanism: string; authenticate(conversation: SaslConversation): Promise<void> }

/** The path of a module whose default export is a `CodeLogin`. Each thread loads it. */
export interface ModuleLogin {
  readonly module: string
}

export interface TlsConfig {
  readonly ca?: string
  readonly cert?: string
  readonly key?: string
}

/** Plain data but for a `CodeLogin`, so that it can be handed to a thread. It holds secrets: never log it. */
export interface KafkaConfig {
  /** `host:port` each. */
  readonly brokers: readonly string[]
  /** What the brokers' quotas and logs know it by. A job's default is its app id. */
  readonly clientId?: string
  /** PEM text. With no `ca`, Node's own authorities are trusted. A login to another machine implies TLS, unless this is `false`. */
  readonly tls?: TlsConfig | false
  readonly sasl?: PasswordLogin | OAuthLogin | MskIamLogin | CodeLogin | ModuleLogin
  /** For writing, unless a topic is given its own. */
  readonly compression?: Compression
}

export interface TopicPartition {
  readonly topic: string
  readonly partition: number
}

/** The leader epoch of a position before which nothing has been read. */
export const NO_EPOCH = -1

/** Whether it can be handed to a thread. */
export function isPlainData({ sasl }: KafkaConfig): boolean {
  return !sasl || !('token' in sasl || 'authenticate' in sasl)
}

export function tlsFor({ tls, sasl }: KafkaConfig, host: string): TlsConfig | undefined {
  if (tls !== undefined) return tls || undefined
  return sasl && !/^(localhost|127(\.\d+){3}|::1)$/i.test(host) ? {} : undefined
}

export function placeOf({ topic, partition }: TopicPartition): string {
  return `topic "${topic}" partition ${partition}`
}
