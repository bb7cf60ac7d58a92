export const COMPRESSIONS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const
export type Compression = (typeof COMPRESSIONS)[number]

/** On small Avro records it halves the bytes, while writer, broker and reader together use about the CPU of `none`. */
/** lz4, the cheapest of the others, halves the bytes and costs a job with much state a fifth of its rate. */
export const DEFAULT_COMPRESSION: Compression = 'none'

export const SASL_MECHANISMS = ['plain', 'scram-sha-256', 'scram-sha-512', 'oauthbearer'] as const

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
}

/** Plain data, so that it can be handed to a thread. It holds secrets: never log it. */
export interface KafkaConfig {
  /** `host:port` each. */
  readonly brokers: readonly string[]
  readonly clientId?: string
  /** PEM text. With no `ca`, Node's own authorities are trusted. */
  readonly tls?: { readonly ca?: string; readonly cert?: string; readonly key?: string }
  readonly sasl?: PasswordLogin | OAuthLogin
  /** For writing, unless a topic is given its own. */
  readonly compression?: Compression
}

export interface TopicPartition {
  readonly topic: string
  readonly partition: number
}

export function placeOf({ topic, partition }: TopicPartition): string {
  return `topic "${topic}" partition ${partition}`
}
