import { ByteWriter } from '../../engine/bytes/writer.js'
import { encodeHeaders } from './outbox.js'

/** Each result's event time, in whole milliseconds as decimal text. */
export const TIME_HEADER = 'tidemark.time'

const headerOf = (time: number): Buffer => encodeHeaders([[TIME_HEADER, Buffer.from(String(time))]])
const THIRTEEN_DIGITS = 1e12
const usual = headerOf(THIRTEEN_DIGITS)
let latestTime = THIRTEEN_DIGITS
let latest = usual
/** The first nine digits in `usual`, which seldom change. */
let usualHigh = THIRTEEN_DIGITS / 1e4

const joined = new ByteWriter()

/** As an outbox takes them: `count` headers from `bytes[start, end)`, and then the time. Valid until the next call. */
export function withTimeHeader(time: number, count: number, bytes: Buffer, start: number, end: number): Buffer {
  if (count === 0) return timeHeader(time)
  joined.length = 0
  joined.varint((count + 1) * 2)
  joined.append(bytes, start, end)
  joined.append(timeHeader(time), 1)
  return joined.bytes.subarray(0, joined.length)
}

/** Valid until the next call. Times from 2001 to 2286 all have 13 digits, which are rewritten in place. */
export function timeHeader(time: number): Buffer {
  if (time === latestTime) return latest
  latestTime = time
  latest = time >= THIRTEEN_DIGITS && time < 10 * THIRTEEN_DIGITS ? usual : headerOf(time)
  if (latest !== usual) return latest
  const high = Math.floor(time / 1e4)
  writeDigits(time - high * 1e4, usual.length, 4)
  if (high !== usualHigh) writeDigits(high, usual.length - 4, 9)
  usualHigh = high
  return usual
}

function writeDigits(value: number, end: number, count: number): void {
  let rest = value | 0
  for (let at = end - 1; at >= end - count; at--) {
    usual[at] = 0x30 + (rest % 10)
    rest = (rest / 10) | 0
  }
}
