import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import type { Command } from 'commander'
import { messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import { secretFrom } from '../../formats/secrets.js'
import {
  COMPRESSIONS,
  type Compression,
  DEFAULT_COMPRESSION,
  type KafkaConfig,
  SASL_MECHANISMS,
} from '../../kafka/config.js'
import { flag, type Pairs, pairsFlag, switchFlag } from './flag.js'

/** The options that `addKafkaFlags` adds, as commander parses them. */
export interface KafkaFlags {
  readonly brokers?: string
  readonly tls?: boolean
  readonly tlsCa?: string
  readonly tlsCert?: string
  readonly tlsKey?: string
  readonly saslMechanism?: string
  readonly saslUsername?: string
  readonly oauthTokenUrl?: string
  readonly oauthClientId?: string
  readonly oauthScope?: string
  readonly oauthExtension?: Pairs
  readonly awsRegion?: string
  readonly saslModule?: string
  readonly compression?: Compression
}

export function addKafkaFlags(command: Command): Command {
  const options = [
    flag('--brokers <host:port,...>', 'Kafka brokers to start from'),
    switchFlag('--tls', 'connect with TLS; the three --tls- flags imply it'),
    switchFlag('--no-tls', 'log in to another machine without TLS, which a login otherwise implies'),
    flag('--tls-ca <file>', "PEM file of the authority that signed the brokers' certificates"),
    flag('--tls-cert <file>', 'PEM file of the client certificate, for mutual TLS'),
    flag('--tls-key <file>', "PEM file of that certificate's key"),
    flag('--sasl-mechanism <name>', `how to log in: ${SASL_MECHANISMS.join(', ')}`),
    flag(
      '--sasl-username <name>',
      'user name; set the password in TIDEMARK_SASL_PASSWORD or TIDEMARK_SASL_PASSWORD_FILE',
    ),
    flag('--oauth-token-url <url>', 'where oauthbearer gets its tokens'),
    flag('--oauth-client-id <id>', 'client id; set the secret in TIDEMARK_OAUTH_CLIENT_SECRET or its _FILE form'),
    flag('--oauth-scope <scope>', 'scope to ask for'),
    pairsFlag('--oauth-extension <name=value>', 'SASL extension to send with the token (repeatable)'),
    flag('--aws-region <region>', "for aws-msk-iam (default: from the brokers' names, or AWS_REGION)"),
    flag('--sasl-module <file>', 'log in with the default export of this .ts or .js module').conflicts('saslMechanism'),
    flag('--compression <codec>', 'for what is written to Kafka').choices(COMPRESSIONS).default(DEFAULT_COMPRESSION),
  ]
  for (const option of options) command.addOption(option.helpGroup('Kafka:'))
  return command
}

/** Checks the flags, and reads the files and secrets that they need. Throws `UsageError`. */
export function kafkaConfigOf(flags: KafkaFlags, env: NodeJS.ProcessEnv = process.env): KafkaConfig {
  return { brokers: brokersOf(flags), tls: tlsOf(flags), sasl: loginOf(flags, env), compression: flags.compression }
}

function brokersOf({ brokers = '' }: KafkaFlags): string[] {
  const addresses = brokers.split(/[\s,]+/).filter(Boolean)
  if (addresses.length === 0) {
    throw new UsageError('Say where Kafka is, with --brokers localhost:9092 or TIDEMARK_BROKERS.')
  }
  for (const address of addresses) {
    const port = Number(/^(?:[\w.-]+|\[[\da-f:.]+\]):(\d+)$/i.exec(address)?.[1])
    // The text is not repeated, since a URL could hold a password.
    if (!(port >= 1 && port <= 65_535)) {
      throw new UsageError('--brokers takes host:port, with commas between several, such as localhost:9092.')
    }
  }
  return addresses
}

function tlsOf({ tls, tlsCa, tlsCert, tlsKey }: KafkaFlags): KafkaConfig['tls'] {
  if (!tls && !tlsCa && !tlsCert && !tlsKey) return tls === false ? false : undefined
  if (tls === false) throw new UsageError('--no-tls cannot go with --tls-ca, --tls-cert or --tls-key.')
  if (!tlsCert !== !tlsKey) throw new UsageError('Mutual TLS needs both --tls-cert and --tls-key.')
  const pem = (name: string, path?: string): string | undefined => {
    if (!path) return undefined
    // Key text given in place of a path would be repeated by the error below.
    if (path.includes('-----BEGIN ')) throw new UsageError(`${name} takes the path of a file, not its content.`)
    const text = readText(name, path)
    if (!text.includes('-----BEGIN ')) throw new UsageError(`${name}: ${path} is not a PEM file.`)
    return text
  }
  const files = { ca: pem('--tls-ca', tlsCa), cert: pem('--tls-cert', tlsCert), key: pem('--tls-key', tlsKey) }
  try {
    // Loading it takes some milliseconds, which a replay of files need not spend.
    process.getBuiltinModule('node:tls').createSecureContext(files)
  } catch (error) {
    throw new UsageError(
      `--tls-cert and --tls-key must be a certificate and its unencrypted key (${messageOf(error)}).`,
    )
  }
  return files
}

function loginOf(flags: KafkaFlags, env: NodeJS.ProcessEnv): KafkaConfig['sasl'] {
  const names = SASL_MECHANISMS.join(', ')
  if (flags.saslModule) return { module: resolve(flags.saslModule) }
  if (!flags.saslMechanism) {
    if (!flags.saslUsername && !flags.oauthTokenUrl && !flags.oauthClientId) return undefined
    throw new UsageError(`To log in, add --sasl-mechanism with one of: ${names}.`)
  }
  const mechanism = SASL_MECHANISMS.find((name) => name === flags.saslMechanism?.toLowerCase())
  if (!mechanism) throw new UsageError(`--sasl-mechanism is one of ${names}, not "${flags.saslMechanism}".`)
  const needed = (what: string, value?: string): string => {
    if (!value) throw new UsageError(`--sasl-mechanism ${mechanism} needs ${what}.`)
    return value
  }
  const secret = (variable: string): string =>
    needed(`the variable ${variable}, or a file named by ${variable}_FILE`, secretFrom(variable, env))
  if (mechanism === 'aws-msk-iam') return { mechanism, region: flags.awsRegion }
  if (mechanism !== 'oauthbearer') {
    return {
      mechanism,
      username: needed('--sasl-username', flags.saslUsername),
      password: secret('TIDEMARK_SASL_PASSWORD'),
    }
  }
  return {
    mechanism,
    tokenUrl: checkTokenUrl(needed('--oauth-token-url', flags.oauthTokenUrl)),
    clientId: needed('--oauth-client-id', flags.oauthClientId),
    clientSecret: secret('TIDEMARK_OAUTH_CLIENT_SECRET'),
    scope: flags.oauthScope,
    extensions: flags.oauthExtension && Object.fromEntries(flags.oauthExtension),
  }
}

function checkTokenUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined
  const isLocal = url?.protocol === 'http:' && ['localhost', '127.0.0.1', '[::1]'].includes(url.hostname)
  if (!url || (url.protocol !== 'https:' && !isLocal) || url.username || url.password) {
    throw new UsageError(
      '--oauth-token-url must be an https:// address with no password in it. The secret is sent there.',
    )
  }
  return text
}

function readText(what: string, path: string): string {
  try {
    return readFileSync(path, 'utf8')
  } catch (error) {
    throw new UsageError(`${what}: cannot read ${path} (${(error as NodeJS.ErrnoException).code}).`)
  }
}
