/** The text that PostgreSQL's COPY writes by default: no quotes, `\N` for null, and backslashes for tabs and line ends. */
import { BadValueError } from '../../../engine/diagnostics/errors.js'
import type { ReadText } from '../../adapter/scalars.js'
import type { Quoting } from './cells.js'

export const DUMP_NULL = '\\N'
export const DUMP_QUOTING: Quoting = { quote: false, escape: '\\' }

const CONTROLS: Readonly<Record<string, string>> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' }

export function isDump({ quote, escape: escaper }: Quoting): boolean {
  return quote === false && escaper === '\\'
}

/** Whether tab-separated lines have such a null, and no backslash that a database would not have written. */
export function showsDump(bytes: Buffer): boolean {
  if (!bytes.includes(DUMP_NULL)) return false
  const text = bytes.toString('latin1')
  const rest = text.replace(/(?<=^|\t)\\N(?=\t|$)/gm, '')
  return rest !== text && !rest.replace(/\\[\\bfnrtv]/g, '').includes('\\')
}

export function dumpReader(nullable: boolean, nulls: readonly string[], parse: ReadText): ReadText {
  return (text) => {
    if (text !== DUMP_NULL && !(nullable && nulls.includes(text)))
      return parse(text.replace(/\\(.)/gs, (_, next: string) => CONTROLS[next] ?? next))
    if (nullable) return null
    throw new BadValueError('means null, which the schema does not allow', undefined, text)
  }
}

export function doubtfulNull(): BadValueError {
  return new BadValueError(
    `may be a database's null. If PostgreSQL's COPY wrote the file, set the format's quote to false and its escape to '\\\\'. Otherwise list it in the format's nulls, or if it is text, set its quote to '"'`,
    undefined,
    DUMP_NULL,
  )
}
