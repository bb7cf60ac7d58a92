/** Times that are held as ISO 8601 text do not sort as text: their offsets and their counts of digits differ. */
import { Decimal } from './decimal.js'

const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(?:\.(\d{1,9}))? ?(?:Z|UTC|([+-]\d\d):?(\d\d)?)?)?$/
const CLOCK = /^(\d{1,3}):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9}))?)?$/

function withFraction(millis: number, digits = ''): number | Decimal {
  if (digits.length <= 3) return millis + Number(digits.padEnd(3, '0'))
  return new Decimal(BigInt(millis) * 1_000_000n + BigInt(digits.padEnd(9, '0')), 6)
}

/** Milliseconds since 1970, or for a time of day since midnight. One with no offset is in UTC. Undefined for other text. */
export function millisOfText(text: string): number | Decimal | undefined {
  if (text[4] !== '-') {
    const [, hours, minutes, seconds = 0, fraction] = (text.charCodeAt(0) <= 0x39 && CLOCK.exec(text)) || []
    if (hours === undefined) return undefined
    return withFraction(((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000, fraction)
  }
  const [, day, clock = '00:00', fraction, hours = '+00', minutes = '00'] = MOMENT.exec(text) ?? []
  const millis = day === undefined ? Number.NaN : Date.parse(`${day}T${clock}${hours}:${minutes}`)
  return Number.isNaN(millis) ? undefined : withFraction(millis, fraction)
}
