type Write = (fields: object, message: string) => void

/** The logging port; a pino logger fits it. Entries carry a record's origin, never its value, and no secret. */
export interface Log {
  readonly debug: Write
  readonly info: Write
  readonly warn: Write
  readonly error: Write
}

const ignore: Write = () => {}

export const silentLog: Log = { debug: ignore, info: ignore, warn: ignore, error: ignore }

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const

export type LogLevel = (typeof LOG_LEVELS)[number]
