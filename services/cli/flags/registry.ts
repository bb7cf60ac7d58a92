import { readFileSync } from 'node:fs'
import type { Command } from 'commander'
import { messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import type { RegistryConfig } from '../../formats/registry/config.js'
import { secretFrom } from '../../formats/secrets.js'
import { flag, switchFlag } from './flag.js'

export interface RegistryFlags {
  readonly registry?: string
  readonly registryCa?: string
  readonly register?: boolean
}

const LOGIN = 'TIDEMARK_REGISTRY_USERNAME and TIDEMARK_REGISTRY_PASSWORD, or TIDEMARK_REGISTRY_TOKEN'

/** How long a command that someone is waiting on gives a registry that is down. A job waits without end. */
export const COMMAND_PATIENCE_MS = 5000

/** `writes` adds the flag that only a command with sinks needs. */
export function addRegistryFlags(command: Command, { writes = true } = {}): Command {
  command
    .addOption(flag('--registry <url>', `base URL of a schema registry; its login comes from ${LOGIN}`))
    .addOption(flag('--registry-ca <file>', "PEM certificates of the registry's private CA"))
  return writes ? command.addOption(switchFlag('--no-register', 'only look schemas up in the registry')) : command
}

/** Undefined if no registry is set. */
export function registryConfig(flags: RegistryFlags, patienceMs?: number): RegistryConfig | undefined {
  if (!flags.registry) return undefined
  const url = baseUrl(flags.registry)
  const ca = flags.registryCa ? certificates(flags.registryCa, url) : undefined
  return { url, ca, authorization: authorization(), register: flags.register !== false, patienceMs }
}

/** No message repeats the text, which may hold a password. */
function baseUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (text.includes('@'))
    throw new UsageError(`--registry must not hold a login, which logs and process lists would show. Set ${LOGIN}.`)
  if (!url || !/^https?:$/.test(url.protocol) || url.search || url.hash || text.includes(',')) {
    throw new UsageError('--registry takes one base URL, such as http://localhost:8081.')
  }
  return `${url.origin}${url.pathname.replace(/\/+$/, '')}`
}

function certificates(path: string, url: string): string {
  if (!url.startsWith('https:')) throw new UsageError('--registry-ca is for a registry with an https:// URL.')
  let pem: string
  try {
    pem = readFileSync(path, 'utf8')
  } catch (error) {
    throw new UsageError(`--registry-ca cannot be read: ${messageOf(error)}`)
  }
  if (!pem.includes('BEGIN CERTIFICATE'))
    throw new UsageError(`--registry-ca names ${path}, which holds no PEM certificate.`)
  return pem
}

function authorization(): string | undefined {
  const [username, password, token] = ['USERNAME', 'PASSWORD', 'TOKEN'].map((part) =>
    secretFrom(`TIDEMARK_REGISTRY_${part}`),
  )
  if (token ? username || password : !username !== !password)
    throw new UsageError(`For the registry, set either ${LOGIN}.`)
  if (token && /[^\x21-\x7e]/.test(token))
    throw new UsageError('TIDEMARK_REGISTRY_TOKEN must be the token alone, with no spaces or line breaks.')
  if (token) return `Bearer ${token}`
  return username && `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`
}
