/**
 * The event times that a partition's name promises, so that a slice need not open it. Nothing proves such a promise, so
 * whatever is opened is held to it: see `InputFile.period`.
 */
import { zoneNamed } from '../../../engine/time/zone.js'
import { looseName } from '../../text/names.js'
import { partitionsIn } from '../partition-names.js'
import type { Period } from './contract.js'

const PARTS = ['year', 'month', 'day', 'hour']
const NAMES_OF_A_DAY = ['date', 'dt', 'ds']
const SEVERAL_PARTS = /^(\d{4})-(\d\d)(?:-(\d\d)(?:[-T ](\d\d))?)?$|^(\d{4})(\d\d)(\d\d)(\d\d)?$/

/** `timeField` may stand before a part's name, as in Iceberg's `ts_day`, or be the name itself. */
export function periodOf(path: string, timeField: string | undefined, zone: string | undefined): Period | undefined {
  const own = looseName(timeField ?? '')
  const parts: (number | undefined)[] = []
  for (const [folder, text] of partitionsIn(path)) {
    const name = looseName(folder)
    const bare = ['event', own].reduce(
      (rest, prefix) => (rest.startsWith(prefix) ? rest.slice(prefix.length) : rest),
      name,
    )
    const part = Math.max(PARTS.indexOf(name), PARTS.indexOf(bare))
    if (text === null || !(part >= 0 || name === own || NAMES_OF_A_DAY.some((day) => day === name || day === bare)))
      continue
    const several = SEVERAL_PARTS.exec(text)?.slice(1).filter(Boolean).map(Number)
    if (several) parts.splice(0, several.length, ...several)
    else if (part >= 0 && (part === 0 ? /^\d{4}$/ : /^\d\d?$/).test(text)) parts[part] = Number(text)
  }
  const gap = [...parts, undefined].indexOf(undefined)
  const known = parts.slice(0, gap) as number[]
  if (known.length === 0) return undefined
  const wallTime = ([year, month = 1, day = 1, hour = 0]: readonly number[]): number =>
    Date.UTC(year, month - 1, day, hour)
  const start = new Date(wallTime(known))
  const shown = [start.getUTCFullYear(), start.getUTCMonth() + 1, start.getUTCDate(), start.getUTCHours()]
  if (known.some((value, at) => value !== shown[at])) return undefined
  const end = wallTime(known.with(-1, known[known.length - 1] + 1))
  if (zone === undefined) return { from: start.getTime(), until: end }
  return { from: zoneNamed(zone).readingsOf(start.getTime())[0], until: zoneNamed(zone).readingsOf(end)[1] }
}

export function overlaps(a: Period, b: Period): boolean {
  return a.from < b.until && b.from < a.until
}
