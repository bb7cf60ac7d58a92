/** Join keys that may mean what the other side holds, and yet can never equal it: `t` and true, or one time spelt two ways. */
import { isNumeric } from '../values/numeric.js'
import { isTemporal, type TemporalShape, typeText, type ValueType } from './value-type.js'

const DAY = String.raw`\d{4}-\d\d-\d\d`
const CLOCK = String.raw`\d\d:\d\d:\d\d(?:\.\d{0,5}[1-9])?`
/** A database spells a year before 1 or after 9999 in its own way. */
const FAR_YEAR = String.raw`.* BC|\d{5,}-.*`

const spelt = (pattern: string, example: string) => ({ pattern: new RegExp(`^(?:${pattern}|${FAR_YEAR})$`), example })

const SPELLINGS = {
  date: spelt(DAY, '2024-01-31'),
  time: spelt(CLOCK, '10:00:00'),
  local: spelt(`${DAY}T${CLOCK}`, '2024-01-31T10:00:00'),
  timestamp: spelt(`${DAY}T${CLOCK}Z`, '2024-01-31T10:00:00Z'),
}

/** How a database's time is held as text. */
export function spellingOf(time: TemporalShape): { pattern: RegExp; example: string } {
  return SPELLINGS[time.kind === 'timestamp' && time.local ? 'local' : time.kind]
}

/** For messages. */
export function keyText(type: ValueType): string {
  if (type.kind === 'text' && type.spells) return `text such as ${spellingOf(type.spells).example}`
  return typeText({ ...type, nullable: false })
}

/** Text with no digit, such as an empty cell, is no time in any spelling. */
const mayBeTime = (value: unknown): value is string => typeof value === 'string' && /\d/.test(value)

/** As a float, 0.1 is 0.10000000149. */
function mismatchWithFloats(value: unknown): string | undefined {
  const number = isNumeric(value) ? Number(value) : 0
  const float = Math.fround(number)
  const printsFloat = float !== number && [6, 7, 8, 9].some((digits) => Number(float.toPrecision(digits)) === number)
  return printsFloat && !Number.isInteger(number) ? 'a fraction that a float holds only rounded' : undefined
}

/** What it gives describes a stray value of the side of type `own`, and is undefined for any other. */
export function mismatchFinder(own: ValueType, other: ValueType): ((value: unknown) => string | undefined) | undefined {
  if (other.kind === 'double' && other.float) return own.kind === 'double' && own.float ? undefined : mismatchWithFloats
  if (own.kind !== 'unknown' && (own.kind !== 'text' || own.spells)) return undefined
  if (other.kind === 'boolean' || other.kind === 'bytes')
    return (value) => (typeof value === 'string' && value !== '' ? 'text' : isNumeric(value) ? 'a number' : undefined)
  if (isTemporal(other)) return (value) => (mayBeTime(value) ? 'text' : undefined)
  if (other.kind !== 'text' || !other.spells) return undefined
  const { pattern } = spellingOf(other.spells)
  return (value) =>
    typeof value === 'string' && !pattern.test(value) && mayBeTime(value) ? 'text in another spelling' : undefined
}
