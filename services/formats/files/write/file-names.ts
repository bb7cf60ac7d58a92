/** The names of an output folder's files. */

import { BadValueError, UsageError } from '../../../engine/diagnostics/errors.js'
import { NULL_PARTITION } from '../partition-names.js'
import type { FolderPlan } from './contract.js'

const LONGEST_NAME_BYTES = 200
const FIELD = /\{([^{}/]+)\}/

/** The folder that a path with fields starts in, and the pattern of the rest. Undefined if it has no field. */
export function patternOf(
  binding: string,
  extensionOfFolder: () => string,
): { path: string; folder: FolderPlan } | undefined {
  const first = binding.search(FIELD)
  if (first < 0) return undefined
  const rootEnd = binding.lastIndexOf('/', first) + 1
  const rest = binding.slice(rootEnd)
  if (rest.split('/').some((part) => part === '..' || part === '.'))
    throw new UsageError(`${binding} has . or .. after a field. Name the folder directly.`)
  const parts = (rest.endsWith('/') ? `${rest}part${extensionOfFolder()}` : rest).split(FIELD)
  const texts = parts.filter((_, at) => at % 2 === 0)
  const [extension] = /(?:\.[^./]*)?(?:\.gz)?$/i.exec(texts[texts.length - 1]) as string[]
  return {
    path: rootEnd === 0 ? '.' : binding.slice(0, Math.max(1, rootEnd - 1)),
    folder: { fields: parts.filter((_, at) => at % 2 === 1), texts, extension },
  }
}

/** A value as part of a file's name. Different values stay different, and none is hidden or leaves the folder. */
export function fileNameFor(value: string | null, field: string): string {
  if (!value) return value === null ? '%null' : '%empty'
  const percent = (text: string): string => Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '%$&')
  const name = value.replace(/^[._ ]|[^\p{L}\p{N}._ -]/gu, percent)
  if (Buffer.byteLength(name) > LONGEST_NAME_BYTES) throw new BadValueError('is too long to name a file', field, value)
  return name
}

/** Whether the field at `index` is the whole value of a folder such as `day={day}`. Gives that folder's name for it. */
export function partitionKeyOf({ texts }: FolderPlan, index: number): string | undefined {
  const [, key] = (index === 0 ? /(?:^|\/)([^/=]+)=$/ : /\/([^/=]+)=$/).exec(texts[index]) ?? []
  return texts[index + 1].startsWith('/') ? key : undefined
}

/** The value in a folder such as `day={day}`, where readers take some texts for null. */
export function partitionNameFor(value: string | null, field: string): string {
  if (!value) return value ?? NULL_PARTITION
  return value.toUpperCase() === 'NULL'
    ? `%${Buffer.from(value[0]).toString('hex')}${value.slice(1)}`
    : fileNameFor(value, field)
}

export function hasSubfolders({ texts }: FolderPlan): boolean {
  return texts.some((text) => text.includes('/'))
}

/** A file's own name, or if that is taken the name of a copy, as `append` gives it. */
export function freeName(name: string, plan: FolderPlan, isTaken: (name: string) => boolean): string {
  const stem = name.slice(0, name.length - plan.extension.length)
  let free = name
  for (let copy = 2; isTaken(free); copy++) free = `${stem}~${copy}${plan.extension}`
  return free
}

/** As Spark, DuckDB and pyarrow name a partition's files. Left beside new ones, their rows would count twice. */
export function isPartOfOtherWriter(name: string, { extension }: FolderPlan): boolean {
  return name.endsWith(extension) && /^(?:part[-.]\d|data_\d|[\da-f]{32}-\d)/.test(name)
}

/** The name that a file is a copy of, or else its own. */
export function originalName(name: string, { extension }: FolderPlan): string {
  return name.endsWith(extension)
    ? name.slice(0, name.length - extension.length).replace(/~\d+$/, '') + extension
    : name
}

/** Whether a path from the folder is one that the output could write. */
export function fitsPattern(relative: string, plan: FolderPlan): boolean {
  const pattern = plan.texts
    .map((text) =>
      text.replace(/[^\w/]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`),
    )
    .reduce((before, text, at) => `${before}${partitionKeyOf(plan, at - 1) ? '' : '[^/._]'}[^/]*${text}`)
  return new RegExp(`^${pattern}$`).test(originalName(relative, plan))
}
