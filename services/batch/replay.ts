/**
 * A replay is a map and a reduce. Threads read splits and shuffle to buckets; then each stage runs, bucket by bucket;
 * then the sorted results are merged, range by range, into the outputs.
 * Bytes lie in the spill or in shared memory, and only their places travel between threads.
 */
import type { TimeRange } from '../engine/plan/missed-input.js'
import type { Plan } from '../engine/plan/plan.js'
import { rangeAround } from '../engine/plan/time-slices.js'
import type { ReplayReport } from '../engine/reports/job.js'
import { UNPUBLISHED } from '../engine/task/unpublished-rows.js'
import type { OutputWriter } from '../formats/files/output.js'
import { RowGroups } from '../formats/files/write/row-groups.js'
import { leftovers } from '../formats/files/write/staging.js'
import type { Program } from '../program.js'
import { defaultMemory } from '../store/memory.js'
import { createArena, type Extent, ReadBuffers, Spill } from '../store/spill.js'
import type { Ports } from './connectors/ports.js'
import { mergeBlocks } from './merge-blocks.js'
import { ProgressMeter, type ReplayProgress } from './progress.js'
import { bytesOf, type ResultBlock, rangesOf } from './result-ranges.js'
import { defaultThreads, sizesFor } from './sizing.js'
import type { CarriedState, Carry, PendingSnapshot } from './state/carried-state.js'
import { Control } from './threads/control.js'
import { canUseThreads, Executors } from './threads/executors.js'
import { callsUserCode, loopGuard } from './threads/loop-guard.js'
import type { ExecutorSettings, WorkItem, WorkResult } from './threads/work-items.js'
import { ReplayTotals } from './totals.js'

/** Each job ends with a sorted run for every bucket, so thousands of small files share jobs. */
const MOST_READS_A_THREAD = 32

export interface ReplayRunOptions {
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
  readonly carry?: Carry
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
    carry,
    maxRejected = 1,
    needsFields,
  }: ReplayRunOptions = {},
): Promise<ReplayReport> {
  const weight = sumOf([...ports.sources.map((source) => source.weight), carry?.from?.bytes ?? 0])
  const count = canUseThreads(program, ports) ? (threads ?? defaultThreads(weight, memory)) : 1
  const sizes = sizesFor(plan, weight, count, memory)
  const settings = {
    sizes,
    arena: createArena(sizes.arenaBytes),
    keepsRejects: ports.keepsRejects,
    range: slice ? rangeAround(plan, slice) : range,
    slice,
    inputTypes: ports.sources.map(({ type }) => type),
    carry: carry && {
      description: carry.description,
      bounds: carry.bounds,
      round: carry.round,
      isSaved: carry.to !== undefined,
    },
  }
  const carried = carry && new (await import('./state/carried-state.js')).CarriedState()
  const outputs = await ports.open()
  const run = new Run(plan, settings, control, outputs.writers, onProgress, carried)
  let executors: Executors | undefined
  let pending: PendingSnapshot | undefined
  const endGuard = count === 1 && callsUserCode(plan) ? loopGuard.start?.(leftovers()) : undefined
  try {
    executors = await Executors.start({
      program,
      plan,
      ports,
      settings,
      control,
      writers: run.writers,
      onRead: run.onRead,
    })
    if (carry?.from) await run.load(carry.from)
    await run.read(executors, ports)
    run.totals.checkRejected(maxRejected)
    await run.compute(executors, horizons, carry?.to?.stops(run.totals.sources))
    // Outputs that are being published must not be cut short.
    endGuard?.()
    if (needsFields) run.totals.checkFields()
    await run.write(executors)
    pending = carry?.to && (await run.save(carry.to))
    // A file that is written in two passes needs the memory that the threads have.
    await executors.close()
    executors = undefined
    await control.pass()
    await outputs.commit()
    // The snapshot moves on last: a run that dies before this is simply run again.
    const committing = pending?.commit()
    pending = undefined
    await committing
    return run.totals.report(run.meter.seconds, run.written, ports.sources)
  } finally {
    endGuard?.()
    control.stop()
    await executors?.close()
    run.spill.close()
    await outputs.abort()
    await pending?.discard()
  }
}

function sumOf(sizes: readonly (number | null)[]): number | null {
  return sizes.includes(null) ? null : sizes.reduce((sum: number, size) => sum + (size ?? 0), 0)
}

class Run {
  readonly totals: ReplayTotals
  readonly meter: ProgressMeter
  readonly spill: Spill
  /** By output. The last may be the rejects. */
  readonly writers: readonly RowGroups[]
  /** By stage, then by bucket. */
  private readonly buckets: Map<string, Extent[][]>
  /** By output. */
  private readonly results: ResultBlock[][]
  private isOver = false

  constructor(
    private readonly plan: Plan,
    private readonly settings: ExecutorSettings,
    private readonly control: Control,
    writers: readonly OutputWriter[],
    onProgress: ReplayRunOptions['onProgress'],
    private readonly carried: CarriedState | undefined,
  ) {
    control.signal.addEventListener('abort', () => (this.isOver = true))
    this.totals = new ReplayTotals(plan)
    this.spill = new Spill(settings.arena)
    this.results = plan.sinks.map(() => [])
    this.buckets = new Map(plan.stages.map(({ id }) => [id, Array.from({ length: settings.sizes.buckets }, () => [])]))
    this.writers = writers.map(
      (writer) =>
        new RowGroups({
          write: (bytes, start, end, rows) => {
            // After a stop, a reader that was waiting on a pipe may yet wake, and the output's descriptor is closed.
            if (this.isOver) throw control.signal.reason
            writer.write(bytes, start, end, rows)
          },
        }),
    )
    this.meter = new ProgressMeter(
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

  get written(): number[] {
    return this.writers.map(({ rows }) => rows)
  }

  readonly onRead = (bytes: number, records: number): void => {
    this.meter.read += records
    this.meter.advance(bytes)
  }

  private readonly rest = (bytes: number): Promise<void> => {
    this.meter.advance(bytes)
    return this.control.pass()
  }

  async load({ bytes, read }: NonNullable<Carry['from']>): Promise<void> {
    const { plan, spill, rest } = this
    // It is read, and then divided.
    this.meter.begin('loading', 2 * bytes)
    await this.carried?.load(plan, await read(spill, rest), this.settings.sizes.buckets, spill, rest)
  }

  async save({ prepare }: NonNullable<Carry['to']>): Promise<PendingSnapshot> {
    const { bytes, whole } = this.carried as CarriedState
    this.meter.begin('saving', bytes)
    return prepare(whole, this.totals.sources, this.spill, this.rest)
  }

  async read(executors: Executors, { sources }: Ports): Promise<void> {
    this.meter.begin('reading', sumOf(sources.map(({ bytes }) => bytes)))
    const { splitBytes, threads } = this.settings.sizes
    const items: WorkItem[] = []
    for (const [source, port] of sources.entries()) {
      const splits = await port.splits(port.isSequential ? Infinity : splitBytes)
      const step = Math.ceil(splits.length / (port.isSequential ? 1 : threads * MOST_READS_A_THREAD))
      for (let at = 0; at < splits.length; at += step) {
        const state = port.isSequential ? this.carried?.takeSource(this.plan.sources[source].id) : undefined
        items.push({ kind: 'read', source, splits: splits.slice(at, at + step), state })
      }
    }
    await executors.run(items, (made) => this.take(made))
    for (const made of await executors.onEach({ kind: 'endReading' })) await this.take(made)
  }

  async compute(
    executors: Executors,
    horizons: ReplayRunOptions['horizons'],
    pauses?: ReadonlyMap<string, number>,
  ): Promise<void> {
    const { plan, carried, settings } = this
    const { stages } = plan
    if (stages.length > 0) this.meter.begin('computing', stages.length)
    for (const { id: stage, sources, step } of [{ id: UNPUBLISHED.id, sources: [], step: undefined }, ...stages]) {
      // A sort orders the rows that this run gives, and keeps none.
      const stops = step?.kind === 'sort' ? undefined : pauses
      const greatest = Math.max(
        horizons?.get(stage) ?? -Infinity,
        ...sources.map((source) => this.totals.sources[plan.sources.indexOf(source)].greatest),
        ...sources.map(({ name }) => settings.carry?.description.sources[name].greatest ?? -Infinity),
      )
      const filled = Array.from({ length: settings.sizes.buckets }, (_, bucket): WorkItem[] => {
        const blocks = this.buckets.get(stage)?.[bucket] ?? []
        const state = carried?.shareOf(stage, bucket)
        return blocks.length > 0 || carried?.mustRun(stage, bucket)
          ? [{ kind: 'bucket', stage, blocks, greatest, state, stops }]
          : []
      }).flat()
      this.buckets.delete(stage)
      await executors.run(filled, async (made) => {
        await this.take(made)
        this.meter.advance(1 / filled.length)
      })
    }
  }

  async write(executors: Executors): Promise<void> {
    this.meter.begin('writing', bytesOf(this.results.flat()))
    for (const [output, blocks] of this.results.entries()) await this.merge(blocks, this.writers[output], executors)
    for (const writer of this.writers) writer.flush()
    this.meter.end()
  }

  private merge(blocks: readonly ResultBlock[], writer: RowGroups, executors: Executors): Promise<void> {
    const ranges = rangesOf(blocks, this.settings.sizes.rangeBytes)
    // This merge can take any number of runs, in several passes.
    if (ranges === undefined) {
      return mergeBlocks(
        this.spill,
        blocks.map(({ extent }) => extent),
        ({ reader, end }) => writer.add(reader.bytes, reader.at, end, 1),
        this.rest,
        new ReadBuffers(),
      )
    }
    return executors.merge(ranges, (rows, { bytes }) => {
      writer.addEach(rows)
      return this.rest(bytes)
    })
  }

  private async take({ shuffled, sorted, rows, tally, state, firstRejected }: WorkResult): Promise<void> {
    if (state) this.carried?.add(state)
    if (firstRejected && !this.totals.firstErrors.has(firstRejected[0])) this.totals.firstErrors.set(...firstRejected)
    for (const [stage, bucket, block] of shuffled) this.buckets.get(stage)?.[bucket].push(block)
    for (const [output, block] of sorted) this.results[output].push(block)
    if (tally) this.totals.add(tally)
    for (const [output, extent, ends] of rows) {
      this.writers[output].addEach({ bytes: this.spill.get(extent), ends })
      await this.control.pass()
    }
  }
}
