import type { Option } from 'commander'
import { type DestinationStream, type Logger, pino } from 'pino'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import { LOG_LEVELS, type LogLevel } from '../../engine/diagnostics/log.js'
import { flag } from '../flags/flag.js'

export interface LogFlags {
  readonly logLevel: LogLevel
}

export function logLevelFlag(): Option {
  return flag('--log-level <level>', 'the least level that is logged').choices(LOG_LEVELS).default('info')
}

/** Errors carry fields of their own, such as a record's text or a connection's settings, which must stay out of logs. */
function describeError(error: unknown): unknown {
  if (error instanceof BadValueError) return { type: error.name, message: error.redacted }
  return error instanceof Error ? { type: error.name, message: error.message, stack: error.stack } : error
}

async function standardError(): Promise<DestinationStream> {
  // Synchronous, so that the entry that explains an exit is never lost with it.
  if (!process.stderr.isTTY) return pino.destination({ dest: 2, sync: true })
  const { build } = await import('pino-pretty')
  return build({ destination: 2, sync: true, singleLine: true, translateTime: 'SYS:HH:MM:ss' })
}

/** A log on standard error: JSON lines, or plain lines on a terminal. Assigning to its `level` takes effect at once. */
export async function createLog(flags: LogFlags): Promise<Logger> {
  return pino(
    {
      level: flags.logLevel,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      serializers: { err: describeError, error: describeError },
    },
    await standardError(),
  )
}
