/** Writing: plan an output, encode its rows on any thread, and write them on one. All outputs appear, or none. */
import { statSync } from 'node:fs'
import { BadValueError, UsageError } from '../../engine/errors.js'
import { fieldReader } from '../../engine/generate.js'
import type { AvroRecord, Row } from '../../engine/schema.js'
import { inField } from '../avro/fit.js'
import { parseRecordSchema } from '../avro/parse.js'
import type { SqlTableFormat } from '../sql/formats.js'
import { formatTimestamp } from '../text/print.js'
import { printAny, textPrinter } from '../text/values.js'
import { asFileFormat, extensionOf, formatOf, knownExtension, refuseUrl, writerOf } from './choose.js'
import { fileFailure } from './failure.js'
import type { FileFormat } from './formats.js'
import { csv } from './formats.js'
import { refuseClashes } from './write/clashes.js'
import type {
  Encode,
  FileOutputPlan,
  OutputPlan,
  OutputRequest,
  OutputWriter,
  PendingOutput,
  TableOutputPlan,
} from './write/contract.js'
import { TOPIC_FIELD } from './write/contract.js'
import { fileNameFor, patternOf } from './write/file-names.js'
import { FileOutput } from './write/file-output.js'
import { FolderOutput } from './write/folder-output.js'
import { beginPart, endPart } from './write/labels.js'

export type { Encode, OutputPlan, OutputRequest, OutputWriter } from './write/contract.js'

/** Touches nothing. Throws UsageError for a binding that cannot work. */
export function planOutput(request: OutputRequest): OutputPlan {
  const { binding, formatName, schema, times } = request
  const declared = asFileFormat(request.format)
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
  const ofFolder = (): FileFormat => formatOf('', declared ?? csv(), formatName)
  const pattern = patternOf(binding, () => `.${extensionOf(ofFolder())}`)
  if (pattern)
    return {
      ...common,
      ...pattern,
      format: binding.endsWith('/') ? ofFolder() : formatOf(binding, declared, formatName),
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
  return { ...common, path: binding, format: formatOf(binding, declared, formatName) }
}

function isFolder(path: string): boolean {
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
      : (await writerOf(plan.format)).encoder(plan)
  const encode = plan.kind === 'table' ? own : withFileName(plan, own)
  const times = plan.schema ? [] : (plan.times ?? [])
  const whole: Encode = (row, out, topic) => {
    const start = out.length
    try {
      let shown = row
      for (const name of times) {
        const time = row[name]
        if (Number.isInteger(time)) shown = { ...shown, [name]: formatTimestamp(time as number) }
      }
      encode(shown, out, topic)
    } catch (error) {
      out.length = start
      throw error
    }
  }
  return Object.assign(whole, { takeGuarded: own.takeGuarded })
}

function namePart(schema: AvroRecord | undefined, name: string): (row: Row, topic?: string) => string {
  if (name === TOPIC_FIELD) return (_, topic) => fileNameFor(topic ?? null, 'topic')
  const field = schema && parseRecordSchema(schema).fields.find((candidate) => candidate.name === name)
  if (schema && !field) throw new UsageError(`The output is split by ${name}, which is not a field of ${schema.name}.`)
  const print = field ? textPrinter(field.type) : printAny
  const read = fieldReader(name)
  return (row) => {
    const given = read(row)
    const value = given === undefined ? field?.makeDefault?.() : given
    if (value === undefined) throw new BadValueError('is missing, and the output is split by it', name)
    return fileNameFor(
      inField(name, () => print(value)),
      name,
    )
  }
}

function withFileName({ folder, schema }: FileOutputPlan, encode: Encode): Encode {
  if (!folder?.fields.length) return encode
  const parts = folder.fields.map((name) => namePart(schema, name))
  return (row, out, topic) => {
    const label = beginPart(out)
    out.utf8(folder.texts.reduce((name, text, at) => name + parts[at - 1](row, topic) + text))
    endPart(out, label)
    const body = beginPart(out)
    encode(row, out)
    endPart(out, body)
  }
}

export interface Outputs {
  /** One for each plan, in their order. */
  readonly writers: readonly OutputWriter[]
  /** Makes every output visible. If it throws, it has aborted. */
  commit(): Promise<void>
  /** Leaves everything as it was before. It does not throw, and does nothing after a commit. */
  abort(): Promise<void>
}

/** `inputs` are the paths of the files that the run reads. */
export async function openOutputs(plans: readonly OutputPlan[], inputs: readonly string[] = []): Promise<Outputs> {
  refuseClashes(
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
      if (plan.kind === 'file') writers.push(await openFile(plan))
      else {
        openTable ??= (await import('../sql/table-output.js')).tableOpener()
        writers.push(await openTable(plan))
      }
    }
  })
  const commit = (): Promise<void> =>
    orAbort(async () => {
      for (const writer of writers) await writer.finish()
      // A database can still refuse a commit, which a rename hardly ever does, so the tables go first.
      for (const kind of ['table', 'file']) {
        for (const [index, writer] of writers.entries()) if (plans[index].kind === kind) await writer.publish()
      }
    })
  return { writers, commit, abort }
}

async function openFile(plan: FileOutputPlan): Promise<PendingOutput> {
  const newFraming = await (await writerOf(plan.format)).framings(plan)
  return plan.folder ? new FolderOutput(plan, plan.folder, newFraming) : new FileOutput(plan, newFraming())
}
