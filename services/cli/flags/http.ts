import type { Command } from 'commander'
import { UsageError } from '../../engine/diagnostics/errors.js'
import { toPositiveMillis } from '../../engine/time/duration.js'
import { secretFrom } from '../../formats/secrets.js'
import { DEFAULT_PORT, type HttpOptions } from '../../http/service.js'
import { countFlag, flag } from './flag.js'

export interface HttpFlags {
  readonly port?: number
  readonly host: string
  readonly hangLimit: string
}

export function addHttpFlags(command: Command): Command {
  const port = `the port of the console, API and metrics; 0 picks one (default: ${DEFAULT_PORT}, or the next that is free)`
  const host = 'the address to listen on; beyond loopback the console and API need TIDEMARK_HTTP_TOKEN'
  return command
    .addOption(countFlag('--port <number>', port, 0))
    .addOption(flag('--host <address>', host).default('127.0.0.1'))
    .addOption(flag('--hang-limit <duration>', 'how long work may stand still before /healthz fails').default('5m'))
}

/** Checks the flags and reads the token, so call it before any work starts. It loads no server. */
export function httpOptions(flags: HttpFlags, log: HttpOptions['log']): HttpOptions {
  // Node takes an empty address for every address.
  if (flags.host === '') throw new UsageError('--host is empty. Give an address, such as 127.0.0.1 or 0.0.0.0.')
  const token = secretFrom('TIDEMARK_HTTP_TOKEN')
  if (token !== undefined && !/^[!-~]+$/.test(token)) {
    throw new UsageError(
      'TIDEMARK_HTTP_TOKEN must be printable ASCII with no spaces, to fit a header. Make one with: openssl rand -hex 24',
    )
  }
  return {
    host: flags.host,
    port: flags.port,
    token,
    hangLimit: toPositiveMillis(flags.hangLimit, '--hang-limit'),
    log,
  }
}
