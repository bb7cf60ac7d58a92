/** An esbuild plugin by which a file that is joined with others keeps its own `import.meta.url`, and so finds the files beside it. */
import { readFileSync } from 'node:fs'
import type { Plugin } from 'esbuild'

/** Code for each property of `import.meta`: a string literal, or a name that `banner` declares. */
export interface ModulePlace {
  readonly url: string
  readonly filename?: string
  readonly dirname?: string
  readonly banner?: string
}

export function keepModuleUrls(placeOf: (path: string) => ModulePlace): Plugin {
  return {
    name: 'module-urls',
    setup(build) {
      build.onLoad({ filter: /\.m?[jt]s$/, namespace: 'file' }, async ({ path }) => {
        const source = readFileSync(path, 'utf8')
        if (!source.includes('import.meta.')) return undefined
        const { banner = '', ...properties } = placeOf(path)
        const define = Object.fromEntries(
          Object.entries(properties).map(([name, code]) => [`import.meta.${name}`, code]),
        )
        const options = { loader: 'ts', sourcefile: path, sourcemap: 'inline', define, banner } as const
        return { contents: (await build.esbuild.transform(source, options)).code }
      })
    },
  }
}
