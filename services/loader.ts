/** Finds a user's module by name or path, and makes it importable by any thread. */
import { existsSync, readdirSync, statSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { dirname, extname, join, resolve } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import type { BuildFailure, Plugin } from 'esbuild'
import { messageOf, TidemarkError, UsageError } from './engine/diagnostics/errors.js'
import { atUserCode, noteSourceMap } from './engine/diagnostics/user-stack.js'
import { keepModuleUrls, type ModulePlace } from './module-urls.js'

/** Plain data. Every thread imports the same `url`, so an edit during a run cannot give them different code. */
export interface ModuleRef {
  readonly path: string
  readonly url: string
  /** Every source file that went into it. */
  readonly files: readonly string[]
  /** These two if it was compiled. The map is JSON. */
  readonly code?: string
  readonly sourceMap?: string
}

const EXTENSIONS = ['.ts', '.mts', '.js', '.mjs']
const BUNDLED = fileURLToPath(new URL('../topologies', import.meta.url))
const OWN_ENTRIES = new Map([
  ['tidemark', new URL('index.js', import.meta.url).href],
  ['tidemark/testing', new URL('testing.js', import.meta.url).href],
])

/** The modules under `topologies/` by name: the user's, then the bundled ones. */
export function listModules(directory = process.cwd()): Map<string, string> {
  const paths = new Map<string, string>()
  for (const folder of [join(directory, 'topologies'), BUNDLED].filter(existsSync)) {
    for (const extension of EXTENSIONS) {
      for (const file of readdirSync(folder).sort()) {
        const name = file.slice(0, -extension.length)
        if (!file.endsWith(extension) || /\.(d|test)$/.test(name) || paths.has(name)) continue
        paths.set(name, join(folder, file))
      }
    }
  }
  return paths
}

/** `what` is the word for the module in errors: "topology" or "workflow". */
export async function findModule(nameOrPath: string, what: string, directory = process.cwd()): Promise<ModuleRef> {
  const isPath = EXTENSIONS.includes(extname(nameOrPath))
  const path = isPath ? resolve(directory, nameOrPath) : listModules(directory).get(nameOrPath)
  if (path === undefined || !statSync(path, { throwIfNoEntry: false })?.isFile()) {
    const names = [...listModules(directory).keys()].sort().join(', ')
    throw new UsageError(
      `There is no ${what} "${nameOrPath}". Give the path of a .ts or .js module, or a name under topologies/: ${names}.`,
    )
  }
  return isBundled(path) ? { path, url: pathToFileURL(path).href, files: [path] } : compile(path)
}

export function isBundled(path: string): boolean {
  return dirname(path) === BUNDLED
}

export async function importDefault(module: ModuleRef): Promise<unknown> {
  if (module.sourceMap !== undefined) noteSourceMap(compiledUrl(module.path), module.sourceMap)
  try {
    return (await import(module.url)).default
  } catch (error) {
    if (error instanceof TidemarkError) throw error
    throw new TidemarkError(
      `${module.path} failed while loading: ${messageOf(error).replaceAll(module.url, module.path)}${atUserCode(error)}`,
    )
  }
}

const compiledUrl = (path: string): string => `${pathToFileURL(path).href}.compiled`

async function compile(path: string): Promise<ModuleRef> {
  const { build } = await import('esbuild')
  try {
    const { outputFiles, metafile } = await build({
      entryPoints: [path],
      bundle: true,
      write: false,
      metafile: true,
      // Nothing is written. The map's paths start from this folder.
      ...{ outfile: resolve('compiled.js'), sourcemap: 'external', sourcesContent: false },
      format: 'esm',
      platform: 'node',
      target: 'node20',
      conditions: [],
      logLevel: 'silent',
      plugins: [leavePackagesOutside, keepModuleUrls(absolutePlace)],
    })
    // A data URL needs no writable folder. The name keeps it out of stack traces.
    const [map, compiled] = outputFiles
    const code = `${compiled.text}\n//# sourceURL=${compiledUrl(path)}`
    const files = [path, ...Object.keys(metafile.inputs).map((file) => resolve(file))]
    return {
      path,
      url: `data:text/javascript;base64,${Buffer.from(code).toString('base64')}`,
      files,
      code: compiled.text,
      sourceMap: map.text,
    }
  } catch (error) {
    const problems = compileProblems(error)
    if (!problems) throw error
    throw new TidemarkError(`${path} does not compile. Fix this and run it again:\n${problems.slice(0, 5).join('\n')}`)
  }
}

/** Packages stay where they are installed, as they may hold native code. `tidemark` is the running copy. */
const leavePackagesOutside: Plugin = {
  name: 'packages',
  setup(build) {
    build.onResolve({ filter: /^[^./]/ }, async ({ path, kind, resolveDir, pluginData }) => {
      if (pluginData === leavePackagesOutside || kind === 'entry-point' || isBuiltin(path)) return undefined
      const own = OWN_ENTRIES.get(path)
      if (own) return { path: own, external: true }
      const found = await build.resolve(path, { kind, resolveDir, pluginData: leavePackagesOutside })
      if (found.errors.length > 0) return { errors: found.errors }
      return found.path.includes('node_modules') ? { path: pathToFileURL(found.path).href, external: true } : undefined
    })
  },
}

function absolutePlace(path: string): ModulePlace {
  const [url, filename, folder] = [pathToFileURL(path).href, path, dirname(path)].map((text) => JSON.stringify(text))
  return { url, filename, dirname: folder }
}

/** A line for each error of a failed esbuild run. Undefined for any other failure. */
export function compileProblems(error: unknown): string[] | undefined {
  return (error as Partial<BuildFailure>).errors?.map(
    ({ text, location: at }) => `  ${at ? `${at.file}:${at.line}:${at.column + 1}: ` : ''}${text}`,
  )
}
