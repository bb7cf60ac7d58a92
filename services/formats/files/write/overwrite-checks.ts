/** Refuses outputs that would overwrite an input, a module, a schema or each other, under any name. */
import { readFileSync, statSync } from 'node:fs'
import { dirname, relative } from 'node:path'
import { UsageError } from '../../../engine/diagnostics/errors.js'
import { fileFailure } from '../failure.js'
import type { FileOutputPlan, OutputPlan } from './contract.js'
import { fitsPattern, hasSubfolders } from './file-names.js'
import { descriptorOf, destinationOf, isStream } from './file-output.js'

/** A topology may read a schema, or be given as an object, so not every such file of a run is known. Its name tells it. */
const SOURCE_NAME = /\.(?:(avsc)|[cm]?[jt]s)$/i

function refuseSourceName({ path, folder }: FileOutputPlan): void {
  const names = folder ? [folder.texts.at(-1) ?? ''] : [path, destinationOf(path)]
  const [found, isSchema] = names.map((name) => SOURCE_NAME.exec(name)).find(Boolean) ?? []
  if (found === undefined) return
  throw new UsageError(
    `${path} would be written as a ${found} file, and could replace a ${isSchema ? 'schema' : 'module'}. Give the output another name.`,
  )
}

const LARGEST_SCHEMA = 2 ** 20

/** A schema under another name is known by what it holds. */
function refuseOverSchema(path: string): void {
  const stats = statSync(path, { throwIfNoEntry: false })
  if (!stats?.isFile() || stats.size > LARGEST_SCHEMA) return
  let declared: unknown
  try {
    declared = JSON.parse(readFileSync(path, 'utf8').trim())
  } catch {
    return
  }
  const declaresType = ({ type, name, fields, symbols }: Record<string, unknown>): boolean =>
    typeof name === 'string' && Array.isArray(type === 'record' ? fields : type === 'enum' && symbols)
  if ([declared].flat().map(Object).some(declaresType))
    throw new UsageError(`${path} holds an Avro schema, which the output would replace. Give the output another name.`)
}

function identityOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false, bigint: true })
  return stats ? `${stats.dev}:${stats.ino}` : destinationOf(path)
}

export function refuseOverwrites(outputs: readonly FileOutputPlan[], inputs: readonly string[]): void {
  const read = new Set(inputs.map((path) => identityOf(path === '-' ? '/dev/stdin' : path)))
  const written = new Set<string>()
  for (const output of outputs) {
    const { path, folder } = output
    try {
      const descriptor = descriptorOf(path)
      if (descriptor === undefined && !folder && isStream(path)) continue
      if (descriptor === undefined) refuseSourceName(output)
      if (descriptor === undefined) refuseOverSchema(path)
      const identity =
        descriptor === undefined
          ? identityOf(path) + (folder && hasSubfolders(folder) ? folder.texts.join('\0') : '')
          : `descriptor ${descriptor}`
      const isFile = descriptor === undefined && !folder
      const inFolder =
        isFile &&
        outputs.some(
          (other) =>
            other.folder && !hasSubfolders(other.folder) && identityOf(other.path) === identityOf(dirname(path)),
        )
      if (written.has(identity) || inFolder) {
        const place = inFolder ? dirname(path) : path === '-' ? 'standard output' : path
        throw new UsageError(`Two outputs would be written to ${place}. Give each a place of its own.`)
      }
      written.add(identity)
      const isOwn = (input: string): boolean =>
        input !== '-' &&
        folder !== undefined &&
        !isStream(input) &&
        fitsPattern(
          relative(destinationOf(path), destinationOf(input)),
          folder.fields.length > 0 ? folder : { ...folder, texts: ['', folder.extension] },
        )
      const both = folder ? inputs.find(isOwn) : isFile && read.has(identity) ? path : undefined
      if (both) throw new UsageError(`${both} is both an input and an output. Write the output somewhere else.`)
    } catch (error) {
      throw fileFailure('write', path, error)
    }
  }
}

/** `files` are those of a database that the run reads or writes. */
export function refuseOverDatabase(outputs: readonly OutputPlan[], connection: string, files: readonly string[]): void {
  for (const output of files.length > 0 ? outputs : []) {
    if (output.kind !== 'file' || output.folder) continue
    try {
      if (isStream(output.path) || !files.map(identityOf).includes(identityOf(output.path))) continue
    } catch (error) {
      throw fileFailure('write', output.path, error)
    }
    throw new UsageError(`${output.path} is the database of connection ${connection}. Write the output somewhere else.`)
  }
}
