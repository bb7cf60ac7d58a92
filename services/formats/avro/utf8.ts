import { isUtf8 } from 'node:buffer'
import { utf8Of } from '../../engine/bytes/native-text.js'
import { shortAscii } from '../../engine/bytes/text.js'
import { BadValueError } from '../../engine/diagnostics/errors.js'

/** The text of `bytes[start, end)`. Node would put U+FFFD for bytes that are not UTF-8; here they are an error. */
export function strictUtf8(bytes: Buffer, start: number, end: number): string {
  const short = shortAscii(bytes, start, end)
  if (short !== undefined) return short
  const text = utf8Of(bytes, start, end)
  if (text.includes('\ufffd') && !isUtf8(bytes.subarray(start, end))) throw new BadValueError('is not valid UTF-8')
  return text
}
