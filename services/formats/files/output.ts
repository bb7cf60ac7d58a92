/** Writing: plan an output, encode its rows on any thread, and write them on one. All outputs appear, or none. */
import { statSync } from 'node:fs'
import { UsageError } from '../../engine/diagnostics/errors.js'
import { typeAt, UNKNOWN } from '../../engine/types/value-type.js'
import { isS3Url, objectAt } from '../s3/url.js'
import type { SqlTableFormat } from '../sql/formats.js'
import { formatTimestamp } from '../text/print.js'
import { fileFailure } from './failure.js'
import {
  asFileFormat,
  extensionOf,
  fileFormatOf,
  hasTypedColumns,
  knownExtension,
  refuseUrl,
  withoutSheet,
} from './format-table.js'
import { csv, excel, type FileFormat } from './formats.js'
import { writerOf } from './load-format.js'
import type {
  Encode,
  FileOutputPlan,
  OutputPlan,
  OutputRequest,
  OutputWriter,
  PendingOutput,
  TableOutputPlan,
} from './write/contract.js'
import { LocalFolder } from './write/destination.js'
import { freeName, patternOf } from './write/file-names.js'
import { FileOutput } from './write/file-output.js'
import { FolderOutput } from './write/folder-output.js'
import { refuseOverwrites } from './write/overwrite-checks.js'
import { contentOf, withFileName } from './write/partitioning.js'
import { inTwoPasses } from './write/two-pass-output.js'

export type { Encode, OutputPlan, OutputRequest, OutputWriter } from './write/contract.js'

/** Touches nothing. Throws UsageError for a binding that cannot work. */
export function planOutput(request: OutputRequest): OutputPlan {
  const { formatName, schema, times } = request
  const [binding, sheet] = request.binding === undefined ? [] : withoutSheet(request.binding)
  const declared = sheet ? { ...(asFileFormat(request.format) ?? excel()), ...sheet } : asFileFormat(request.format)
  const table =
    binding === undefined && request.format?.kind === 'sqlTable' ? (request.format as SqlTableFormat) : undefined
  const ifExists = request.ifExists ?? (table ?? declared)?.ifExists
  if (ifExists !== undefined && ifExists !== 'append' && ifExists !== 'replace') {
    throw new UsageError(`ifExists is ${JSON.stringify(ifExists)}. It must be 'append' or 'replace'.`)
  }
  if (table) return { kind: 'table', format: table, schema, times, ifExists }
  if (binding === undefined) throw new UsageError('A sink has no output. Bind it to a file, or give it a sqlTable.')
  const common = { kind: 'file', schema, times, ifExists } as const
  refuseUrl(binding)
  const ofFolder = (): FileFormat => fileFormatOf('', declared ?? csv(), formatName)
  const pattern = patternOf(binding, () => `.${extensionOf(ofFolder())}`)
  if (pattern)
    return {
      ...common,
      ...pattern,
      format: binding.endsWith('/') ? ofFolder() : fileFormatOf(binding, declared, formatName),
    }
  const namesFile = binding === '-' || binding.startsWith('/dev/') || knownExtension(binding) !== undefined
  if (isFolder(binding) || (declared?.splitBy !== undefined && !namesFile)) {
    const format = ofFolder()
    const extension = `.${extensionOf(format)}`
    const field = declared?.splitBy
    const names =
      field === undefined ? { fields: [], texts: [`part${extension}`] } : { fields: [field], texts: ['', extension] }
    return { ...common, path: binding, folder: { ...names, extension }, format }
  }
  return { ...common, path: binding, format: fileFormatOf(binding, declared, formatName) }
}

function isFolder(path: string): boolean {
  if (isS3Url(path)) return path.endsWith('/') || objectAt(path).Key === ''
  try {
    return path.endsWith('/') || (path !== '-' && statSync(path, { throwIfNoEntry: false })?.isDirectory() === true)
  } catch (error) {
    throw fileFailure('write', path, error)
  }
}

export async function createEncoder(plan: OutputPlan): Promise<Encode> {
  const own =
    plan.kind === 'table'
      ? (await import('../sql/cells.js')).tableEncoder(plan.schema)
      : (await writerOf(plan.format)).encoder(contentOf(plan))
  const encode = plan.kind === 'table' ? own : withFileName(plan, own)
  const isTyped = plan.kind === 'file' && hasTypedColumns(plan.format)
  const isUnknown = (name: string): boolean => !isTyped || typeAt(plan.rowType ?? UNKNOWN, name)?.kind === 'unknown'
  const times = plan.schema ? [] : (plan.times ?? []).filter(isUnknown)
  const whole: Encode = (row, out, topic) => {
    const start = out.length
    try {
      let shown = row
      for (const name of times) {
        const time = row[name] as number
        if (Number.isInteger(time)) shown = { ...shown, [name]: isTyped ? new Date(time) : formatTimestamp(time) }
      }
      encode(shown, out, topic)
    } catch (error) {
      out.length = start
      throw error
    }
  }
  return Object.assign(whole, { takeGuarded: own.takeGuarded })
}

export interface Outputs {
  /** One for each plan, in their order. */
  readonly writers: readonly OutputWriter[]
  /** Makes every output visible. If it throws, it has aborted. */
  commit(): Promise<void>
  /** Leaves everything as it was before. It does not throw, and does nothing after a commit. */
  abort(): Promise<void>
}

/** `inputs` are the paths of the files that the run reads. `signal` stops a commit that has shown nothing yet. */
export async function openOutputs(
  plans: readonly OutputPlan[],
  inputs: readonly string[] = [],
  signal?: AbortSignal,
): Promise<Outputs> {
  refuseOverwrites(
    plans.filter((plan) => plan.kind === 'file'),
    inputs,
  )
  const writers: PendingOutput[] = []
  const abort = async (): Promise<void> => {
    for (const writer of writers.toReversed()) await writer.discard()
  }
  const orAbort = (work: () => Promise<void>): Promise<void> =>
    work().catch(async (error: unknown) => {
      await abort()
      throw error
    })
  await orAbort(async () => {
    let openTable: ((plan: TableOutputPlan) => Promise<PendingOutput>) | undefined
    for (const plan of plans) {
      if (plan.kind === 'file') {
        const output = await openFile(plan, signal)
        writers.push(output)
        if (output instanceof FolderOutput) await output.check()
      } else {
        openTable ??= (await import('../sql/table-output.js')).tableOpener()
        writers.push(await openTable(plan))
      }
    }
  })
  const commit = (): Promise<void> =>
    orAbort(async () => {
      for (const writer of writers) await writer.finish()
      signal?.throwIfAborted()
      // A database can still refuse a commit, a bucket seldom does, and a rename hardly ever, so they go in that order.
      for (const place of ['table', 'bucket', 'disk']) {
        for (const [index, writer] of writers.entries()) if (placeOf(plans[index]) === place) await writer.publish()
      }
    })
  return { writers, commit, abort }
}

function placeOf(plan: OutputPlan): string {
  return plan.kind === 'table' ? 'table' : isS3Url(plan.path) ? 'bucket' : 'disk'
}

async function openFile(plan: FileOutputPlan, signal: AbortSignal | undefined): Promise<PendingOutput> {
  const { path, folder, ifExists } = plan
  const framings = await (await writerOf(plan.format)).framings(contentOf(plan))
  const bucket = isS3Url(path) ? await import('./write/bucket.js') : undefined
  try {
    if (!folder) {
      const file = bucket ? await bucket.openObject(plan, framings(), signal) : new FileOutput(plan, framings())
      return framings.survey || framings.checkCount ? inTwoPasses(file, framings, signal) : file
    }
    const destination = bucket
      ? await bucket.BucketFolder.open(plan, signal)
      : new LocalFolder(path, (name, isTaken) => (ifExists === 'replace' ? name : freeName(name, folder, isTaken)))
    return new FolderOutput(plan, folder, framings, destination, signal)
  } catch (error) {
    throw fileFailure('write', path, error)
  }
}
