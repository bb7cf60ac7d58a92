/** How a replay divides its input and its memory. None of this changes its output. */
import { availableParallelism } from 'node:os'
import type { Plan, Stage } from '../engine/plan/plan.js'

const MEGABYTE = 2 ** 20
/** A thread takes about as long to start and warm up as this takes to read. */
const INPUT_FOR_A_THREAD = 24 * MEGABYTE
const MEMORY_FOR_A_THREAD = 128 * MEGABYTE
/** What a pipe or a query is taken to hold. Buckets that stay empty cost nothing. */
const UNKNOWN_WEIGHT = 512 * MEGABYTE
/**
 * By a stage's kind: how many times the room of its text its state takes. Partial results wait in sorted runs, and a table's rows stay
 * bytes. Only the others hold objects, for every key at once.
 */
const STATE_FACTORS: Readonly<Record<Stage['kind'], number>> = { mergeable: 0, table: 8, ordered: 32, lookup: 32 }
/** A sender's buffer is divided among the buckets, and smaller shares than this are slow. */
const LEAST_SHARE = 16 * 1024

/** Partial results and output are written once and read once, in order, which a file does as fast as fresh memory. */
const STREAMING_ARENA = 16 * MEGABYTE
export interface Sizes {
  readonly threads: number
  readonly splitBytes: number
  readonly buckets: number
  /** For blocks, before they go to a file. The threads share it. */
  readonly arenaBytes: number
  /** For each stage's senders, on each thread. */
  readonly bufferBytes: number
  /** For the keys of one bucket. */
  readonly stateBytes: number
  /** For a range of an output's results, which a thread holds four times over. */
  readonly rangeBytes: number
  /** Rows are passed on or combined at once, so a thread holds little however long it reads. */
  readonly streams: boolean
}

/** `weight` is the size of all input, or null if that is not known. */
export function defaultThreads(weight: number | null, memory: number): number {
  const most = Math.min(availableParallelism(), memory / MEMORY_FOR_A_THREAD, (weight ?? 0) / INPUT_FOR_A_THREAD)
  return Math.max(1, Math.floor(most))
}

/** A thread works on the sources or on one stage, and then holds buffers only for that and for the stages that it feeds. */
function mostStagesAtOnce({ stages }: Pick<Plan, 'stages'>): number {
  const fedBy = (feeds: (origin: string) => boolean): number =>
    stages.filter(({ origins }) => origins.flat().some(feeds)).length
  const isSource = (origin: string): boolean => stages.every(({ id }) => id !== origin)
  return Math.max(1, fedBy(isSource), ...stages.map(({ id }) => 1 + fedBy((origin) => origin === id)))
}

export function sizesFor(plan: Pick<Plan, 'stages'>, weight: number | null, threads: number, memory: number): Sizes {
  const share = memory / threads
  const bytes = weight ?? UNKNOWN_WEIGHT
  // Each time that a table's sender empties its buffer, it adds a run to be merged by key. Partial results gain nothing from more room.
  const roomFactor = plan.stages.some(({ kind }) => kind === 'table') ? 2 : 1
  const bufferBytes = roomFactor * Math.min(16 * MEGABYTE, share / 16 / mostStagesAtOnce(plan))
  const stateFactor = Math.max(0, ...plan.stages.map(({ kind }) => STATE_FACTORS[kind]))
  const keepsKeys = stateFactor > 0
  const wanted = Math.min((bytes * stateFactor) / share, bufferBytes / LEAST_SHARE)
  return {
    threads,
    splitBytes: threads === 1 ? Infinity : Math.ceil(Math.min(Math.max(bytes / threads / 8, 4096), 64 * MEGABYTE)),
    buckets: Math.max(1, Math.ceil(wanted / threads)) * threads,
    arenaBytes: Math.min(memory / 4, keepsKeys ? 1024 * MEGABYTE : STREAMING_ARENA),
    bufferBytes,
    stateBytes: share / 4,
    rangeBytes: Math.min(16 * MEGABYTE, share / 32),
    streams: !keepsKeys,
  }
}
