import type { ReplayProgress } from '../../batch/progress.js'
import type { ReplayReport } from '../../engine/reports/job.js'
import { counted, grouped } from './print.js'

const BAR_WIDTH = 24
/** A run that is over sooner shows no bar. */
const QUIET_SECONDS = 0.3

/** One line on standard error that is drawn over and over, if that is a terminal. */
export class ProgressBar {
  private drawn = false

  constructor(private readonly wanted: boolean) {}

  show({
    phase,
    fraction,
    read,
    seconds,
  }: Pick<ReplayProgress, 'fraction' | 'seconds'> & { phase: string; read?: number }): void {
    if (!this.wanted || !process.stderr.isTTY || seconds < QUIET_SECONDS) return
    const bar =
      fraction === null
        ? ''
        : `${'█'.repeat(Math.round(fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, '░')} ${Math.floor(fraction * 100)}%  `
    const line = `${phase.padEnd(10)}${bar}${read === undefined ? '' : `${counted(read, 'row')} read, `}${seconds.toFixed(0)} s`
    process.stderr.write(`\r${line.slice(0, (process.stderr.columns || 80) - 1)}\x1b[K`)
    this.drawn = true
  }

  clear(): void {
    if (this.drawn) process.stderr.write('\r\x1b[K')
    this.drawn = false
  }
}

export function guardedCells(count: number): string {
  return `${counted(count, 'cell')} got an apostrophe, so that no spreadsheet runs a formula (csv({ guardFormulas: false }) writes text as it is)`
}

/** A header alone is no news. */
function linesPassedOver(passedOver: Readonly<Record<string, number | undefined>>): string {
  const kinds = Object.entries(passedOver).sort()
  if (kinds.every(([kind]) => kind === 'header')) return ''
  const lines = kinds.reduce((sum, [, count = 0]) => sum + count, 0)
  return `; ${counted(lines, 'line')} passed over (${kinds.map(([kind, count = 0]) => `${grouped(count)} ${kind}`).join(', ')})`
}

export function summaryOf(
  { topology, seconds, sources, sinks, steps, counters, defaulted, snapshot }: ReplayReport,
  rejects?: string,
): string {
  const iso = (time: number): string => new Date(time).toISOString()
  const read = sources.reduce((sum, source) => sum + source.read, 0)
  return [
    `Replayed ${topology} in ${seconds.toFixed(2)} s, ${grouped(read / seconds)} rows a second.`,
    ...sources.map(({ name, read, rejected, earliest, latest, outside, unopened, passedOver }) => {
      const range = earliest === null || latest === null ? '' : `, from ${iso(earliest)} to ${iso(latest)}`
      const kept = rejected > 0 ? ` (see ${rejects})` : ''
      return `  ${name}: ${counted(read, 'row')} read, ${grouped(rejected)} rejected${kept}${range}${outside > 0 ? `; ${grouped(outside)} more outside the slice` : ''}${unopened ? `; ${counted(unopened, 'file')} in other partitions not opened` : ''}${linesPassedOver(passedOver)}`
    }),
    ...steps.flatMap(({ id, deadLetters }) =>
      deadLetters > 0 ? `  ${id}: ${counted(deadLetters, 'result')} rejected (see ${rejects})` : [],
    ),
    ...defaulted.map(
      ({ step, field }) =>
        `  ${step.replace(/^\w+:/, '')}: the field ${field} was missing from the input, and took its default`,
    ),
    ...sinks.map(
      ({ name, written, guarded }) =>
        `  ${name}: ${counted(written, 'row')} written${guarded > 0 ? `; ${guardedCells(guarded)}` : ''}`,
    ),
    ...Object.entries(counters).map(([name, count]) => `  ${name}: counted ${count}`),
    ...(snapshot
      ? [`  Its state is saved in ${snapshot.location}${snapshot.cut === null ? '' : `, cut at ${iso(snapshot.cut)}`}`]
      : []),
  ].join('\n')
}
