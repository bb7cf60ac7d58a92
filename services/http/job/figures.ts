/** Figures as people read them, in the verdict and the console alike. */

function rounded(value: number): number {
  return value < 10 ? Math.round(value * 10) / 10 : Math.round(value)
}

export function amount(value: number): string {
  return rounded(value).toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 })
}

export function countedRoughly(value: number, noun: string): string {
  return `${amount(value)} ${noun}${amount(value) === '1' ? '' : 's'}`
}

const SPANS = [
  ['y', 31_557_600],
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
  ['s', 1],
] as const

export function span(seconds: number): string {
  const [unit, length] = SPANS.find(([, each]) => seconds >= each) ?? ['ms', 0.001]
  return seconds === 0 ? '0 s' : `${rounded(seconds / length)} ${unit}`
}

/** In UTC, to the second. A time that no calendar holds is shown as its number. */
export function instant(millis: number): string {
  const date = new Date(millis)
  return Number.isNaN(date.getTime()) ? String(millis) : date.toISOString().replace('T', ' ').slice(0, -5)
}
