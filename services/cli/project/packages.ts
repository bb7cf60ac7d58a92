/** Copies the packages that a project needs at run time, as they are installed: npm's layout, pnpm's or a workspace's. */
import { cpSync, existsSync, readFileSync, realpathSync } from 'node:fs'
import { dirname, join, relative, sep } from 'node:path'
import { UsageError } from '../../engine/diagnostics/errors.js'

type Manifest = Partial<Record<'dependencies' | 'optionalDependencies' | 'peerDependencies', object>> & {
  readonly files?: readonly string[]
}

/** Where Node looks for a package, from a folder: the nearest place first. */
function placesOf(name: string, folder: string): string[] {
  const parent = dirname(folder)
  return [join(folder, 'node_modules', name), ...(parent === folder ? [] : placesOf(name, parent))]
}

export function installedPackage(name: string, folder: string): string | undefined {
  const found = placesOf(name, folder).find((place) => existsSync(join(place, 'package.json')))
  return found && realpathSync(found)
}

export function manifestOf(folder: string): Manifest {
  return JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
}

export function copyPackages(project: string, output: string): void {
  // Each copy's source. Breadth first, so that a package's own versions are in place before anything below it looks.
  const sources = new Map([[output, project]])
  for (const [target, source] of sources) {
    const { dependencies = {}, optionalDependencies = {}, peerDependencies } = manifestOf(source)
    for (const name of Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })) {
      const needed = installedPackage(name, source)
      if (needed === undefined) {
        if (!(name in dependencies) || name in optionalDependencies) continue
        throw new UsageError(`${source} depends on ${name}, which is not installed. Run: npm install`)
      }
      const visible = placesOf(name, target).find((place) => sources.has(place))
      if (visible && sources.get(visible) === needed) continue
      const copy = join(visible ? target : output, 'node_modules', name)
      sources.set(copy, needed)
      cpSync(needed, copy, { recursive: true, dereference: true, filter: (path) => isShipped(relative(needed, path)) })
    }
  }
}

/** A linked package is a working folder, whose history and local secrets must not be deployed. */
function isShipped(path: string): boolean {
  return !/^(node_modules|\.git|\.npmrc|\.env(\..*)?|\.tidemark)$/.test(path.split(sep)[0])
}
