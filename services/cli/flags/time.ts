import { InvalidArgumentError, type Option } from 'commander'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import { parseTimestamp } from '../../formats/text/parse-time.js'
import { flag } from './flag.js'

export function parseTimeArgument(text: string): number {
  try {
    // A bare year would be taken for milliseconds.
    if (!/^\d{1,8}$/.test(text)) return parseTimestamp(text)
  } catch (error) {
    if (!(error instanceof BadValueError)) throw error
  }
  throw new InvalidArgumentError('Give a time such as 2024-01-02T09:30:00Z, a date, or milliseconds since 1970.')
}

export function timeFlag(flags: string, description: string): Option {
  return flag(flags, description).argParser(parseTimeArgument)
}
