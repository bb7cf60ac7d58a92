/** JSON text to values, without rounding a long or a decimal. */
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { Numeric } from '../../engine/values/numeric.js'
import { LONGEST_NUMBER, numberOfText } from '../../engine/values/numeric.js'
import { MAX_NESTING, MAX_RECORD_BYTES, MAX_VALUES, tooDeep, tooLarge, tooManyValues } from '../avro/limits.js'

/** A number as it was written, kept where a double might not hold it. */
export class JsonNumber {
  constructor(readonly text: string) {}
}

// A double gives back any number of up to 15 digits with no exponent. Text in a string may match too, which is only slower.
const MAY_ROUND = /(?:^|[:,[])\s*-?(?:[\d.]{16}|[\d.]+[eE])/
const ESCAPE_QUOTE_OR_NUMBER = /\\.|"|-?\d[\d.eE+-]*/g

const STRING = /"[^"]*"/g

type Container = Record<string, unknown>

/** `JSON.parse` within the limits, for a caller that needs no number beyond a double. */
export function parseRounded(text: string): unknown {
  if (text.length > MAX_RECORD_BYTES) throw tooLarge()
  if (text.length > SCANNED_ABOVE) checkBeforeParsing(text)
  let value: unknown
  try {
    value = JSON.parse(text)
  } catch (error) {
    // Node's message quotes the text, and a reason may be logged.
    const [position] = /(?<=JSON at position )\d+/.exec(String(error)) ?? []
    const [word] = /\bNaN\b|\bInfinity\b/.exec(text.replace(STRING, '')) ?? []
    const hint = word ? `. JSON has no bare ${word}: write null, or "${word}" in quotes for a double` : ''
    throw new BadValueError(
      `is not valid JSON${position ? ` at character ${Number(position) + 1}` : ''}${hint}`,
      undefined,
      text,
    )
  }
  if (text.length > 2 * MAX_NESTING) checkNesting(value, 1)
  return value
}

/** Shorter text builds little, whatever it holds. */
const SCANNED_ABOVE = 100_000
const [QUOTE, BACKSLASH, COMMA, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,{}')

/** Refuses what is past the limits before any of it is built. */
function checkBeforeParsing(text: string): void {
  let depth = 0
  let values = 0
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at)
    // Square brackets differ from curly ones in this bit alone.
    const bracket = code | 0x20
    if (code === QUOTE)
      for (at++; at < text.length && text.charCodeAt(at) !== QUOTE; at++)
        at += Number(text.charCodeAt(at) === BACKSLASH)
    else if (bracket === CLOSE_OBJECT) depth--
    else if (bracket === OPEN_OBJECT && ++depth > MAX_NESTING) throw tooDeep()
    else if (code === COMMA && ++values >= MAX_VALUES) throw tooManyValues()
    if (bracket === OPEN_OBJECT && (text.charCodeAt(at + 1) | 0x20) !== CLOSE_OBJECT && ++values >= MAX_VALUES)
      throw tooManyValues()
  }
}

function checkNesting(value: unknown, depth: number): void {
  if (typeof value !== 'object' || value === null) return
  if (depth > MAX_NESTING) throw tooDeep()
  for (const item of Array.isArray(value) ? value : Object.values(value)) checkNesting(item, depth + 1)
}

/** Each number that a double might round is given to `exact` as text. */
function parseWith(text: string, exact: (digits: string) => unknown): unknown {
  const value = parseRounded(text)
  if (!MAY_ROUND.test(text)) return value
  // Parsed again with those numbers in quotes, the text gives a twin that has a string exactly where they were.
  let inString = false
  const quoted = text.replace(ESCAPE_QUOTE_OR_NUMBER, (token) => {
    if (token === '"') inString = !inString
    return !inString && MAY_ROUND.test(token) ? `"${token}"` : token
  })
  return quoted.length === text.length ? value : merge(value, JSON.parse(quoted), exact)
}

function merge(value: unknown, twin: unknown, exact: (digits: string) => unknown): unknown {
  if (typeof value === 'number' && typeof twin === 'string') {
    if (twin.length > LONGEST_NUMBER) throw new BadValueError(`holds a number of more than ${LONGEST_NUMBER} digits`)
    return exact(twin)
  }
  if (typeof value === 'object' && value !== null) {
    const container = value as Container
    for (const key of Object.keys(container)) container[key] = merge(container[key], (twin as Container)[key], exact)
  }
  return value
}

export const asJsonNumber = (digits: string): JsonNumber => new JsonNumber(digits)

/** For a schema to convert: a number that a double might round comes as a JsonNumber. */
export function parseExact(text: string): unknown {
  return parseWith(text, asJsonNumber)
}

export function exactNumber(digits: string): Numeric {
  if (!/^-?\d+$/.test(digits) && !Number.isFinite(Number(digits)))
    throw new BadValueError('is too large for a double', undefined, digits)
  return numberOfText(digits)
}

/** JSON as it comes, except that a number that a double would round is a bigint or a Decimal. Throws BadValueError. */
export function parseJson(text: string): unknown {
  return parseWith(text, exactNumber)
}
