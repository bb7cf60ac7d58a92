/** `--from-state` and `--save-state`: what a replay may read with them, and where its cut is. */
import { createHash } from 'node:crypto'
import { TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import type { TimeRange } from '../../engine/plan/missed-input.js'
import { type Plan, stagesAfter } from '../../engine/plan/plan.js'
import type { SourceStep } from '../../engine/plan/steps.js'
import { LANES_OF_A_KIND } from '../../engine/records/order.js'
import type { ReplayReport } from '../../engine/reports/job.js'
import { byteChunks } from '../../formats/files/read/chunks.js'
import type { InputFile } from '../../formats/files/read/contract.js'
import { type ApprovedChanges, blankDescription, fitted, keptState } from '../../snapshot/compatibility.js'
import { finite, type SavedSource, type SnapshotDescription } from '../../snapshot/snapshot.js'
import { SnapshotFolder, type SnapshotManifest } from '../../snapshot/snapshot-files.js'
import { withoutFieldForms } from '../../upgrade/stored-parts.js'
import type { Bindings } from '../connectors/bindings.js'
import type { SourcePort } from '../connectors/ports.js'
import type { SourceTally } from '../threads/work-items.js'
import type { Carry } from './carried-state.js'

export interface StateOptions extends ApprovedChanges {
  /** A snapshot's folder, or its `s3://` URL. The replay goes on from its state and its cut. */
  readonly fromState?: string
  /** Where to save the state at the cut, which is `until` or else just after the latest time read. What is open then stays open. */
  readonly saveState?: string
  /** The streams with no time whose rows are all new to the snapshot, where that cannot be checked, as for a pipe or a query. */
  readonly newRows?: readonly string[]
}

const iso = (time: number): string => new Date(time).toISOString()

function refuseWholeInput(plan: Plan): void {
  for (const { id, step } of plan.stages) {
    const isFinal = step.kind === 'join' && step.reach.kind === 'reference' && step.reach.final
    const goesOn = step.kind === 'sort' && stagesAfter(plan, id).some((next) => next.step.kind !== 'sort')
    if (isFinal || goesOn)
      throw new UsageError(
        `Step "${id}" needs the whole of its input before the steps after it can go on, so no snapshot can hold their state. Replay all the input at once.`,
      )
  }
}

/** A snapshot as a replay begins from it. */
export function beginningOf(
  folder: SnapshotFolder,
  manifest: SnapshotManifest,
  description: SnapshotDescription,
): Carry['from'] {
  return {
    bytes: manifest.files.reduce((sum, { bytes }) => sum + bytes, 0),
    read: async (spill, rest) => keptState(await folder.read(manifest, spill, rest), description),
  }
}

export class ReplaySnapshots {
  /** Once it has been saved. */
  saved: ReplayReport['snapshot']

  private constructor(
    private readonly plan: Plan,
    /** The times that are read. */
    readonly range: TimeRange,
    private description: SnapshotDescription,
    /** To be called once the inputs are bound, since a source with no schema has its types from them. */
    private readonly beginning: () => Pick<Carry, 'description' | 'from'>,
    private readonly target: SnapshotFolder | undefined,
    private readonly newRows: readonly string[] = [],
  ) {}

  static async open(
    plan: Plan,
    options: StateOptions & Pick<Bindings, 'ifExists'>,
    range: TimeRange = {},
  ): Promise<ReplaySnapshots> {
    refuseWholeInput(plan)
    const unknown = options.newRows?.find((name) => !plan.sources.some((source) => source.name === name))
    if (unknown !== undefined) throw new UsageError(`Topology "${plan.name}" has no source "${unknown}".`)
    const target = options.saveState === undefined ? undefined : await SnapshotFolder.at(options.saveState)
    const earlier = await target?.checkWritable(plan.name)
    if (earlier && options.fromState === undefined && options.ifExists !== 'replace')
      throw new UsageError(
        `${options.saveState} holds a snapshot. To go on from it, add --from-state ${options.saveState}. To start anew, add --replace.`,
      )
    if (options.fromState === undefined) {
      const { from } = range
      const missed = Object.fromEntries(from === undefined ? [] : plan.stages.map(({ id }) => [id, from - 1]))
      const blank = (): SnapshotDescription => ({ ...blankDescription(plan), missed })
      return new ReplaySnapshots(plan, range, blank(), () => ({ description: blank(), from: undefined }), target)
    }
    const folder = await SnapshotFolder.at(options.fromState)
    const manifest = await folder.manifest()
    const description = fitted(plan, withoutFieldForms(manifest), folder.location, options)
    if ((range.until ?? Infinity) <= (description.cut ?? -Infinity))
      throw new UsageError(
        `The snapshot in ${folder.location} already reaches to ${iso(description.cut as number)}, so --until must be later.`,
      )
    const { cut = Infinity } = description
    const { from = -Infinity, until } = range
    if (from > cut && manifest.isCutGiven) {
      throw new UsageError(
        `The snapshot in ${folder.location} reaches to ${iso(cut)}, so the records from then until ${iso(from)} would be missing from it for good. Replay that time first.`,
      )
    }
    const beginning = (): Pick<Carry, 'description' | 'from'> => {
      const typed = fitted(plan, manifest, folder.location, options)
      return { description: typed, from: beginningOf(folder, manifest, typed) }
    }
    // No record from the cut on may be passed over.
    return new ReplaySnapshots(
      plan,
      { from: finite(Math.min(from, cut)), until },
      description,
      beginning,
      target,
      options.newRows,
    )
  }

  /** A source that is new since the snapshot has none. */
  cutOf({ name, time }: SourceStep): number | undefined {
    const { sources, generation, cut } = this.description
    return time !== undefined && sources[name].since < generation ? cut : undefined
  }

  /** Only a replay that closes everything reads around its end. */
  get slice(): TimeRange | undefined {
    return this.target || this.range.until === undefined ? undefined : { until: this.range.until }
  }

  async carry(ports: readonly SourcePort[]): Promise<Carry> {
    const { plan, range, target } = this
    const { description, from } = this.beginning()
    this.description = description
    const hashes: (string | undefined)[][] = []
    for (const [at, source] of plan.sources.entries()) hashes.push(await this.checkUnread(source, ports[at]))
    const bounds = plan.sources.map((source) => {
      const { files, greatest } = description.sources[source.name]
      return { cut: this.cutOf(source), from: range.from, until: target && range.until, files, greatest }
    })
    const round = description.round + 1
    const after = (tallies: readonly SourceTally[]): SnapshotDescription => {
      const sources = plan.sources.map(
        (source, at) => [source.name, this.sourceAfter(source, ports[at], tallies[at], hashes[at])] as const,
      )
      const latest = Math.max(...sources.map(([, { timed, greatest = -Infinity }]) => (timed ? greatest : -Infinity)))
      const cut = range.until ?? finite(Math.max(Math.floor(latest) + 1, description.cut ?? -Infinity))
      return {
        ...description,
        job: undefined,
        sources: Object.fromEntries(sources),
        cut,
        isCutGiven: range.until !== undefined,
        round,
      }
    }
    const to: Carry['to'] = target && {
      stops(tallies) {
        const { sources, cut = -Infinity } = after(tallies)
        // Records with no time are only in order, so all that has been read can be run.
        const stopOf = ({ timed, greatest = -1 }: SavedSource): number => (timed ? cut : Math.floor(greatest) + 1)
        return new Map(plan.sources.map(({ id, name }) => [id, stopOf(sources[name])]))
      },
      prepare: async (state, tallies, spill, rest) => {
        const prepared = await target.prepare({ description: after(tallies), state }, spill, rest)
        const { cut = null, files } = prepared.manifest
        this.saved = { location: target.location, cut, bytes: files.reduce((sum, { bytes }) => sum + bytes, 0) }
        return prepared
      },
    }
    return { description, bounds, round, from, to }
  }

  private sourceAfter(
    { name, time }: SourceStep,
    { files }: SourcePort,
    tally: SourceTally,
    hashes: readonly (string | undefined)[],
  ): SavedSource {
    const { live, ...before } = this.description.sources[name]
    const greatest = finite(Math.max(tally.greatest, before.greatest ?? -Infinity))
    const { records = 0, rejected = 0 } = before
    const isCounted = before.records !== undefined || before.since === this.description.generation
    const counts = isCounted && { records: records + tally.read - tally.rejected, rejected: rejected + tally.rejected }
    if (time !== undefined) return { ...before, ...counts, greatest }
    const count = (before.files ?? 0) + (files === undefined ? 0 : Math.max(1, files.length))
    if (count >= LANES_OF_A_KIND)
      throw new TidemarkError(`A snapshot can hold at most ${LANES_OF_A_KIND} files of source "${name}".`)
    return {
      ...{ ...before, ...counts, greatest, files: count },
      hashes: [
        ...(before.hashes ?? []),
        ...tally.filled.toSorted((a, b) => a - b).flatMap((file) => hashes[file] ?? []),
      ],
      hasUnhashedRows: before.hasUnhashedRows || live !== undefined || (tally.read > 0 && !areHashable(files)),
      hasReadTopic: before.hasReadTopic || live !== undefined || files === undefined,
    }
  }

  /** Refuses input that the snapshot may hold and no time can tell apart. Gives the hashes of a stream's files that have no time. */
  private async checkUnread(
    { name, time, tableKey }: SourceStep,
    { files }: SourcePort,
  ): Promise<(string | undefined)[]> {
    const { live, hasReadTopic, hasUnhashedRows, hashes = [] } = this.description.sources[name]
    const isPlaceless = time === undefined && tableKey === undefined
    if (files === undefined && (live ? time !== undefined || isPlaceless : isPlaceless && hasReadTopic)) {
      throw new UsageError(
        `The snapshot has read source "${name}" from a topic, and a replay cannot tell where to go on in it. Bind it to files, or go on with tidemark run.`,
      )
    }
    const isUnchecked = live || hasUnhashedRows || (hashes.length > 0 && !areHashable(files))
    if (isPlaceless && isUnchecked && !this.newRows.includes(name)) {
      throw new UsageError(
        `Source "${name}" has no time, and rows of a pipe, a query or a topic cannot be compared with others, so those that the snapshot holds could count twice. ` +
          `Give it a time. Or, if all these rows are new, add --new-rows ${name}.`,
      )
    }
    const found: (string | undefined)[] = []
    // A pipe can be read only once.
    for (const file of isPlaceless ? (files ?? []) : [])
      found.push(file.size === null ? undefined : await hashOfNew(file, hashes))
    return found
  }
}

/** A topic has no list of files, a query an empty one, and a pipe no size. */
const areHashable = (files: SourcePort['files']): boolean =>
  files !== undefined && files.length > 0 && files.every(({ size }) => size !== null)

/** Its length and the start of its SHA-256. A file that has only grown is known by its first bytes. */
async function hashOfNew(file: InputFile, known: readonly string[]): Promise<string> {
  const lengths = [...new Set(known.map((each) => Number.parseInt(each, 10)))].sort((a, b) => b - a)
  const hash = createHash('sha256')
  let length = 0
  const soFar = (): string => `${length} ${hash.copy().digest('hex').slice(0, 32)}`
  for await (const chunk of byteChunks({ kind: 'file', file, start: 0, end: null })) {
    for (let at = 0; at < chunk.length; ) {
      const count = Math.min(chunk.length - at, (lengths.at(-1) ?? Infinity) - length)
      hash.update(chunk.subarray(at, at + count))
      at += count
      length += count
      if (length !== lengths.at(-1)) continue
      lengths.pop()
      if (known.includes(soFar()))
        throw new TidemarkError(
          `The snapshot already holds ${file.path}, or its first ${length} bytes, and its rows have no time to tell the new ones by. Give only new rows.`,
        )
    }
  }
  return soFar()
}
