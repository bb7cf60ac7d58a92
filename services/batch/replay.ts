/**
 * A replay is a map and a reduce. Threads read splits and shuffle to buckets; then each stage runs, bucket by bucket;
 * then the sorted results are merged into the outputs. Bytes stay in the spill throughout, and only their places travel.
 */
import type { TimeRange } from '../engine/plan/gaps.js'
import type { Plan } from '../engine/plan/plan.js'
import { rangeAround } from '../engine/plan/slices.js'
import type { ReplayReport } from '../engine/report.js'
import type { OutputWriter } from '../formats/files/output.js'
import type { Program } from '../program.js'
import { defaultMemory } from '../store/memory.js'
import { createArena, type Extent, Spill } from '../store/spill.js'
import { Control } from './control.js'
import { Crew, canUseThreads } from './crew.js'
import type { Job, Settings, Yield } from './jobs.js'
import { mergeBlocks } from './merge.js'
import type { Ports } from './ports.js'
import { Meter, type ReplayProgress } from './progress.js'
import { defaultThreads, sizesFor } from './sizing.js'
import { Totals } from './totals.js'

/** Each job ends with a sorted run for every bucket, so thousands of small files share jobs. */
const MOST_READS_A_THREAD = 32

export interface RunOptions {
  readonly threads?: number
  /** In bytes. */
  readonly memory?: number
  /** Records outside it are passed over, and so are the windows that it cuts, as in a live job that started then. */
  readonly range?: TimeRange
  /** Gives the results of these times, whole. */
  readonly slice?: TimeRange
  /** The share of a source's records that may be rejected. The default is all. */
  readonly maxRejected?: number
  /** A field that the plan names, and no row has, fails the replay. */
  readonly needsFields?: boolean
  /** By stage: the input counts as reaching this time, so that timers run as far as they have in a live job. */
  readonly horizons?: ReadonlyMap<string, number>
  /** It is left stopped. */
  readonly control?: Control
  readonly onProgress?: (progress: ReplayProgress) => void
}

/** `plan` is the program's, and has passed `checkPlan` for bounded input. */
export async function runReplay(
  program: Program,
  plan: Plan,
  ports: Ports,
  {
    threads,
    memory = defaultMemory(),
    control = new Control(),
    onProgress,
    range,
    slice,
    horizons,
    maxRejected = 1,
    needsFields,
  }: RunOptions = {},
): Promise<ReplayReport> {
  const weight = sumOf(ports.sources.map((source) => source.weight))
  const count = canUseThreads(program, ports) ? (threads ?? defaultThreads(weight, memory)) : 1
  const sizes = sizesFor(plan, weight, count, memory)
  const settings = {
    sizes,
    arena: createArena(sizes.arenaBytes),
    keepsRejects: ports.keepsRejects,
    range: slice ? rangeAround(plan, slice) : range,
    slice,
    inputTypes: ports.sources.map(({ type }) => type),
  }
  const outputs = await ports.open()
  const run = new Run(plan, settings, control, outputs.writers, onProgress)
  let crew: Crew | undefined
  try {
    crew = await Crew.start({ program, plan, ports, settings, control, writers: run.writers, onRead: run.onRead })
    await run.read(crew, ports)
    run.totals.checkRejected(maxRejected)
    await run.compute(crew, horizons)
    if (needsFields) run.totals.checkFields()
    await run.write()
    await control.pass()
    await outputs.commit()
    return run.totals.report(run.meter.seconds, run.written, ports.sources)
  } finally {
    control.stop()
    await crew?.close()
    run.spill.close()
    await outputs.abort()
  }
}

function sumOf(sizes: readonly (number | null)[]): number | null {
  return sizes.includes(null) ? null : sizes.reduce((sum: number, size) => sum + (size ?? 0), 0)
}

class Run {
  readonly totals: Totals
  readonly meter: Meter
  readonly spill: Spill
  /** By output. The last may be the rejects. */
  readonly written: number[]
  readonly writers: readonly OutputWriter[]
  /** By stage, then by bucket. */
  private readonly buckets: Map<string, Extent[][]>
  /** By output. */
  private readonly results: Extent[][]
  private isOver = false

  constructor(
    private readonly plan: Plan,
    private readonly settings: Settings,
    private readonly control: Control,
    writers: readonly OutputWriter[],
    onProgress: RunOptions['onProgress'],
  ) {
    control.signal.addEventListener('abort', () => (this.isOver = true))
    this.totals = new Totals(plan)
    this.spill = new Spill(settings.arena)
    this.written = writers.map(() => 0)
    this.results = plan.sinks.map(() => [])
    this.buckets = new Map(plan.stages.map(({ id }) => [id, Array.from({ length: settings.sizes.buckets }, () => [])]))
    this.writers = writers.map((writer, output) => ({
      write: (bytes, start, end, rows = 1) => {
        // After a stop, a reader that was waiting on a pipe may yet wake, and the output's descriptor is closed.
        if (this.isOver) throw control.signal.reason
        writer.write(bytes, start, end, rows)
        this.written[output] += rows
      },
    }))
    this.meter = new Meter(
      () => sumOf(this.written.slice(0, plan.sinks.length)) ?? 0,
      (progress) => {
        try {
          onProgress?.(progress)
        } catch (error) {
          control.stop(error)
        }
      },
    )
  }

  readonly onRead = (bytes: number, records: number): void => {
    this.meter.read += records
    this.meter.advance(bytes)
  }

  async read(crew: Crew, { sources }: Ports): Promise<void> {
    this.meter.begin('reading', sumOf(sources.map(({ bytes }) => bytes)))
    const { splitBytes, threads } = this.settings.sizes
    const jobs: Job[] = []
    for (const [source, port] of sources.entries()) {
      const splits = await port.splits(port.isSequential ? Infinity : splitBytes)
      const step = Math.ceil(splits.length / (port.isSequential ? 1 : threads * MOST_READS_A_THREAD))
      for (let at = 0; at < splits.length; at += step)
        jobs.push({ kind: 'read', source, splits: splits.slice(at, at + step) })
    }
    await crew.run(jobs, (made) => this.take(made))
    for (const made of await crew.onEach({ kind: 'endReading' })) await this.take(made)
  }

  async compute(crew: Crew, horizons: RunOptions['horizons']): Promise<void> {
    const { stages } = this.plan
    if (stages.length > 0) this.meter.begin('computing', stages.length)
    for (const { id: stage, sources } of stages) {
      const greatest = Math.max(
        horizons?.get(stage) ?? -Infinity,
        ...sources.map((source) => this.totals.sources[this.plan.sources.indexOf(source)].greatest),
      )
      const filled = (this.buckets.get(stage) ?? []).filter((blocks) => blocks.length > 0)
      this.buckets.delete(stage)
      await crew.run(
        filled.map((blocks) => ({ kind: 'bucket', stage, blocks, greatest })),
        async (made) => {
          await this.take(made)
          this.meter.advance(1 / filled.length)
        },
      )
    }
  }

  async write(): Promise<void> {
    this.meter.begin('writing', sumOf(this.results.flat().map(([, , length]) => length)))
    const rest = (bytes: number): Promise<void> => {
      this.meter.advance(bytes)
      return this.control.pass()
    }
    for (const [output, blocks] of this.results.entries()) {
      const writer = this.writers[output]
      await mergeBlocks(this.spill, blocks, ({ reader, end }) => writer.write(reader.bytes, reader.at, end), rest)
    }
    this.meter.end()
  }

  private async take({ shuffled, sorted, rows, tally, firstRejected }: Yield): Promise<void> {
    if (firstRejected && !this.totals.firstErrors.has(firstRejected[0])) this.totals.firstErrors.set(...firstRejected)
    for (const [stage, bucket, block] of shuffled) this.buckets.get(stage)?.[bucket].push(block)
    for (const [output, block] of sorted) this.results[output].push(block)
    if (tally) this.totals.add(tally)
    for (const [output, extent, count] of rows) {
      const bytes = this.spill.get(extent)
      this.writers[output].write(bytes, 0, bytes.length, count)
      await this.control.pass()
    }
  }
}
