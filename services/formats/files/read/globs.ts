/** From a binding to its files. Names that start with `.` or `_` are markers and work in progress, not data. */
import { readdirSync, realpathSync, type Stats, statSync } from 'node:fs'
import { join } from 'node:path'
import picomatch from 'picomatch'
import { TidemarkError } from '../../../engine/diagnostics/errors.js'
import { fileFailure } from '../failure.js'
import { refuseUrl } from '../format-table.js'

export interface FoundFile {
  readonly path: string
  readonly size: number | null
  /** An object's ETag. */
  readonly version?: string
  readonly modifiedAt?: number
}

export function isHidden(name: string): boolean {
  return name.startsWith('.') || name.startsWith('_')
}

export function isStandardInput(path: string): boolean {
  return path === '-' || path === '/dev/stdin'
}

/** The files of a path, a folder at any depth, or a pattern, with `part-2` before `part-10`. */
export function expand(binding: string): FoundFile[] {
  if (isStandardInput(binding)) return [{ path: binding, size: null }]
  refuseUrl(binding)
  try {
    const stats = statSync(binding, { throwIfNoEntry: false })
    if (stats && !stats.isDirectory()) return [found(binding, stats)]
    const files = stats ? walk(binding, Number.POSITIVE_INFINITY, () => true) : matching(binding)
    if (files.length === 0)
      throw new TidemarkError(stats ? `The folder ${binding} holds no files.` : `No file matches ${binding}.`)
    return inNameOrder(files)
  } catch (error) {
    throw fileFailure('read', (error as NodeJS.ErrnoException).path ?? binding, error)
  }
}

export function inNameOrder(files: readonly FoundFile[]): FoundFile[] {
  return files
    .map((file) => ({ file, key: sortKey(file.path) }))
    .sort((a, b) => (a.key < b.key ? -1 : 1))
    .map(({ file }) => file)
}

function found(path: string, stats: Stats): FoundFile {
  return { path, size: stats.isFile() ? stats.size : null, modifiedAt: stats.mtimeMs }
}

/** The same on every machine, which a locale's collation is not. */
function sortKey(path: string): string {
  return `${path.replace(/\d+/g, (digits) => digits.padStart(24, '0'))}\0${path}`
}

function matching(pattern: string): FoundFile[] {
  // The folders that exist are taken as they are written, whatever characters their names hold.
  const parts = pattern.split('/')
  let folder = pattern.startsWith('/') ? '/' : '.'
  while (parts.length > 1 && statSync(join(folder, parts[0]), { throwIfNoEntry: false })?.isDirectory()) {
    folder = join(folder, parts.shift() ?? '')
  }
  const glob = parts.join('/')
  if (!/[*?[{]/.test(glob)) throw new TidemarkError(`Cannot read ${pattern}: there is no such file or folder.`)
  const depth = glob.includes('**') ? Number.POSITIVE_INFINITY : parts.length
  const hiddenParts = parts.filter((part) => /^(\{(.*,)?)?[._]/.test(part)).map(matcherOf)
  return walk(folder, depth, matcherOf(glob), (name) => hiddenParts.some((matches) => matches(name)))
}

/** No wildcard matches a leading dot, so each hidden name is given one, in patterns and in paths alike. */
const AS_DOTTED = '$1.-$2'

/** A hidden name matches only where the pattern spells out its first character. */
export function matcherOf(glob: string): (relative: string) => boolean {
  const dotted = (path: string): string => path.replace(/(^|\/)([._])/g, AS_DOTTED)
  const pattern = dotted(glob).replace(/(?<=^|\/)\{[^}]*\}/g, (choices) => choices.replace(/([{,])([._])/g, AS_DOTTED))
  const matches = picomatch(pattern.replace(/[()]/g, '\\$&'), { nonegate: true })
  return (relative) => matches(dotted(relative))
}

function walk(
  root: string,
  depth: number,
  accepts: (relative: string) => boolean,
  isNamed: (hidden: string) => boolean = () => false,
): FoundFile[] {
  const visit = (relative: string, above: readonly string[]): FoundFile[] => {
    const real = realpathSync(join(root, relative))
    if (above.includes(real)) return []
    return readdirSync(real)
      .filter((name) => !isHidden(name) || isNamed(name))
      .flatMap((name) => {
        const inner = join(relative, name)
        const path = join(root, inner)
        const stats = statSync(path, { throwIfNoEntry: accepts(inner) })
        if (stats?.isDirectory()) return above.length + 1 < depth ? visit(inner, [...above, real]) : []
        return stats?.isFile() && accepts(inner) ? [found(path, stats)] : []
      })
  }
  return visit('', [])
}
