/**
 * How far a replay has come, as its `onProgress` is told a few times a second.
 *
 * @example
 * const onProgress = ({ phase, read }: ReplayProgress) => console.log(phase, read)
 */
export interface ReplayProgress {
  /** A replay reads all input, works through its stateful steps, and then writes their results. A snapshot is loaded first, and saved last. */
  readonly phase: 'loading' | 'reading' | 'computing' | 'writing' | 'saving'
  /** How much of this phase is done, from 0 to 1. Null while reading a pipe or a query. */
  readonly fraction: number | null
  /** Records read so far, and rows written. */
  readonly read: number
  readonly written: number
  readonly seconds: number
}

const TELL_EVERY_MS = 100

/** Tells a listener when a phase starts, and then a few times a second. */
export class ProgressMeter {
  read = 0
  private phase: ReplayProgress['phase'] = 'reading'
  private done = 0
  private total: number | null = null
  private readonly startedAt = performance.now()
  private toldAt = 0

  constructor(
    private readonly written: () => number,
    private readonly listener: (progress: ReplayProgress) => void,
  ) {}

  get seconds(): number {
    return (performance.now() - this.startedAt) / 1000
  }

  begin(phase: ReplayProgress['phase'], total: number | null): void {
    this.phase = phase
    this.total = total
    this.done = 0
    this.tell()
  }

  advance(amount: number): void {
    this.done += amount
    if (performance.now() - this.toldAt >= TELL_EVERY_MS) this.tell()
  }

  end(): void {
    this.done = this.total ?? 0
    this.tell()
  }

  private tell(): void {
    const { phase, done, total, read, seconds } = this
    this.toldAt = performance.now()
    const fraction = total === null ? null : total === 0 ? 1 : Math.min(1, done / total)
    this.listener({ phase, fraction, read, written: this.written(), seconds })
  }
}
