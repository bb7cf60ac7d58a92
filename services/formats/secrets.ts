import { readFileSync } from 'node:fs'
import { messageOf, UsageError } from '../engine/diagnostics/errors.js'

/** A secret from its variable, or from the file that the variable with `_FILE` added names. An empty variable is unset. */
export function secretFrom(variable: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const [value, path] = [env[variable], env[`${variable}_FILE`]]
  if (value && path) throw new UsageError(`Both ${variable} and ${variable}_FILE are set. Keep one.`)
  if (!path) return value || undefined
  let secret: string
  try {
    secret = readFileSync(path, 'utf8').replace(/\r?\n$/, '')
  } catch (error) {
    throw new UsageError(`${variable}_FILE cannot be read: ${messageOf(error)}`)
  }
  if (secret === '') throw new UsageError(`${variable}_FILE names ${path}, which is empty. Put the secret in it.`)
  return secret
}
