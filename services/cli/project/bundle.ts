/** Bundles each of a project's topologies and workflows with the project's own code that it imports. */
import { writeFileSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { basename, dirname, join, relative, sep } from 'node:path'
import { build, type Plugin } from 'esbuild'
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { compileProblems } from '../../loader.js'
import { keepModuleUrls, type ModulePlace } from '../../module-urls.js'
import { installedPackage, manifestOf } from './packages.js'

/** `modules` are paths by name, all directly under the project's `topologies/`. */
export async function bundle(project: string, modules: Record<string, string>, output: string): Promise<void> {
  try {
    const { outputFiles } = await build({
      absWorkingDir: project,
      entryPoints: modules,
      // As if beside its source, so that the map's paths from the built folder are those from the project.
      ...{ outdir: join(project, 'topologies'), write: false, allowOverwrite: true },
      bundle: true,
      // So that an error names the line in the project's source.
      ...{ sourcemap: 'inline', sourcesContent: false },
      format: 'esm',
      platform: 'node',
      target: 'node20',
      conditions: [],
      logLevel: 'silent',
      plugins: [
        leaveDependenciesOutside(project),
        keepModuleUrls((path) => placeFrom(join(project, 'topologies'), path)),
      ],
    })
    for (const { path, contents } of outputFiles) writeFileSync(join(output, relative(project, path)), contents)
  } catch (error) {
    const problems = compileProblems(error)
    if (!problems) throw error
    throw new TidemarkError(`The project cannot be bundled:\n${problems.join('\n')}`)
  }
}

/** Packages may hold native code, so they are copied whole. One that will not be copied is refused now. */
function leaveDependenciesOutside(project: string): Plugin {
  const { dependencies, optionalDependencies } = manifestOf(project)
  const deployed = Object.keys({ ...dependencies, ...optionalDependencies })
  return {
    name: 'dependencies',
    setup(plugin) {
      plugin.onResolve({ filter: /^[^./]/ }, async ({ path, kind, resolveDir, pluginData }) => {
        if (pluginData === plugin || kind === 'entry-point' || isBuiltin(path)) return undefined
        // A workspace's package may be TypeScript source, which Node would not load.
        const found = await plugin.resolve(path, { kind, resolveDir, pluginData: plugin })
        if (/\.m?ts$/.test(found.path)) return undefined
        const name = path.split('/', path.startsWith('@') ? 2 : 1).join('/')
        if (deployed.includes(name)) return { external: true }
        if (!installedPackage(name, project)) return undefined
        return {
          errors: [{ text: `${name} would be missing once deployed. Add it to "dependencies" in package.json.` }],
        }
      })
    },
  }
}

/** The built folder may be moved, so a file's place is worked out from its bundle's when that is loaded. */
function placeFrom(bundles: string, path: string): ModulePlace {
  const folder = JSON.stringify(relative(bundles, dirname(path)).replaceAll(sep, '/'))
  const banner = `import { join as __join } from 'node:path'
    import { pathToFileURL as __toUrl } from 'node:url'
    const __folder = __join(import.meta.dirname, ${folder})
    const __file = __join(__folder, ${JSON.stringify(basename(path))})
    const __url = __toUrl(__file).href`
  return { url: '__url', filename: '__file', dirname: '__folder', banner }
}
