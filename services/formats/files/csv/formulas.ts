/**
 * A spreadsheet runs a cell that starts with `=`, `+`, `-` or `@`, unless an apostrophe comes first. Text that already
 * starts with apostrophes and then one of those gains another, so taking one off always gives the original back.
 */
const FORMULA = /^['\s]*[=+\-@]/
const HARMLESS = /^(?:[+-]|[+-](?:\d[\d.,]*|\.\d+)(?:e[+-]?\d+)?)$/i

function needsGuard(text: string): boolean {
  return FORMULA.test(text) && !HARMLESS.test(text)
}

export function guardFormula(text: string): string {
  return needsGuard(text) ? `'${text}` : text
}

export function unguardFormula(text: string): string {
  return text.startsWith("'") && needsGuard(text.slice(1)) ? text.slice(1) : text
}
